import { listAt, textAt } from "../objects/json.js";
import { groupKind, type KubeObject, kindOf } from "../objects/object.js";

/** Kinds that stand for stored data. */
export const DATA_KINDS = [
  { group: "", kind: "PersistentVolumeClaim" },
  { group: "", kind: "PersistentVolume" },
  { group: "snapshot.storage.k8s.io", kind: "VolumeSnapshot" },
  { group: "snapshot.storage.k8s.io", kind: "VolumeSnapshotContent" },
  { group: "groupsnapshot.storage.k8s.io", kind: "VolumeGroupSnapshot" },
  { group: "groupsnapshot.storage.k8s.io", kind: "VolumeGroupSnapshotContent" },
];

export function holdsData(object: KubeObject): boolean {
  return DATA_KINDS.some((each) => groupKind(each) === kindOf(object));
}

/** The controller ties such claims to their StatefulSet late, so ownerReferences alone can miss them. */
export function deletesItsClaims(object: KubeObject): boolean {
  return (
    textAt(object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") === "Delete" &&
    listAt(object, "spec", "volumeClaimTemplates").length > 0
  );
}

/** No controller makes claims for these. They pass where the user may not list claims; nothing else does. */
const INERT = [
  "ConfigMap",
  "Secret",
  "Service",
  "ServiceAccount",
  "Ingress.networking.k8s.io",
  "NetworkPolicy.networking.k8s.io",
  "HorizontalPodAutoscaler.autoscaling",
  "PodDisruptionBudget.policy",
  "Role.rbac.authorization.k8s.io",
  "RoleBinding.rbac.authorization.k8s.io",
  "ClusterRole.rbac.authorization.k8s.io",
  "ClusterRoleBinding.rbac.authorization.k8s.io",
];

export function mayOwnClaims(object: KubeObject): boolean {
  return !INERT.includes(kindOf(object));
}
