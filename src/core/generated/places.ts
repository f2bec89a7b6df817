// Finds the places at which renders of an object differ, and the same places in the live object.
import {
  entries,
  equal,
  isList,
  isObject,
  type Json,
  mapValues,
  own,
  stringifyJson,
  textAt,
} from "../objects/json.js";
import { child, type Path } from "../objects/path.js";
import { commonPrefix } from "./template.js";

/** Keys and list indexes, in the first render. */
export type Place = readonly (string | number)[];

export interface Variation {
  readonly place: Place;
  readonly value: Json;
  readonly others: readonly Json[];
}

export function sameItems(a: readonly Json[], b: readonly Json[]): boolean {
  const sorted = (list: readonly Json[]): string[] => list.map((item) => stringifyJson(item)).sort();
  return a.length === b.length && equal(sorted(a), sorted(b));
}

function likeness(a: Json | undefined, b: Json | undefined): number {
  if (isList(a) && isList(b)) return a.reduce((sum: number, item, k) => sum + likeness(item, b[k]), 0);
  if (isObject(a)) return entries(a).reduce((sum, [key, item]) => sum + likeness(item, own(b, key)), 0);
  const length = commonPrefix(String(a), String(b));
  // Random values begin alike for a character or two.
  return a === b || length > 3 ? length : 0;
}

/** The item of another version of the list that stands for this one, although items have come or gone. */
function counterpart(list: readonly Json[], index: number, others: Json | undefined): Json | undefined {
  if (!isList(others)) return undefined;
  const item = list[index];
  const nameOf = (each: Json | undefined): Json | undefined => textAt(each, "name") ?? each;
  if (equal(nameOf(item), nameOf(others[index]))) return others[index];
  const namesake = others.find((other) => equal(nameOf(other), nameOf(item)));
  if (namesake !== undefined) return namesake;
  const taken = new Set(list.map((each) => stringifyJson(nameOf(each))));
  const score = (k: number): number =>
    4 * likeness(item, others[k]) + (equal(list[index - 1], others[k - 1]) ? 2 : 0) + (k === index ? 1 : 0);
  const free = [...others.keys()].filter((k) => !taken.has(stringifyJson(nameOf(others[k]))));
  const [best] = free.sort((a, b) => score(b) - score(a));
  return best === undefined ? undefined : others[best];
}

/** Each value that some other render has otherwise. A list that only changes its order is one value. */
export function variations(value: Json, all: readonly (Json | undefined)[], place: Place = []): Variation[] {
  const others = all.filter((other): other is Json => other !== undefined && !equal(other, value));
  if (others.length === 0) return [];
  const inside = (item: Json, step: string | number, twin: (other: Json) => Json | undefined): Variation[] =>
    variations(item, others.map(twin), [...place, step]);
  if (isObject(value))
    return entries(value).flatMap(([key, item]) => inside(item, key, (other) => own(other, key)));
  if (isList(value) && !others.every((other) => isList(other) && sameItems(other, value)))
    return value.flatMap((item, index) => inside(item, index, (other) => counterpart(value, index, other)));
  return [{ place, value, others }];
}

/** What `live` has for the place in `object`. An item with a name of its own never stands for another. */
export function liveAt(
  object: Json | undefined,
  live: Json | undefined,
  place: Place,
  varies: (place: Place) => boolean,
): Json | undefined {
  let [ours, theirs] = [object, live];
  for (const [depth, step] of place.entries()) {
    const item = child(ours, step);
    theirs = isList(ours) && typeof step === "number" ? counterpart(ours, step, theirs) : child(theirs, step);
    const isOther = typeof step === "number" && textAt(item, "name") !== textAt(theirs, "name");
    if (isOther && !varies([...place.slice(0, depth + 1), "name"])) return undefined;
    ours = item;
  }
  return theirs;
}

export function withValue(object: Json, [step, ...rest]: Place, value: Json): Json {
  if (step === undefined) return value;
  if (isList(object))
    return object.map((item, index) => (index === step ? withValue(item, rest, value) : item));
  if (!isObject(object)) return object;
  return mapValues(object, (item, key) => (key === step ? withValue(item, rest, value) : item));
}

/** The place as plans print it, with list items by their names. */
export function pathOf(object: Json, place: Place): Path {
  let node: Json | undefined = object;
  return place.map((step) => {
    node = child(node, step);
    const name = typeof step === "number" && textAt(node, "name");
    return name ? { name } : step;
  });
}

/** The stated values that the live object does not have. The server drops empty ones. */
export function unmatched(stated: Json, live: Json | undefined): Json[] {
  if (isObject(stated)) return entries(stated).flatMap(([key, item]) => unmatched(item, own(live, key)));
  if (isList(stated))
    return stated.flatMap((item, index) => unmatched(item, counterpart(stated, index, live)));
  return stated === live || (!stated && live === undefined) ? [] : [stated];
}
