import { contentOf } from "../objects/content.js";
import { entries, isList, isObject, type Json, mapValues } from "../objects/json.js";
import { byKey, keyFieldsOf } from "../objects/lists.js";
import {
  descend,
  entriesOf,
  isWhole,
  listKeys,
  ownersAt,
  ownersOf,
  type Share,
  sharesOf,
  sharesOfSetItem,
} from "../objects/managed-fields.js";
import type { KubeObject, ManagedFieldsEntry, Resource, Source } from "../objects/object.js";
import { type Path, type Segment, valueAt } from "../objects/path.js";
import { matchesPath } from "../objects/pattern.js";
import { isScalable, REPLICAS } from "../rules/carry-over.js";
import { classOf, DEFAULT_MANAGER, isApplier } from "../rules/managers.js";
import { isToolMarker } from "../rules/markers.js";
import { LAST_APPLIED_PATH, MARKS } from "./decide.js";
import { identityOnly, lastApplied, wasApplied } from "./last-applied.js";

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

type Choice = (path: Path, owners: readonly ManagedFieldsEntry[]) => boolean;

/** The chosen part of a value, as finely as managedFields divide it. */
function chosenPart(value: Json, shares: readonly Share[], path: Path, choose: Choice): Json | undefined {
  const keys = isList(value) ? listKeys(shares) : undefined;
  const enter = (child: Json, segment: Segment) =>
    chosenPart(child, descend(shares, segment), [...path, segment], choose);
  if (isObject(value) && entries(value).length > 0 && !isWhole(shares)) {
    const part = mapValues(value, enter);
    return entries(part).length > 0 ? part : undefined;
  }
  if (!isList(value) || !keys || (keys !== "set" && !keyFieldsOf(keys, [value])))
    return choose(path, ownersOf(shares)) ? value : undefined;
  const items =
    keys === "set"
      ? value.filter((item) => choose(path, ownersOf(sharesOfSetItem(shares, item))))
      : [...byKey(value, keys).values()].flatMap(({ segment, value: item }): Json[] => {
          const part = enter(item, segment);
          return isObject(part) && isObject(segment) ? [{ ...segment, ...part }] : [];
        });
  return items.length > 0 ? items : undefined;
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
  const choose: Choice = (path, owners) => {
    if (isToolMarker(path) || leftOut.some((pattern) => matchesPath(pattern, path))) return false;
    if (owners.some((entry) => appliers.includes(entry) || classOf(entry) === "person")) return true;
    if (owners.some((entry) => classOf(entry) !== "nobody")) return false;
    // Nobody owns the keys that came from `stringData`.
    return appliers.length === 0 || path[0] === "data" || valueAt(previous, path) != null;
  };
  const part = chosenPart(contentOf(live, resource), sharesOf(live), [], choose) as
    | Partial<KubeObject>
    | undefined;
  const identity = identityOnly(live);
  return { ...part, ...identity, metadata: { ...part?.metadata, ...identity.metadata } };
}
