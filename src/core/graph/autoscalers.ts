import { dig } from "../objects/json.js";
import { ownersAt } from "../objects/managed-fields.js";
import { describe, groupKind, type KubeObject, keyOf, refOf } from "../objects/object.js";
import type { Desired } from "../plan/change.js";
import { isScalable, REPLICAS, replicasIn } from "../rules/carry-over.js";
import { isCustomGroup } from "../rules/kinds.js";
import { classOf } from "../rules/managers.js";
import { Graph } from "./graph.js";

/** KEDA scales through an HPA, but not to or from zero, nor while it is paused. */
export const AUTOSCALERS = [
  { group: "autoscaling", kind: "HorizontalPodAutoscaler" },
  { group: "keda.sh", kind: "ScaledObject" },
];

export interface Autoscalers {
  readonly items: readonly KubeObject[];
  /** The namespaces in which some kind of autoscaler may not be listed. */
  readonly unknown: readonly string[];
  /** The namespaces in which no kind of autoscaler may be listed. */
  readonly unlisted: readonly string[];
}

/** Where a custom kind keeps its count shows only in the live object, so it may always state one. */
export function statesReplicas({ resource, manifest }: Desired): boolean {
  return isScalable(resource) && (isCustomGroup(resource.group) || dig(manifest, ...REPLICAS) != null);
}

/**
 * Returns what names the autoscaler of a desired object after the run. The input's autoscalers count, and deleted ones
 * do not.
 */
export function autoscalerFinder(
  { items, unknown, unlisted }: Autoscalers,
  input: readonly Desired[],
  deleted: ReadonlySet<string | undefined>,
): (desired: Desired, live: KubeObject | undefined) => string | undefined {
  const staying = items.filter(
    ({ metadata }) => ![metadata, ...(metadata.ownerReferences ?? [])].some(({ uid }) => deleted.has(uid)),
  );
  const kinds = AUTOSCALERS.map(groupKind);
  const stated = input.filter(({ ref }) => kinds.includes(groupKind(ref))).map(({ manifest }) => manifest);
  const byKey = new Map([...staying, ...stated].map((each) => [keyOf(refOf(each)), each]));
  const graph = new Graph([...byKey.values()]);

  return (desired, live) => {
    const count = replicasIn(live);
    if (!live || !statesReplicas(desired) || dig(desired.manifest, ...count) == null) return undefined;
    const known = graph.targets(desired, "autoscaler").at(-1);
    if (known || !unknown.includes(desired.ref.namespace)) return known && describe(refOf(known));
    // An HPA's scaling can leave the count without any owner.
    const owners = ownersAt(live, count);
    const scaled =
      owners.length === 0
        ? unlisted.includes(desired.ref.namespace)
        : owners.every((entry) => entry.subresource === "scale" && classOf(entry) !== "person");
    return scaled ? "an autoscaler, it seems (you may not list them)" : undefined;
  };
}
