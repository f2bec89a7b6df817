import {
  isList,
  isObject,
  type Json,
  type JsonObject,
  type MutableObject,
  put,
} from "../core/objects/json.js";
import type { FieldPath } from "../core/objects/secrecy.js";

export type Leaf = string | number | bigint | boolean;

/** `path` changes after the call, so it must be copied to be kept. */
type Replace = (leaf: Leaf, path: FieldPath) => Json;

/** Replaces each value that is neither a map, a list nor null. A part in which none changes is not copied. */
export function replaceLeaves<T extends Json>(root: T, replace: Replace): T {
  const path: (string | number)[] = [];
  const child = (value: Json, step: string | number): Json => {
    path.push(step);
    const result = walk(value);
    path.pop();
    return result;
  };
  const walkMap = (map: JsonObject): Json => {
    let copy: MutableObject | undefined;
    for (const [key, value = null] of Object.entries(map)) {
      const result = child(value, key);
      if (result === value) continue;
      copy ??= { ...map };
      put(copy, key, result);
    }
    return copy ?? map;
  };
  const walk = (value: Json): Json => {
    if (isObject(value)) return walkMap(value);
    if (!isList(value)) return value === null ? null : replace(value, path);
    const items = value.map(child);
    return items.every((item, index) => item === value[index]) ? value : items;
  };
  return walk(root) as T;
}

/** The paths of the values that pass the test. */
export function pathsWhere(root: Json, test: (leaf: Leaf, path: FieldPath) => boolean): FieldPath[] {
  const found: FieldPath[] = [];
  replaceLeaves(root, (leaf, path) => {
    if (test(leaf, path)) found.push([...path]);
    return leaf;
  });
  return found;
}
