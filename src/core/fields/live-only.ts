import {
  entries,
  isList,
  isObject,
  type Json,
  type JsonObject,
  type MutableObject,
  own,
  put,
} from "../objects/json.js";
import { byKey, type Item, keyFieldsOf } from "../objects/list-items.js";
import {
  canonicalText,
  descend,
  isWhole,
  leftToDefault,
  listKeys,
  ownersOf,
  type Share,
  sharesOfSetItem,
} from "../objects/managed-fields.js";
import type { KubeObject, ManagedFieldsEntry } from "../objects/object.js";
import { hasKey, type Path, valueAt } from "../objects/path.js";
import { addedTo, positionsOf, withAdded } from "./additions.js";

/** Something that the live object has and the manifest lacks: a map's leaf, or a whole list item. */
export interface LiveOnlyField {
  readonly path: Path;
  readonly value: Json;
  readonly owners: readonly ManagedFieldsEntry[];
  /** The outermost place on the path that the manifest lacks. */
  readonly root: Path;
  /** It sits in a value that the manifest states and the server replaces as a whole. */
  readonly replaced: boolean;
  /** It sits in a map that the manifest states as empty, and that the server may replace as a whole. */
  readonly emptied?: true;
}

interface Place extends Pick<LiveOnlyField, "path" | "replaced" | "emptied"> {
  readonly shares: readonly Share[];
  readonly root: Path | undefined;
  readonly keep: (field: LiveOnlyField) => boolean;
  readonly previous: Json | undefined;
}

/** The server's own list types, for objects whose managedFields do not show them. */
const METADATA_LISTS: Readonly<Record<string, readonly string[] | "set">> = {
  "metadata.finalizers": "set",
  "metadata.ownerReferences": ["uid"],
};

/**
 * The manifest, with those of the live-only fields that `keep` chooses, each in its place.
 * `previous` is the manifest that was written last, which tells what has been added to an atomic list.
 */
export function carry(
  live: KubeObject,
  shares: readonly Share[],
  desired: KubeObject,
  keep: (field: LiveOnlyField) => boolean,
  previous?: Json,
): KubeObject {
  const top = { path: [], shares, root: undefined, replaced: false, keep, previous };
  return carryMap(live, desired, top) as KubeObject;
}

function offer(value: Json, { path, shares, root = path, replaced, emptied, keep }: Place): Json | undefined {
  return keep({ path, value, owners: ownersOf(shares), root, replaced, emptied }) ? value : undefined;
}

function enter(place: Place, segment: Item["segment"], shares = descend(place.shares, segment)): Place {
  return { ...place, path: [...place.path, segment], shares };
}

function carryValue(live: Json, desired: Json | undefined, from: Place): Json | undefined {
  if (typeof live !== "object" || live === null) return desired === undefined ? offer(live, from) : desired;
  const place = settle(desired, from);
  if (isList(live))
    return desired === undefined || isList(desired) ? carryList(live, desired, place) : desired;
  if (desired !== undefined) return isObject(desired) ? carryMap(live, desired, place) : desired;
  return entries(live).length === 0 ? offer(live, place) : carryMap(live, undefined, place);
}

function settle(desired: Json | undefined, place: Place): Place {
  if (desired === undefined) return { ...place, root: place.root ?? place.path };
  if (!isWhole(place.shares) || place.replaced) return place;
  // Applying `resources: {}` leaves the same trace as owning an atomic map, yet says nothing of its contents.
  return isObject(desired) && entries(desired).length === 0
    ? { ...place, shares: [], emptied: true }
    : { ...place, replaced: true };
}

function carryMap(live: JsonObject, desired: JsonObject | undefined, place: Place): JsonObject | undefined {
  const result: MutableObject = { ...desired };
  let carried = false;
  for (const [key, value] of entries(live)) {
    const kept = carryValue(value, own(desired, key), enter(place, key));
    if (kept === undefined) continue;
    put(result, key, kept);
    carried = true;
  }
  return desired || carried ? result : undefined;
}

function carryList(
  live: readonly Json[],
  desired: readonly Json[] | undefined,
  place: Place,
): Json | undefined {
  const known = listKeys(place.shares) ?? own(METADATA_LISTS, place.path.join("."));
  if (known === "set") return listOrNothing(carrySet(live, desired ?? [], place), desired);
  if (!known && !desired) return carryDropped(live, place);
  const fields = keyFieldsOf(isList(known) ? known.map(String) : undefined, [live, desired ?? []]);
  if (fields) return listOrNothing(carryKeyed(live, desired ?? [], fields, place), desired);
  if (!desired) return offer(live, place);
  const added = place.replaced ? addedTo(live, desired, valueAt(place.previous, place.path)) : undefined;
  if (added?.size) {
    const kept = [...added].filter((index) => offer(live[index] ?? null, enter(place, index)) !== undefined);
    return withAdded(desired, live, new Set(kept));
  }
  // Items without a key can only be paired by position, which means something while the length stands.
  if (live.length !== desired.length) return desired;
  return live.map((item, index) => carryValue(item, desired[index], enter(place, index)) ?? null);
}

/** An atomic list that the manifest lacks. Where it has only gained items since it was stated, each item is decided by itself. */
function carryDropped(live: readonly Json[], place: Place): Json | undefined {
  const stated = isWhole(place.shares) ? valueAt(place.previous, place.path) : undefined;
  if (!isList(stated) || stated.length === 0 || !positionsOf(stated, live)) return offer(live, place);
  return listOrNothing(
    live.filter((item, index) => offer(item, enter(place, index)) !== undefined),
    undefined,
  );
}

function listOrNothing(list: readonly Json[], desired: Json | undefined): Json | undefined {
  return desired !== undefined || list.length > 0 ? list : undefined;
}

function carrySet(live: readonly Json[], desired: readonly Json[], place: Place): Json[] {
  const stated = new Set(desired.map(canonicalText));
  const result = [...desired];
  for (const [index, item] of live.entries()) {
    if (stated.has(canonicalText(item))) continue;
    const kept = offer(item, enter(place, index, sharesOfSetItem(place.shares, item)));
    if (kept !== undefined) result.splice(index, 0, kept);
  }
  return result;
}

function carryKeyed(
  live: readonly Json[],
  desired: readonly Json[],
  fields: readonly string[],
  place: Place,
): Json[] {
  const stated = byKey(desired, fields);
  // A custom resource's schema can default part of a key.
  const partial = [...stated].filter(([, { segment }]) => entries(segment).length < fields.length);
  const others: [number, Json][] = [];
  for (const [index, [key, { segment, value }]] of [...byKey(live, fields)].entries()) {
    const inner = enter(place, segment);
    const isDefault = (field: string): boolean => leftToDefault(inner.shares, field);
    const fits = (given: JsonObject): boolean =>
      hasKey(value, given) && fields.every((field) => own(given, field) !== undefined || isDefault(field));
    const match = stated.has(key) ? key : partial.find(([, item]) => fits(item.segment as JsonObject))?.[0];
    const twin = match === undefined ? undefined : stated.get(match);
    if (match !== undefined && twin) {
      stated.set(match, { segment, value: carryValue(value, twin.value, inner) ?? twin.value });
    } else if (offer(value, inner) !== undefined) {
      others.push([index, value]);
    }
  }
  const result = [...stated.values()].map(({ value }) => value);
  for (const [index, value] of others) result.splice(index, 0, value);
  return result;
}
