import { isFinishedJob } from "../../rules/kinds.js";
import type { Guard } from "./guard.js";

/** Between the delete and the create the object is gone, and so is whatever it ran. */
export const recreate: Guard = {
  name: "recreate",
  check: (step, { policy }) =>
    step.action === "recreate" && (policy.kubectl || !(step.live && isFinishedJob(step.live)))
      ? `${step.reason}, so it would be deleted and created again`
      : undefined,
};
