import { deletedBy } from "../plan/change.js";
import { type Guard, listed } from "./guard.js";

/** A Namespace or CRD takes everything in it along, whoever made it, and an owner takes its dependents. */
export const cascade: Guard = {
  name: "cascade",
  check(change, { impact }) {
    const found = impact.get(deletedBy(change)?.metadata.uid ?? "");
    if (!found) return undefined;
    const { foreign, dependents, unknownContents, unknownDependents } = found;
    if (foreign.length > 0) return `it holds objects that are not ours: ${listed(foreign)}`;
    if (dependents.length > 0)
      return `members of another stack would be deleted with it: ${listed(dependents)}`;
    if (unknownContents.length > 0)
      return `its contents are unknown: could not list ${listed(unknownContents)}`;
    return unknownDependents.length > 0
      ? `what it owns is unknown: could not list ${listed(unknownDependents)}`
      : undefined;
  },
};
