import type { Stack } from "../objects/marks.js";
import { type KubeObject, kindOf, type Ref } from "../objects/object.js";
import { isNamespace } from "./kinds.js";

/** What appears in every namespace by itself. */
const FURNITURE = [
  "ServiceAccount/default",
  "ConfigMap/kube-root-ca.crt",
  "ConfigMap/openshift-service-ca.crt",
  "ConfigMap/istio-ca-root-cert",
];

/** Kinds that nobody would miss. */
export const EPHEMERA = ["Event", "Event.events.k8s.io"];

export function isFurniture(object: KubeObject): boolean {
  return FURNITURE.includes(`${kindOf(object)}/${object.metadata.name}`);
}

/** Endpoints go with the Service of their name, without an ownerReference to say so. */
export function impliedOwnerKind(object: KubeObject): string | undefined {
  return kindOf(object) === "Endpoints" ? "Service" : undefined;
}

/** Whether this is the Namespace that holds the stack's record. */
export function isHomeOf(stack: Stack | undefined, ref: Ref): boolean {
  return isNamespace(ref) && ref.name === stack?.namespace;
}
