import { isList, isObject, type Json, mapValues, own } from "./json.js";
import { twinOf } from "./list-items.js";

type Replace = (leaf: Json, twin: Json | undefined, key: string) => Json;

/** The same keys and items with each value replaced. `replace` also gets what the twin holds in that place. */
export function mapLeaves(value: Json, twin: Json | undefined, replace: Replace, key = ""): Json {
  if (isList(value))
    return value.map((item, index) => mapLeaves(item, twinOf(item, index, twin), replace, key));
  if (isObject(value))
    return mapValues(value, (item, name) => mapLeaves(item, own(twin, name), replace, name));
  return replace(value, twin, key);
}

export function blank(value: Json): Json {
  return mapLeaves(value, undefined, (leaf) => (leaf === null ? null : ""));
}
