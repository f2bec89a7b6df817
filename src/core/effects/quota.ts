// Whether a quota has room for all the pods of a plan. The dry-run of one pod shows only that there is room for one.

import { groupBy } from "../collections.js";
import { dig, entries, equal, type Json, listAt, numberAt, own } from "../objects/json.js";
import { groupKind, type KubeObject } from "../objects/object.js";
import { mayOwnAnyKind } from "../rules/kinds.js";
import { POD_MAKERS, podCountOf, SERVING_KINDS, templateIn } from "../rules/rollouts.js";
import { amountOf } from "../rules/spelling.js";
import type { EffectContext } from "./context.js";
import { type Finding, pods, type Read, type Transition } from "./effect.js";
import type { TrialPod } from "./pods.js";

/** The containers that run side by side for the pod's whole life. */
function lasting(pod: Json | undefined): Json[] {
  const sidecars = listAt(pod, "spec", "initContainers").filter(
    (each) => own(each, "restartPolicy") === "Always",
  );
  return [...listAt(pod, "spec", "containers"), ...sidecars];
}

export const needsOf = (workload: KubeObject | undefined): Json[] =>
  lasting(templateIn(workload)).map((container) => own(container, "resources") ?? null);

/** What each container counts for against one key of a quota. A request that is left out equals the limit. */
function amountsIn(pod: Json | undefined, key: string): (number | undefined)[] {
  if (key === "pods" || key === "count/pods") return [1];
  const [, side = "requests", resource = ""] = /^(?:(requests|limits)\.)?(.*)$/.exec(key) ?? [];
  return lasting(pod).map((container) => {
    const stated =
      dig(container, "resources", side, resource) ?? dig(container, "resources", "limits", resource);
    return stated == null ? undefined : amountOf(stated);
  });
}

const sum = (amounts: readonly (number | undefined)[]): number =>
  amounts.reduce<number>((total, amount) => total + (amount ?? 0), 0);
const podsNow = (workload: KubeObject | undefined): number =>
  Math.max(podCountOf(workload), numberAt(workload, "status", "replicas") ?? 0);
const resizes = ({ before, after }: Transition): boolean => !equal(needsOf(before), needsOf(after));

/** The workloads that take more room than before, by namespace, where they have more than one pod between them. */
function growing(trials: readonly TrialPod[]): [string, TrialPod[]][] {
  const grows = ({ workload }: TrialPod): boolean =>
    SERVING_KINDS.includes(groupKind(workload.ref)) &&
    (resizes(workload) || podCountOf(workload.after) > podCountOf(workload.before));
  return [...groupBy(trials.filter(grows), ({ workload }) => workload.ref.namespace)].filter(
    ([, group]) => sum(group.map(({ workload }) => podCountOf(workload.after))) > 1,
  );
}

export function quotaReads(trials: readonly TrialPod[]): Read[] {
  return growing(trials).map(([namespace]) => ({ kind: "ResourceQuota", namespace }));
}

/** Whether the plan may end pods in the namespace, other than those of these workloads. */
function freesRoom(namespace: string, group: readonly TrialPod[], context: EffectContext): boolean {
  const counted = new Set(group.map(({ workload }) => workload.key));
  return context.changed.some((each) => {
    const { key, ref, before, after } = each;
    if (!before || ref.namespace !== namespace || counted.has(key)) return false;
    if (!["Pod", ...POD_MAKERS].includes(groupKind(ref))) return mayOwnAnyKind(before);
    return podCountOf(after) < podCountOf(before) || resizes(each);
  });
}

/** What the workload's pods take of a quota after the run, and before it if that can be told. */
function shareOf({ workload, pod }: TrialPod, key: string, context: EffectContext) {
  const { before, after } = workload;
  // Admission adds defaults and sidecars, and has added the same to the old pods.
  const each = sum(amountsIn(context.admitted.get(workload.key) ?? pod, key));
  const [was, is] = [amountsIn(templateIn(before), key), amountsIn(templateIn(after), key)];
  const isKnown = !before || equal(was.map(String), is.map(String)) || ![...was, ...is].includes(undefined);
  const old = isKnown ? podsNow(before) * (each - sum(is) + sum(was)) : undefined;
  return { workload, old, next: podCountOf(after) * each };
}

/** Where it is unknown how much room the plan frees, the workloads are measured against the whole quota. */
export function overQuota(trials: readonly TrialPod[], context: EffectContext): Finding[] {
  return growing(trials).flatMap(([namespace, group]) => {
    const frees = freesRoom(namespace, group, context);
    return context.within(namespace, "ResourceQuota").flatMap(({ ref, before, after }) => {
      if (listAt(after, "spec", "scopes").length > 0 || dig(after, "spec", "scopeSelector")) return [];
      return entries(dig(after, "spec", "hard")).flatMap(([key, hard]) => {
        const shares = group.map((trial) => shareOf(trial, key, context));
        const used = dig(before, "status", "used", key);
        const isExact = !frees && used != null && shares.every(({ old }) => old !== undefined);
        const more = ({ old = 0, next }: (typeof shares)[number]): number => next - (isExact ? old : 0);
        // Sums of thousandths are not exact.
        const exceeds = (amount: number): boolean =>
          (isExact ? amountOf(used) : 0) + amount > amountOf(hard) * (1 + 1e-9);
        if (!exceeds(sum(shares.map(more)))) return [];
        const larger = shares.filter(({ old = 0, next }) => next > old);
        const alone = larger.filter((share) => exceeds(more(share)));
        const beside = alone.length > 0 ? "" : " beside the plan's other new pods";
        return (alone.length > 0 ? alone : larger).map(({ workload }) => ({
          object: workload,
          reason: `quota ${ref.name} has no room in ${key} for its ${pods(podCountOf(workload.after))}${beside}`,
        }));
      });
    });
  });
}
