import { recreatesDependents } from "../plan/change.js";
import { podCountOf, SERVING_KINDS, strategyOf, wantsPods } from "../rules/rollouts.js";
import type { EffectRule } from "./context.js";
import { pods, type Transition } from "./effect.js";
import { podsReplaced } from "./restart.js";

function whyDown(workload: Transition): string | undefined {
  const { before, after, planned } = workload;
  if (!after || podCountOf(before) === 0) return undefined;
  if (!wantsPods(after)) return `it is scaled from ${pods(podCountOf(before))} to 0`;
  if (recreatesDependents(planned)) return "it has no pod between its delete and its create";
  return strategyOf(after) === "Recreate" && podsReplaced(workload) > 0
    ? "its strategy Recreate ends every old pod before a new one starts"
    : undefined;
}

export const downtime: EffectRule = {
  type: "downtime",
  find: (context) =>
    context.changedOf(...SERVING_KINDS).flatMap((object) => {
      const reason = whyDown(object);
      return reason ? { object, reason } : [];
    }),
};
