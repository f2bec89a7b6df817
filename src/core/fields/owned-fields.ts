import { compact, entries, equal, isList, isObject, type Json, mapValues } from "../objects/json.js";
import { byKey, keyFieldsOf } from "../objects/list-items.js";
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
import {
  contentOf,
  type KubeObject,
  type ManagedFieldsEntry,
  type Resource,
  type Source,
} from "../objects/object.js";
import { type Path, pathText, type Segment, startsWith, valueAt } from "../objects/path.js";
import { matchesPath, type Pattern } from "../objects/pattern.js";
import type { OwnedField } from "../plan/views.js";
import { isScalable, REPLICAS } from "../rules/carry-over.js";
import { classOf, DEFAULT_MANAGER, isApplier } from "../rules/managers.js";
import { isToolMarker } from "../rules/markers.js";
import { secrecyOf } from "./changes.js";
import { MARKS } from "./decide.js";
import { identityOnly, LAST_APPLIED_PATH, lastApplied, wasApplied } from "./last-applied.js";

type Choice = (path: Path, owners: readonly ManagedFieldsEntry[], value: Json) => boolean;

/** The chosen part of an object, as finely as managedFields divide its lists, and its maps unless `isLeaf`. */
function chosenPart(
  object: Json,
  top: readonly Share[],
  choose: Choice,
  isLeaf?: (shares: readonly Share[]) => boolean,
): Json | undefined {
  const partOf = (value: Json, shares: readonly Share[], path: Path): Json | undefined => {
    const keys = isList(value) && value.length > 0 && listKeys(shares);
    const enter = (child: Json, segment: Segment) =>
      partOf(child, descend(shares, segment), [...path, segment]);
    if (isObject(value) && entries(value).length > 0 && !isLeaf?.(shares)) {
      const part = mapValues(value, enter);
      return entries(part).length > 0 ? part : undefined;
    }
    if (!keys || (keys !== "set" && !keyFieldsOf(keys, [value])))
      return choose(path, ownersOf(shares), value) ? value : undefined;
    const items =
      keys === "set"
        ? value.filter((item, index) =>
            choose([...path, index], ownersOf(sharesOfSetItem(shares, item)), item),
          )
        : [...byKey(value, keys).values()].flatMap(({ segment, value: item }): Json[] => {
            const part = enter(item, segment);
            return isObject(part) && isObject(segment) ? [{ ...segment, ...part }] : [];
          });
    return items.length > 0 ? items : undefined;
  };
  return partOf(object, top, []);
}

/** Each field of a live object, status included, once for each of its managers. */
export function ownedFields(live: KubeObject, masked: readonly Pattern[]): OwnedField[] {
  const { apiVersion: _version, kind: _kind, metadata, ...rest } = contentOf(live, { subresources: [] });
  const value = { metadata: { ...metadata, name: undefined, namespace: undefined }, ...rest };
  const secrecy = secrecyOf([live], masked);
  const fields = new Map<string, OwnedField>();
  chosenPart(value, sharesOf(live), (path, owners, leaf) => {
    if (equal(path, ["metadata"])) return false;
    const visible = startsWith(path, LAST_APPLIED_PATH) ? path : secrecy(path);
    const segments = visible ?? path;
    const field = {
      path: pathText(segments),
      segments,
      ...(visible ? { sensitive: true as const } : { value: leaf }),
    };
    for (const owner of owners.length > 0 ? owners : [undefined])
      fields.set(
        `${owner?.manager} ${field.path}`,
        compact({ ...field, manager: owner?.manager, time: owner?.time }),
      );
    return false;
  });
  return [...fields.values()];
}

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
