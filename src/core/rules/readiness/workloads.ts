import { dig, equal, numberAt, textAt } from "../../objects/json.js";
import type { KubeObject, StringMap } from "../../objects/object.js";
import { DEPLOYMENT_REVISION } from "../carry-over.js";
import { replicasOf } from "../rollouts.js";
import {
  conditionIf,
  failed,
  type Health,
  isStale,
  progressing,
  type ReadinessRule,
  ready,
  wordsOf,
} from "./health.js";

const count = (object: KubeObject, field: string): number => numberAt(object, "status", field) ?? 0;
const onDelete = (object: KubeObject): boolean =>
  textAt(object, "spec", "updateStrategy", "type") === "OnDelete";
const suspended = (object: KubeObject): boolean => dig(object, "spec", "suspend") === true;

function shortOf(object: KubeObject, field: string, desired: number, what: string): string | undefined {
  return count(object, field) < desired ? `${count(object, field)} of ${desired} pods ${what}` : undefined;
}

function surplusOf(object: KubeObject): string | undefined {
  const extra = count(object, "replicas") - replicasOf(object);
  return extra > 0 ? `${extra} old ${extra === 1 ? "pod" : "pods"} still to stop` : undefined;
}

function rollout(object: KubeObject, desired: number, lack: string | undefined): Health {
  if (!lack) return ready(`${desired} of ${desired} pods available`);
  const refusal = conditionIf(object, "ReplicaFailure", "True");
  return progressing(refusal ? `${lack}; ${wordsOf(refusal)}` : lack);
}

/** Under OnDelete no pod is replaced, so pods of every revision count. */
function revision(object: KubeObject, label: string, value: string | undefined): StringMap {
  return value && !onDelete(object) ? { [label]: value } : {};
}

export const deployment: ReadinessRule = {
  observed: true,
  isCurrentSet: (object, set) =>
    Boolean(dig(object, "status", "updatedReplicas")) &&
    set.metadata.annotations?.[DEPLOYMENT_REVISION] === object.metadata.annotations?.[DEPLOYMENT_REVISION],
  check(object, start) {
    if (dig(object, "spec", "paused") === true) return ready("paused");
    const desired = replicasOf(object);
    const lack =
      shortOf(object, "updatedReplicas", desired, "updated") ??
      surplusOf(object) ??
      shortOf(object, "availableReplicas", desired, "available");
    const health = rollout(object, desired, lack);
    const stuck = conditionIf(object, "Progressing", "False");
    if (!lack || textAt(stuck, "reason") !== "ProgressDeadlineExceeded") return health;
    // After a rollback, or under Recreate, the controller reports the new generation as observed
    // while it still shows the last rollout's condition.
    const inherited =
      start && isStale(start.status, start) && equal(stuck, conditionIf(start, "Progressing", "False"));
    return inherited ? health : failed(`its progress deadline passed with ${health.reason}`);
  },
};

export const statefulSet: ReadinessRule = {
  observed: true,
  pods: (object) => revision(object, "controller-revision-hash", textAt(object, "status", "updateRevision")),
  check(object) {
    const desired = replicasOf(object);
    const partition = numberAt(object, "spec", "updateStrategy", "rollingUpdate", "partition") ?? 0;
    const lack =
      shortOf(object, "updatedReplicas", onDelete(object) ? 0 : desired - partition, "updated") ??
      surplusOf(object) ??
      shortOf(object, "availableReplicas", desired, "available");
    return rollout(object, desired, lack);
  },
};

export const daemonSet: ReadinessRule = {
  observed: true,
  pods(object) {
    const generation = object.metadata.annotations?.["deprecated.daemonset.template.generation"];
    return revision(object, "pod-template-generation", generation);
  },
  check(object) {
    const desired = count(object, "desiredNumberScheduled");
    const lack =
      shortOf(object, "updatedNumberScheduled", onDelete(object) ? 0 : desired, "updated") ??
      shortOf(object, "numberAvailable", desired, "available");
    return rollout(object, desired, lack);
  },
};

export const replicaSet: ReadinessRule = {
  observed: true,
  pods: () => ({}),
  check(object) {
    const desired = replicasOf(object);
    const lack = surplusOf(object) ?? shortOf(object, "availableReplicas", desired, "available");
    return rollout(object, desired, lack);
  },
};

export const job: ReadinessRule = {
  pods: () => ({}),
  outcome(object) {
    if (conditionIf(object, "Complete", "True")) return ready("completed");
    // FailureTarget comes first, while the last pods stop, and Failed always follows it.
    const failure = conditionIf(object, "Failed", "True") ?? conditionIf(object, "FailureTarget", "True");
    return failure ? failed(wordsOf(failure)) : undefined;
  },
  check(object) {
    if (suspended(object)) return ready("suspended");
    const pods = ["active", "succeeded", "failed"].map((field) => `${count(object, field)} ${field}`);
    return progressing(`not complete (pods: ${pods.join(", ")})`);
  },
  // What comes later counts on the Job's work having been done.
  betweenWaves: (object) =>
    suspended(object) ? progressing("suspended, and later objects wait for it to complete") : undefined,
  successEvent: (object) =>
    dig(object, "spec", "ttlSecondsAfterFinished") === undefined ? undefined : "Completed",
};
