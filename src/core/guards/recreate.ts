import { type PlannedWrite, recreatesDependents } from "../plan/change.js";
import { isFinishedJob, runsOnCreation } from "../rules/kinds.js";
import type { Guard } from "./guard.js";

const whyRecreated = (change: PlannedWrite): string =>
  `${change.reason}, so it would be deleted and created again`;

/**
 * Between the delete and the create the object is gone, and so is whatever it ran. A Job that a rollback
 * brings back is an old one, such as a migration, and would run against today's data.
 */
export const recreate: Guard = {
  name: "recreate",
  check(change, { request: { rollbackTo } }) {
    if (change.action !== "create" && change.action !== "recreate") return undefined;
    // A webhook that makes way for its own repair comes back as it was, and `delete-first` asks about that.
    if (change.first?.returnsAfter) return undefined;
    if (rollbackTo !== undefined && runsOnCreation(change.after))
      return `the Job of revision ${rollbackTo} would run again`;
    return recreatesDependents(change) && !(change.live && isFinishedJob(change.live))
      ? whyRecreated(change)
      : undefined;
  },
};

/** Nothing is lost with a Job that has finished, but a script may count on its not running again. */
export const recreateFinishedJob: Guard = {
  name: "recreate",
  offByDefault: true,
  check: (change) =>
    change.action === "recreate" && change.live && isFinishedJob(change.live)
      ? whyRecreated(change)
      : undefined,
};
