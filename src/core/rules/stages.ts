import { type KubeObject, kindOf } from "../objects/object.js";
import { API_SERVICE, CRD, NAMESPACES, RBAC_GROUP, TOKEN_TYPE } from "./kinds.js";

/** Writes go from the lowest rank to the highest, and deletes the other way. */
export const RANK = { containers: 0, basics: 1, bindings: 2, rest: 3, admission: 4, admitted: 5 } as const;

const KINDS: readonly (readonly [number, readonly string[]])[] = [
  [RANK.containers, [...NAMESPACES, CRD]],
  [
    RANK.basics,
    [
      "PriorityClass.scheduling.k8s.io",
      "StorageClass.storage.k8s.io",
      "RuntimeClass.node.k8s.io",
      "IngressClass.networking.k8s.io",
      "ResourceQuota",
      "LimitRange",
      "ServiceAccount",
      `Role.${RBAC_GROUP}`,
      `ClusterRole.${RBAC_GROUP}`,
      "ConfigMap",
      "Secret",
      "PersistentVolume",
      "NetworkPolicy.networking.k8s.io",
    ],
  ],
  [RANK.bindings, [`RoleBinding.${RBAC_GROUP}`, `ClusterRoleBinding.${RBAC_GROUP}`, "PersistentVolumeClaim"]],
];

const RANKS = new Map(KINDS.flatMap(([rank, kinds]) => kinds.map((kind) => [kind, rank] as const)));

/** Such an object admits or serves other objects, from a moment after it is written. */
export function isAdmission(object: KubeObject): boolean {
  const kind = kindOf(object);
  return kind === API_SERVICE || kind.endsWith(".admissionregistration.k8s.io");
}

export function rankOf(object: KubeObject): number {
  // The token controller deletes a token Secret whose account does not exist yet.
  if (kindOf(object) === "Secret" && object.type === TOKEN_TYPE) return RANK.bindings;
  return isAdmission(object) ? RANK.admission : (RANKS.get(kindOf(object)) ?? RANK.rest);
}
