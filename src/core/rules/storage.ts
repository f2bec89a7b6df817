import { listAt, numberAt, textAt } from "../objects/json.js";
import { describe, groupKind, type KubeObject, kindOf } from "../objects/object.js";
import { rewriteAt } from "../objects/pattern.js";
import { replicasOf } from "./rollouts.js";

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

export const WHEN_DELETED = ["spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted"];

/** The controller ties such claims to their StatefulSet late, so ownerReferences alone can miss them. */
export function deletesItsClaims(object: KubeObject): boolean {
  return (
    textAt(object, ...WHEN_DELETED) === "Delete" && listAt(object, "spec", "volumeClaimTemplates").length > 0
  );
}

/** The StatefulSet with a policy under which its controller does not make it the owner of any claim. */
export function retainingClaims(set: KubeObject): KubeObject {
  return rewriteAt(set, [WHEN_DELETED], () => "Retain");
}

/** The merge patch that does as `retainingClaims`. */
export const RETAIN_CLAIMS = { spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Retain" } } };

/** The reverse of `retainingClaims`. */
export function deletingClaims(set: KubeObject): KubeObject {
  return rewriteAt(set, [WHEN_DELETED], () => "Delete");
}

const deletesWhenScaled = (object: KubeObject): boolean =>
  textAt(object, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled") === "Delete";
const firstOrdinal = (object: KubeObject): number => numberAt(object, "spec", "ordinals", "start") ?? 0;

/** How many claims an update of a StatefulSet deletes with the pods that it removes, and the first `most` names. */
export function claimsScaledAway(
  live: KubeObject,
  after: KubeObject,
  most: number,
): { names: string[]; count: number } {
  if (kindOf(live) !== "StatefulSet.apps" || !deletesWhenScaled(after)) return { names: [], count: 0 };
  // A new policy also reaches the pods that an earlier scale-down has yet to remove.
  const pods = Math.max(
    replicasOf(live),
    deletesWhenScaled(live) ? 0 : (numberAt(live, "status", "replicas") ?? 0),
  );
  const [start, end] = [firstOrdinal(live), firstOrdinal(live) + pods];
  const removed = [
    { from: start, to: Math.min(end, firstOrdinal(after)) },
    { from: Math.max(start, firstOrdinal(after) + replicasOf(after)), to: end },
  ].map(({ from, to }) => ({ from, length: Math.max(0, to - from) }));
  const templates = listAt(live, "spec", "volumeClaimTemplates").map((each) =>
    textAt(each, "metadata", "name"),
  );
  const { name, namespace } = live.metadata;
  const names = removed
    .flatMap(({ from, length }) => Array.from({ length: Math.min(length, most) }, (_, index) => from + index))
    .flatMap((ordinal) => templates.map((template) => `${template}-${name}-${ordinal}`))
    .map((claim) => describe({ kind: "PersistentVolumeClaim", namespace, name: claim }));
  const count = removed.reduce((sum, { length }) => sum + length * templates.length, 0);
  return { names: names.slice(0, most), count };
}

/** The field of `spec` that says whether the storage behind an object outlives its claim or snapshot. */
const RETENTION_FIELDS = new Map([
  ["PersistentVolume", "persistentVolumeReclaimPolicy"],
  ["VolumeSnapshotContent.snapshot.storage.k8s.io", "deletionPolicy"],
  ["VolumeGroupSnapshotContent.groupsnapshot.storage.k8s.io", "deletionPolicy"],
]);

/** Describes a change away from `Retain`. A volume that is already released is wiped as soon as that is written. */
export function endedRetention(live: KubeObject, after: KubeObject): string | undefined {
  const field = RETENTION_FIELDS.get(kindOf(live));
  if (!field || textAt(live, "spec", field) !== "Retain") return undefined;
  const policy = textAt(after, "spec", field) ?? "Retain";
  return policy === "Retain" ? undefined : `spec.${field} goes from Retain to ${policy}`;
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
