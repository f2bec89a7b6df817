import type { Guard } from "./guard.js";

const FEW = 5;

/** A pipe that was cut short looks like a wish to delete the rest. */
export const massDelete: Guard = {
  name: "mass-delete",
  wholePlan: true,
  warnsOnApply: true,
  check(step, { options: { maxDeletes }, purpose, members, deletes }) {
    if (step.action !== "delete") return undefined;
    if (maxDeletes !== undefined) {
      return deletes > maxDeletes
        ? `${deletes} would be deleted, and --max-deletes is ${maxDeletes}`
        : undefined;
    }
    const many = purpose.kind !== "delete" && deletes >= FEW && deletes > members / 2;
    return many ? `${deletes} of ${members} objects would be deleted` : undefined;
  },
};
