import { groupBy, unique } from "../collections.js";
import { PLAIN } from "../graph/order.js";
import { hasText } from "../objects/json.js";
import { groupKind, keyOf } from "../objects/object.js";
import { isPrune, type PlannedObject } from "../plan/change.js";
import { CONFIG_KINDS } from "../rules/kinds.js";
import type { Reference } from "../rules/references.js";
import { isReloadedFor, podsRolled, ROLLING_KINDS, SERVING_KINDS } from "../rules/rollouts.js";
import type { EffectContext, EffectRule } from "./context.js";
import { changedKeys, dataOf, keepsPods, nameIn, referencesIn, type Transition } from "./effect.js";
import { podsKept, podsReplaced } from "./restart.js";

/** The kubelet keeps a mounted file up to date, unless its source was immutable. */
function isReadOnce({ atStart, path }: Reference, { before }: Transition): boolean {
  return atStart || (before?.immutable === true && /volumes\.\*\.(configMap|secret|projected)/.test(path));
}

/** Without a key or an object that it requires, a pod has not started or would not start again. */
function altersValue({ key, optional }: Reference, config: Transition): boolean {
  const keys = changedKeys(config).filter((each) => each === (key ?? each));
  if (keys.length === 0 || optional) return keys.length > 0;
  return [config.before, config.after].every((side) => side && (key === undefined || dataOf(side).has(key)));
}

function isWrittenAfter(
  config: Transition,
  workload: Transition,
  { input: { waves } }: EffectContext,
): boolean {
  const [first = PLAIN, second = PLAIN] = [workload, config].map(({ key }) => waves.get(key));
  // Prunes come after every write.
  return !config.after || (second.wave - first.wave || second.depth - first.depth) > 0;
}

/** The ConfigMaps and Secrets of which some pod of the workload keeps old values. */
function staleIn(workload: Transition, context: EffectContext): Transition[] {
  const { before, after } = workload;
  // An operator decides by itself when its workloads restart.
  if (
    !after ||
    podsKept(workload) === 0 ||
    after.metadata.ownerReferences?.some(({ controller }) => controller)
  )
    return [];
  const replaced = podsReplaced(workload) >= podsKept(workload);
  const stillRead = (config: Transition): boolean =>
    referencesIn(after).some(({ to }) => keyOf(to) === config.key);
  return unique(
    referencesIn(before).flatMap((reference) => {
      const config = CONFIG_KINDS.includes(groupKind(reference.to)) && context.get(reference.to);
      if (!config || !isReadOnce(reference, config) || !altersValue(reference, config)) return [];
      if (config.after && isReloadedFor(after, config.after)) return [];
      return replaced && !(isWrittenAfter(config, workload, context) && stillRead(config)) ? [] : config;
    }),
  );
}

function staleWorkloads(context: EffectContext): { workload: Transition; configs: Transition[] }[] {
  return [...groupBy(context.changedOf(...CONFIG_KINDS), ({ ref }) => ref.namespace)]
    .flatMap(([namespace, configs]) => {
      const names = new Set(configs.map(({ ref }) => ref.name));
      // Looking for the names is much quicker than working out each workload's references.
      return context.within(namespace, ...SERVING_KINDS).filter(({ before }) => hasText(before?.spec, names));
    })
    .map((workload) => ({ workload, configs: staleIn(workload, context) }))
    .filter(({ configs }) => configs.length > 0);
}

/** Why a change to the workload's template would not give all its pods the new values, if it would not. */
function whyNoRestart(
  workload: Transition,
  configs: readonly Transition[],
  context: EffectContext,
): string | undefined {
  const { after, planned } = workload;
  if (!after || !planned || isPrune(planned)) return "it is not in the files";
  if (keepsPods(workload)) return "its volumes grow in this run";
  if (configs.some((config) => isWrittenAfter(config, workload, context)))
    return "it is written before its config";
  if (podsRolled(after, podsKept(workload)) < podsKept(workload))
    return "a new template would not replace them all";
  return undefined;
}

/** The planned objects that `restartStale` restarts. */
export function restartable(context: EffectContext): PlannedObject[] {
  return staleWorkloads(context).flatMap(({ workload, configs }) => {
    const { planned } = workload;
    return !planned || isPrune(planned) || whyNoRestart(workload, configs, context) ? [] : planned;
  });
}

export const staleConfig: EffectRule = {
  type: "stale-config",
  reads: (context) =>
    context
      .changedOf(...CONFIG_KINDS)
      .filter((config) => config.before && config.after && changedKeys(config).length > 0)
      .flatMap(({ ref: { namespace } }) => ROLLING_KINDS.map((kind) => ({ kind, namespace, others: true }))),
  find: (context) =>
    staleWorkloads(context).map(({ workload, configs }) => {
      const names = configs.map(({ ref }) => nameIn(workload, ref)).join(" and ");
      const why = whyNoRestart(workload, configs, context);
      const remedy = why ? `--restart-stale cannot help, since ${why}` : "--restart-stale replaces them";
      return { object: workload, reason: `its pods keep the old values of ${names}; ${remedy}` };
    }),
};
