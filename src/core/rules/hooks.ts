import { textAt } from "../objects/json.js";
import { type KubeObject, kindOf } from "../objects/object.js";
import { failed, type Health, progressing, ready } from "./readiness/health.js";
import { readinessRule } from "./readiness.js";

/** Helm's order for hooks of one weight and name. Argo CD's for one wave is a copy of it. Other kinds come last. */
const KIND_ORDER = [
  ...["PriorityClass", "Namespace", "NetworkPolicy", "ResourceQuota", "LimitRange", "PodDisruptionBudget"],
  ...["ServiceAccount", "Secret", "ConfigMap", "StorageClass", "PersistentVolume", "PersistentVolumeClaim"],
  ...["CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "Service"],
  ...["DaemonSet", "Pod", "ReplicationController", "ReplicaSet", "Deployment", "HorizontalPodAutoscaler"],
  ...["StatefulSet", "Job", "CronJob", "IngressClass", "Ingress", "APIService"],
  ...["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"],
];

export function installOrder(kind: string): number {
  return KIND_ORDER.includes(kind) ? KIND_ORDER.indexOf(kind) : KIND_ORDER.length;
}

const WORKFLOW = "Workflow.argoproj.io";

/** Such an object does its work once, so only a new object can do it again. */
export function runsToCompletion(object: KubeObject): boolean {
  return ["Job.batch", "Pod", WORKFLOW].includes(kindOf(object));
}

/** How far a hook has come, given its readiness. A pod that is ready has not finished. */
export function completionOf(object: KubeObject, health: Health): Health {
  if (!runsToCompletion(object) || health.state === "failed") return health;
  if (kindOf(object) !== WORKFLOW)
    return readinessRule(object).outcome?.(object) ?? progressing(health.reason);
  const phase = textAt(object, "status", "phase") ?? "Pending";
  if (phase === "Succeeded") return ready("completed");
  return (["Failed", "Error"].includes(phase) ? failed : progressing)(`its phase is ${phase}`);
}
