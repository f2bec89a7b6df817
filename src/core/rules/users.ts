// When an object in the cluster still needs what it names.

import { dig, numberAt, textAt } from "../objects/json.js";
import { type KubeObject, kindOf } from "../objects/object.js";
import { isFinishedJob } from "./kinds.js";

export const isReplicaSet = (object: KubeObject): boolean => kindOf(object) === "ReplicaSet.apps";

/** What has finished needs nothing, nor does a ReplicaSet that is only a Deployment's history. */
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
