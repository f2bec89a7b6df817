import { isPrune } from "../plan/change.js";
import { otherToolOn } from "../rules/markers.js";
import type { Guard } from "./guard.js";

/** Two tools that both keep an object undo each other's work, and either may delete it. */
export const takeover: Guard = {
  name: "takeover",
  check(change, { policy }) {
    if (isPrune(change) || !change.live || (policy.stack && !change.adopting)) return undefined;
    const otherTool = otherToolOn(change.live, { ...policy, manifest: change.manifest });
    return otherTool && `it belongs to ${otherTool}`;
  },
};
