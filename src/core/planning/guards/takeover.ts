import { claimOn } from "../../rules/markers.js";
import { isDrop } from "../step.js";
import type { Guard } from "./guard.js";

/** Two tools that both keep an object undo each other's work, and either may delete it. */
export const takeover: Guard = {
  name: "takeover",
  warnsOnApply: true,
  check(step, { policy }) {
    if (isDrop(step) || !step.live || (policy.stack && !step.joining)) return undefined;
    const claim = claimOn(step.live, { ...policy, manifest: step.wanted.manifest });
    return claim && `it belongs to ${claim}`;
  },
};
