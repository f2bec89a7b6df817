import { isPrune } from "../plan/change.js";
import { otherToolOn } from "../rules/markers.js";
import type { Guard } from "./guard.js";

/** Two tools that both keep an object undo each other's work, and either may delete it. */
export const takeover: Guard = {
  name: "takeover",
  check(step, { policy }) {
    if (isPrune(step) || !step.live || (policy.stack && !step.adopting)) return undefined;
    const otherTool = otherToolOn(step.live, { ...policy, manifest: step.manifest });
    return otherTool && `it belongs to ${otherTool}`;
  },
};
