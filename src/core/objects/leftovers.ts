import { addedTo, positionsOf, withAdded } from "./additions.js";
import {
  entries,
  isList,
  isObject,
  type Json,
  type JsonObject,
  type MutableObject,
  own,
  put,
} from "./json.js";
import { byKey, type Item, keyFieldsOf } from "./lists.js";
import type { KubeObject, ManagedFieldsEntry } from "./object.js";
import {
  canonicalText,
  descend,
  isWhole,
  leftToDefault,
  listKeys,
  ownersOf,
  type Share,
  sharesOfSetItem,
} from "./ownership.js";
import { hasKey, type Path, valueAt } from "./path.js";

/** Something that the live object has and the manifest lacks: a map's leaf, or a whole list item. */
export interface Leftover {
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

interface Place {
  readonly path: Path;
  readonly shares: readonly Share[];
  readonly root: Path | undefined;
  readonly replaced: boolean;
  readonly emptied?: true;
  readonly keep: (leftover: Leftover) => boolean;
  readonly previous: Json | undefined;
}

/** The server's own list types, for objects whose managedFields do not show them. */
const METADATA_LISTS: Readonly<Record<string, readonly string[] | "set">> = {
  "metadata.finalizers": "set",
  "metadata.ownerReferences": ["uid"],
};

/**
 * The manifest, with those of the live object's leftovers that `keep` chooses, each in its place.
 * `previous` is the manifest that was written last, which tells what has been added to an atomic list.
 */
export function carry(
  live: KubeObject,
  shares: readonly Share[],
  wanted: KubeObject,
  keep: (leftover: Leftover) => boolean,
  previous?: Json,
): KubeObject {
  const top = { path: [], shares, root: undefined, replaced: false, keep, previous };
  return carryMap(live, wanted, top) as KubeObject;
}

function offer(value: Json, { path, shares, root = path, replaced, emptied, keep }: Place): Json | undefined {
  return keep({ path, value, owners: ownersOf(shares), root, replaced, emptied }) ? value : undefined;
}

function enter(place: Place, segment: Item["segment"], shares = descend(place.shares, segment)): Place {
  return { ...place, path: [...place.path, segment], shares };
}

function carryValue(live: Json, wanted: Json | undefined, from: Place): Json | undefined {
  if (typeof live !== "object" || live === null) return wanted === undefined ? offer(live, from) : wanted;
  const place = settle(wanted, from);
  if (isList(live)) return wanted === undefined || isList(wanted) ? carryList(live, wanted, place) : wanted;
  if (wanted !== undefined) return isObject(wanted) ? carryMap(live, wanted, place) : wanted;
  return entries(live).length === 0 ? offer(live, place) : carryMap(live, undefined, place);
}

function settle(wanted: Json | undefined, place: Place): Place {
  if (wanted === undefined) return { ...place, root: place.root ?? place.path };
  if (!isWhole(place.shares) || place.replaced) return place;
  // Applying `resources: {}` leaves the same trace as owning an atomic map, yet says nothing of its contents.
  return isObject(wanted) && entries(wanted).length === 0
    ? { ...place, shares: [], emptied: true }
    : { ...place, replaced: true };
}

function carryMap(live: JsonObject, wanted: JsonObject | undefined, place: Place): JsonObject | undefined {
  const result: MutableObject = { ...wanted };
  let carried = false;
  for (const [key, value] of entries(live)) {
    const kept = carryValue(value, own(wanted, key), enter(place, key));
    if (kept === undefined) continue;
    put(result, key, kept);
    carried = true;
  }
  return wanted || carried ? result : undefined;
}

function carryList(
  live: readonly Json[],
  wanted: readonly Json[] | undefined,
  place: Place,
): Json | undefined {
  const known = listKeys(place.shares) ?? own(METADATA_LISTS, place.path.join("."));
  if (known === "set") return listOrNothing(carrySet(live, wanted ?? [], place), wanted);
  if (!known && !wanted) return carryDropped(live, place);
  const fields = keyFieldsOf(isList(known) ? known.map(String) : undefined, [live, wanted ?? []]);
  if (fields) return listOrNothing(carryKeyed(live, wanted ?? [], fields, place), wanted);
  if (!wanted) return offer(live, place);
  const added = place.replaced ? addedTo(live, wanted, valueAt(place.previous, place.path)) : undefined;
  if (added?.size) {
    const kept = [...added].filter((index) => offer(live[index] ?? null, enter(place, index)) !== undefined);
    return withAdded(wanted, live, new Set(kept));
  }
  // Items without a key can only be paired by position, which means something while the length stands.
  if (live.length !== wanted.length) return wanted;
  return live.map((item, index) => carryValue(item, wanted[index], enter(place, index)) ?? null);
}

/** An atomic list that the manifest lacks. Where it has only gained items since it was stated, each has its own fate. */
function carryDropped(live: readonly Json[], place: Place): Json | undefined {
  const stated = isWhole(place.shares) ? valueAt(place.previous, place.path) : undefined;
  if (!isList(stated) || stated.length === 0 || !positionsOf(stated, live)) return offer(live, place);
  return listOrNothing(
    live.filter((item, index) => offer(item, enter(place, index)) !== undefined),
    undefined,
  );
}

function listOrNothing(list: readonly Json[], wanted: Json | undefined): Json | undefined {
  return wanted !== undefined || list.length > 0 ? list : undefined;
}

function carrySet(live: readonly Json[], wanted: readonly Json[], place: Place): Json[] {
  const stated = new Set(wanted.map(canonicalText));
  const result = [...wanted];
  for (const [index, item] of live.entries()) {
    if (stated.has(canonicalText(item))) continue;
    const kept = offer(item, enter(place, index, sharesOfSetItem(place.shares, item)));
    if (kept !== undefined) result.splice(index, 0, kept);
  }
  return result;
}

function carryKeyed(
  live: readonly Json[],
  wanted: readonly Json[],
  fields: readonly string[],
  place: Place,
): Json[] {
  const stated = byKey(wanted, fields);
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
