import { equal, type Json } from "../objects/json.js";
import { PART_OF } from "../objects/marks.js";
import type { KubeObject } from "../objects/object.js";
import { recreatesDependents } from "../plan/change.js";
import { RBAC_GROUP } from "../rules/kinds.js";
import { enforcedIn, violationsOf } from "../rules/pod-security.js";
import { awaitsController, isBackendDown, isPolicyDenial, type Refusal } from "../rules/refusals.js";
import { endsOldPodFirst, POD_MAKERS, podCountOf } from "../rules/rollouts.js";
import { amountOf } from "../rules/spelling.js";
import { isAdmission } from "../rules/stages.js";
import type { EffectContext, EffectRule } from "./context.js";
import type { Transition } from "./effect.js";
import { type TrialPod, trialPods } from "./pods.js";
import { needsOf, overQuota, quotaReads } from "./quota.js";
import { podsReplaced } from "./restart.js";

/** The refusal is about the request, and says nothing of the pod. */
export function isUnanswered(refusal: Refusal): boolean {
  const { status, message } = refusal;
  if (isBackendDown(refusal) || /cannot create resource|does not support dry run/.test(message)) return true;
  return !isPolicyDenial(refusal) && status !== 403 && status !== 422;
}

function amountsAfter(label: string, message: string): Map<string, number> {
  const list = new RegExp(`${label}: (\\S+?)(?:, |$)`).exec(message)?.[1] ?? "";
  return new Map(list.split(",").map((pair) => [pair.replace(/=.*/, ""), amountOf(pair.replace(/.*=/, ""))]));
}

/** A dry-run counts the pods that end before the new one starts. It proves only that all new pods cannot fit. */
function mayFitQuota(workload: Transition, message: string, context: EffectContext): boolean {
  const { before, after, ref } = workload;
  const shrinks = ({ before, after }: Transition): boolean => podCountOf(after) < podCountOf(before);
  const makesRoom = context
    .changedOf("Pod", ...POD_MAKERS)
    .filter((each) => each.ref.namespace === ref.namespace && each.before)
    .some(
      (each) => shrinks(each) || (each !== workload && !equal(needsOf(each.before), needsOf(each.after))),
    );
  const swaps =
    after &&
    podsReplaced(workload) > 0 &&
    (podCountOf(after) <= podCountOf(before) || !equal(needsOf(before), needsOf(after))) &&
    (recreatesDependents(workload.planned) || endsOldPodFirst(after));
  // A CronJob's next pod starts at another time.
  if (!makesRoom && !swaps && ref.kind !== "CronJob") return false;
  const limits = amountsAfter("limited", message);
  return [...amountsAfter("requested", message)].every(
    ([resource, amount]) => amount * Math.max(1, podCountOf(after)) <= (limits.get(resource) ?? Infinity),
  );
}

/** A mutating webhook or policy could put right whatever is refused. */
function changesMutation(context: EffectContext): boolean {
  return context.changed.some(
    ({ after, ref }) => after && isAdmission(after) && ref.kind.startsWith("Mutating"),
  );
}

/** Whether the real pod may fare better, because of what the same plan changes. */
export function isExcused(
  { workload, altered }: TrialPod,
  refusal: Refusal,
  context: EffectContext,
): boolean {
  const { message } = refusal;
  const { namespace } = workload.ref;
  // What does not exist is for `missing-reference` to report.
  const lacking = /serviceaccount ".*" not found|no PriorityClass with name|RuntimeClass ".*" not found/;
  if (isUnanswered(refusal) || awaitsController(refusal) || lacking.test(message)) return true;
  const relabelled = context.namespaceNamed(namespace);
  const labels = (object: KubeObject | undefined): Json => ({ ...object?.metadata.labels, [PART_OF]: "" });
  const hasNewLabels = !equal(labels(relabelled?.before), labels(relabelled?.after));
  if (changesMutation(context) || context.isNew(namespace)) return true;
  if (isPolicyDenial(refusal))
    return altered || hasNewLabels || context.changed.some(({ before }) => before && isAdmission(before));
  if (/violates PodSecurity/.test(message))
    return enforcedIn(relabelled?.before) !== enforcedIn(relabelled?.after);
  const limits = context.changedOf("ResourceQuota", "LimitRange");
  if (
    /quota|usage per|limit to request/.test(message) &&
    limits.some(({ ref }) => ref.namespace === namespace)
  )
    return true;
  if (/exceeded quota/.test(message)) return mayFitQuota(workload, message, context);
  // OpenShift admits a pod by the rights of its account, which the plan may grant.
  const grants = context.changedOf(`RoleBinding.${RBAC_GROUP}`, `ClusterRoleBinding.${RBAC_GROUP}`);
  return /security context constraint/.test(message) && (altered || grants.length > 0);
}

/** What a level that the plan itself sets has against the pod, and admission does not put right. */
function newViolations({ workload, pod, level }: TrialPod, context: EffectContext): string | undefined {
  if (!level) return undefined;
  const remaining = violationsOf(context.admitted.get(workload.key) ?? pod, level);
  const found = violationsOf(pod, level).filter((each) => remaining.includes(each));
  return found.length > 0 && !changesMutation(context)
    ? `violates PodSecurity "${level}": ${found.join(", ")}`
    : undefined;
}

export const podRefused: EffectRule = {
  type: "pod-refused",
  reads: (context) => quotaReads(trialPods(context)),
  find(context) {
    const trials = trialPods(context);
    const refused = trials.flatMap((trial) => {
      const refusal = context.refusals.get(trial.workload.key);
      const isReal = refusal && !refusal.personal && !isExcused(trial, refusal, context);
      const why = isReal ? refusal.shown : newViolations(trial, context);
      return why ? { object: trial.workload, reason: `its pods would be refused: ${why}` } : [];
    });
    const keys = new Set(refused.map(({ object }) => object.key));
    return [...refused, ...overQuota(trials, context).filter(({ object }) => !keys.has(object.key))];
  },
};
