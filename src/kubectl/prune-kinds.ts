/** What `kubectl apply --prune` looks at unless it is given a list, in its order. */
const DEFAULT_PRUNE_KINDS = [
  "core/v1/ConfigMap",
  "core/v1/Endpoints",
  "core/v1/PersistentVolumeClaim",
  "core/v1/Pod",
  "core/v1/ReplicationController",
  "core/v1/Secret",
  "core/v1/Service",
  "batch/v1/Job",
  "batch/v1/CronJob",
  "networking.k8s.io/v1/Ingress",
  "apps/v1/DaemonSet",
  "apps/v1/Deployment",
  "apps/v1/ReplicaSet",
  "apps/v1/StatefulSet",
  "core/v1/Namespace",
  "core/v1/PersistentVolume",
];

export function pruneKinds(allowlist: readonly string[] = []): readonly string[] {
  return allowlist.length > 0 ? allowlist : DEFAULT_PRUNE_KINDS;
}
