import { equal, numberAt } from "../objects/json.js";
import { kindOf } from "../objects/object.js";
import { startsWith } from "../objects/path.js";
import { isPrune, recreatesDependents } from "../plan/change.js";
import { podTemplateOf } from "../rules/references.js";
import {
  DAEMON_SET,
  isPaused,
  podCountOf,
  podsRolled,
  SERVING_KINDS,
  strategyOf,
  templateIn,
  wantsPods,
} from "../rules/rollouts.js";
import type { EffectRule } from "./context.js";
import { pods, type Transition } from "./effect.js";

/** A prediction can differ in spelling alone, so the plan has to show a field of the template too. */
export function changesTemplate({ before, after, planned }: Transition): boolean {
  if (!planned || isPrune(planned) || equal(templateIn(before), templateIn(after))) return false;
  const path = (after && podTemplateOf(after)?.path) ?? [];
  return planned.fields.some(({ segments }) => startsWith(segments, path) || startsWith(path, segments));
}

/** How many of the pods that the workload has now, and would keep, give way to new ones. */
export function podsReplaced(workload: Transition): number {
  const { before, after, planned } = workload;
  if (!before || !after || !wantsPods(after)) return 0;
  if (recreatesDependents(planned)) return podCountOf(before);
  // A paused Deployment has kept back the changes that were made to its template.
  const resumed = isPaused(before) && (numberAt(before, "status", "updatedReplicas") ?? 0) === 0;
  return resumed || changesTemplate(workload) ? podsRolled(after, podsKept(workload)) : 0;
}

/** How many of its pods the workload would keep if nothing replaced them. */
export function podsKept({ before, after }: Transition): number {
  if (!after) return 0;
  return Math.min(podCountOf(before), kindOf(after) === DAEMON_SET ? Infinity : podCountOf(after));
}

export const restart: EffectRule = {
  type: "restart",
  find: (context) =>
    context.changedOf(...SERVING_KINDS).flatMap((object) => {
      const [replaced, kept] = [podsReplaced(object), podsKept(object)];
      if (replaced === 0 || !object.after) return [];
      const amount = replaced < kept ? `${replaced} of ${pods(kept)}` : pods(replaced);
      const how = recreatesDependents(object.planned) ? "all at once" : `by ${strategyOf(object.after)}`;
      return { object, reason: `${amount} ${replaced === 1 ? "is" : "are"} replaced ${how}` };
    }),
};
