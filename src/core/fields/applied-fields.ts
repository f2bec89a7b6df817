import { entriesOf, isWhole, ownersAt, sharesOf } from "../objects/managed-fields.js";
import {
  contentOf,
  type KubeObject,
  type ManagedFieldsEntry,
  type Resource,
  type Source,
} from "../objects/object.js";
import { type Path, valueAt } from "../objects/path.js";
import { matchesPath } from "../objects/pattern.js";
import { isScalable, REPLICAS } from "../rules/carry-over.js";
import { classOf, DEFAULT_MANAGER, isApplier } from "../rules/managers.js";
import { isToolMarker } from "../rules/markers.js";
import { MARKS } from "./decide.js";
import { identityOnly, LAST_APPLIED_PATH, lastApplied, wasApplied } from "./last-applied.js";
import { type Choice, chosenPart } from "./owned-fields.js";

/** Where a manifest that was made from a live object is said to come from. */
export const FROM_CLUSTER: Source = { file: "(cluster)", line: 1 };

/**
 * The entries of whatever deployed this object, or nothing if a controller made it. Controllers
 * copy labels and annotations, so a `marker` counts only where someone applied it.
 */
export function appliersOf(live: KubeObject, marker?: Path): ManagedFieldsEntry[] | undefined {
  const applied = wasApplied(live);
  if (!applied && live.metadata.ownerReferences?.some(({ controller }) => controller)) return undefined;
  const appliers = [
    ...entriesOf(live).filter((entry) => isApplier(entry) || entry.manager === DEFAULT_MANAGER),
    ...(applied ? ownersAt(live, LAST_APPLIED_PATH) : []),
    ...(marker ? ownersAt(live, marker).filter(({ operation }) => operation === "Apply") : []),
  ].filter((entry) => classOf(entry) !== "controller");
  return applied || appliers.length > 0 ? appliers : undefined;
}

/**
 * What the appliers and people stated, with today's values, so that merging it changes nothing.
 * Left out are the old tool's markers, and the replica count, which stays anyway and may be an autoscaler's.
 */
export function manifestOf(
  live: KubeObject,
  resource: Resource,
  appliers: readonly ManagedFieldsEntry[],
): KubeObject {
  const previous = lastApplied(live);
  const leftOut = [...MARKS, LAST_APPLIED_PATH, ...(isScalable(resource) ? [REPLICAS] : [])];
  const choose: Choice = (place, owners) => {
    const path = place.filter((segment) => typeof segment !== "number");
    if (isToolMarker(path) || leftOut.some((pattern) => matchesPath(pattern, path))) return false;
    if (owners.some((entry) => appliers.includes(entry) || classOf(entry) === "person")) return true;
    if (owners.some((entry) => classOf(entry) !== "nobody")) return false;
    // Nobody owns the keys that came from `stringData`.
    return appliers.length === 0 || path[0] === "data" || valueAt(previous, path) != null;
  };
  const part = chosenPart(contentOf(live, resource), sharesOf(live), choose, isWhole) as
    | Partial<KubeObject>
    | undefined;
  const identity = identityOnly(live);
  return { ...part, ...identity, metadata: { ...part?.metadata, ...identity.metadata } };
}
