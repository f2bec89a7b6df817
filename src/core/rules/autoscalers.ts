import { textAt } from "../objects/json.js";
import { groupKind, groupOf, type KubeObject, kindOf } from "../objects/object.js";

/** KEDA scales through an HPA, but not to or from zero, nor while it is paused. */
export const AUTOSCALERS = [
  { group: "autoscaling", kind: "HorizontalPodAutoscaler" },
  { group: "keda.sh", kind: "ScaledObject" },
];

export function isAutoscaler(object: KubeObject): boolean {
  return AUTOSCALERS.some((each) => groupKind(each) === kindOf(object));
}

/** Groups are left out of the comparison: an HPA may give no API version, or a long-gone one. */
export function scaleKey(target: { kind: string; namespace?: string; name: string }): string {
  return `${target.kind}/${target.namespace}/${target.name}`;
}

export function targetOf(autoscaler: KubeObject): string {
  const fallback = groupOf(autoscaler.apiVersion) === "keda.sh" ? "Deployment" : "";
  return scaleKey({
    kind: textAt(autoscaler, "spec", "scaleTargetRef", "kind") ?? fallback,
    namespace: autoscaler.metadata.namespace,
    name: textAt(autoscaler, "spec", "scaleTargetRef", "name") ?? "",
  });
}
