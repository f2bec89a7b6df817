import { doomedBy } from "../step.js";
import { type Guard, listed } from "./guard.js";

/** A Namespace or CRD takes everything in it along, whoever made it. */
export const cascade: Guard = {
  name: "cascade",
  check(step, { fallout }) {
    const { foreign = [], unknownContents = [] } = fallout.get(doomedBy(step)?.metadata.uid ?? "") ?? {};
    if (foreign.length > 0) return `it holds objects that are not ours: ${listed(foreign)}`;
    return unknownContents.length > 0
      ? `its contents are unknown: could not list ${listed(unknownContents)}`
      : undefined;
  },
};
