import { isFinishedJob, runsOnCreation } from "../rules/kinds.js";
import type { Guard } from "./guard.js";

/**
 * Between the delete and the create the object is gone, and so is whatever it ran. A Job that a rollback
 * brings back is an old one, such as a migration, and would run against today's data.
 */
export const recreate: Guard = {
  name: "recreate",
  check(step, { policy, purpose }) {
    if (step.action !== "create" && step.action !== "recreate") return undefined;
    if (purpose.kind === "rollback" && runsOnCreation(step.after))
      return `the Job of revision ${purpose.revision} would run again`;
    return step.action === "recreate" && (policy.kubectl || !(step.live && isFinishedJob(step.live)))
      ? `${step.reason}, so it would be deleted and created again`
      : undefined;
  },
};
