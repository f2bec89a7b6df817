// What Kubernetes' own controllers do with the pods of a workload.

import { dig, isObject, type Json, numberAt, own, textAt } from "../objects/json.js";
import { type KubeObject, kindOf } from "../objects/object.js";
import { isFinishedJob } from "./kinds.js";
import { podTemplateOf } from "./references.js";

const DEPLOYMENT = "Deployment.apps";
export const STATEFUL_SET = "StatefulSet.apps";
export const DAEMON_SET = "DaemonSet.apps";

/** The kinds that replace their pods when the template changes. */
export const ROLLING_KINDS = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET];
/** The kinds whose pods run until they are replaced. */
export const SERVING_KINDS = [...ROLLING_KINDS, "ReplicaSet.apps", "ReplicationController"];
/** The kinds that make their pods from the template as it stands. A custom kind may add to its own. */
export const POD_MAKERS = [...SERVING_KINDS, "Job.batch", "CronJob.batch"];

/** Labels that a controller gives a pod beyond those of the template. */
export const CONTROLLER_LABELS = [
  "pod-template-hash",
  "rollouts-pod-template-hash",
  "controller-revision-hash",
  "pod-template-generation",
  "statefulset.kubernetes.io/pod-name",
  "apps.kubernetes.io/pod-index",
  ...["job-name", "controller-uid"].flatMap((key) => [key, `batch.kubernetes.io/${key}`]),
];

/** How many pods the workload is meant to have. A DaemonSet knows that only once it exists. */
export function podCountOf(workload: KubeObject | undefined): number {
  if (!workload) return 0;
  if (kindOf(workload) === DAEMON_SET) return numberAt(workload, "status", "desiredNumberScheduled") ?? 0;
  return replicasOf(workload);
}

/** Whether a workload that is written like this is meant to have any pod. */
export function wantsPods(workload: KubeObject | undefined): boolean {
  if (!workload || dig(workload, "spec", "suspend") === true) return false;
  return kindOf(workload) === DAEMON_SET || podCountOf(workload) > 0;
}

function strategyFields(workload: KubeObject): Json | undefined {
  return dig(workload, "spec", kindOf(workload) === DEPLOYMENT ? "strategy" : "updateStrategy");
}

export function strategyOf(workload: KubeObject): string {
  return textAt(strategyFields(workload), "type") ?? "RollingUpdate";
}

export function isPaused(workload: KubeObject | undefined): boolean {
  return dig(workload, "spec", "paused") === true;
}

/** How many of the first `pods` pods a new template reaches. */
export function podsRolled(workload: KubeObject, pods: number): number {
  if (!ROLLING_KINDS.includes(kindOf(workload))) return 0;
  if (isPaused(workload) || strategyOf(workload) === "OnDelete") return 0;
  return Math.max(0, pods - (numberAt(strategyFields(workload), "rollingUpdate", "partition") ?? 0));
}

/** Whether a rollout can end an old pod before a new one exists, and so make room for it in a quota. */
export function endsOldPodFirst(workload: KubeObject): boolean {
  if (kindOf(workload) === STATEFUL_SET || strategyOf(workload) !== "RollingUpdate") return true;
  const limit = dig(strategyFields(workload), "rollingUpdate", "maxUnavailable");
  const amount = Number.parseInt(String(limit ?? (kindOf(workload) === DAEMON_SET ? 1 : "25%")), 10);
  if (kindOf(workload) === DAEMON_SET || typeof limit === "number") return amount > 0;
  // A Deployment rounds a percentage down, but never both limits to zero.
  const surge = Number.parseInt(String(dig(strategyFields(workload), "rollingUpdate", "maxSurge") ?? 1), 10);
  return surge === 0 || amount * podCountOf(workload) >= 100;
}

/** Whether Reloader or Wave restarts the workload when this ConfigMap or Secret changes. */
export function isReloadedFor(workload: KubeObject, config: KubeObject): boolean {
  const annotation = (key: string): string | undefined =>
    workload.metadata.annotations?.[key] ?? textAt(templateIn(workload), "metadata", "annotations", key);
  const ofKind = `${config.kind.toLowerCase()}.reloader.stakater.com`;
  const always = ["reloader.stakater.com/auto", `${ofKind}/auto`, "wave.pusher.com/update-on-config-change"];
  return (
    always.some((key) => annotation(key) === "true") ||
    (annotation(`${ofKind}/reload`) ?? "").split(",").some((name) => name.trim() === config.metadata.name) ||
    (annotation("reloader.stakater.com/search") === "true" &&
      config.metadata.annotations?.["reloader.stakater.com/match"] === "true")
  );
}

export function templateIn(workload: KubeObject | undefined): Json | undefined {
  return workload && podTemplateOf(workload)?.template;
}

export const replicasOf = (workload: KubeObject): number => numberAt(workload, "spec", "replicas") ?? 1;

export const isReplicaSet = (object: KubeObject): boolean => kindOf(object) === "ReplicaSet.apps";

/**
 * Whether an object still needs what it names. A finished object does not, nor does a ReplicaSet that is only a
 * Deployment's history.
 */
export function isActiveUser(object: KubeObject): boolean {
  const { deletionTimestamp, ownerReferences = [] } = object.metadata;
  // A pod runs on through its grace period.
  if (kindOf(object) === "Pod")
    return !["Succeeded", "Failed"].includes(textAt(object, "status", "phase") ?? "");
  // Tools make such an autoscaler for every workload, only for its advice, and remove it after the workload.
  if (
    object.kind === "VerticalPodAutoscaler" &&
    textAt(object, "spec", "updatePolicy", "updateMode") === "Off"
  )
    return false;
  const isHistory =
    ["ReplicaSet.apps", "ReplicationController"].includes(kindOf(object)) &&
    ownerReferences.length > 0 &&
    numberAt(object, "spec", "replicas") === 0;
  return !deletionTimestamp && !isHistory && !isFinishedJob(object);
}

export function hasPods(workload: KubeObject): boolean {
  return ["replicas", "currentNumberScheduled"].some((count) => numberAt(workload, "status", count));
}

/** Whether its controller replaces every pod by itself when the template changes. */
export function replacesItsPods(workload: KubeObject): boolean {
  const strategy = dig(workload, "spec", "updateStrategy");
  return (
    !["Job.batch", "CronJob.batch", "ReplicaSet.apps", "ReplicationController"].includes(kindOf(workload)) &&
    dig(workload, "spec", "paused") !== true &&
    textAt(strategy, "type") !== "OnDelete" &&
    !numberAt(strategy, "rollingUpdate", "partition")
  );
}

/**
 * The pod template annotation that `restartStale` counts in. A count, unlike a time, comes out the same when a
 * reviewed plan is made again, and unlike a digest it says nothing of a Secret.
 */
export const RESTARTS = "trueup/restarts";

export function restartsOf(workload: KubeObject | undefined): number {
  return (
    Number.parseInt(textAt(workload, "spec", "template", "metadata", "annotations", RESTARTS) ?? "", 10) || 0
  );
}

export function withRestartCount(workload: KubeObject, count: number): KubeObject {
  const put = (value: Json | undefined, [key, ...rest]: readonly string[]): Json =>
    key === undefined ? `${count}` : { ...(isObject(value) && value), [key]: put(own(value, key), rest) };
  return put(workload, ["spec", "template", "metadata", "annotations", RESTARTS]) as KubeObject;
}
