import { entries, equal, isList, isObject, type Json, type JsonObject, own, stringifyJson } from "./json.js";

/** A map key, a list index, or the key fields of a list item. */
export type Segment = string | number | JsonObject;
export type Path = readonly Segment[];

/** The one list key that built-in kinds default, so that a manifest may leave it out. */
const KEY_DEFAULTS: JsonObject = { protocol: "TCP" };

export function keyOfItem(item: Json | undefined, keyFields: readonly string[]): JsonObject {
  return Object.fromEntries(keyFields.map((field) => [field, own(item, field) ?? own(KEY_DEFAULTS, field)]));
}

export function hasKey(item: Json | undefined, key: JsonObject): boolean {
  return entries(key).every(([field, value]) => equal(own(item, field) ?? own(KEY_DEFAULTS, field), value));
}

export function child(value: Json | undefined, segment: Segment): Json | undefined {
  if (typeof segment === "string") return own(value, segment);
  if (!isList(value)) return undefined;
  return typeof segment === "number" ? value[segment] : value.find((item) => hasKey(item, segment));
}

export function valueAt(value: Json | undefined, path: Path): Json | undefined {
  return path.reduce(child, value);
}

export function startsWith(path: Path, prefix: Path): boolean {
  return prefix.length <= path.length && prefix.every((segment, index) => equal(segment, path[index]));
}

/** What stands between the brackets: `web`, `80/TCP`, `0`. */
export function itemText(segment: number | JsonObject): string {
  if (!isObject(segment)) return String(segment);
  return entries(segment)
    .map(([, value]) => (typeof value === "string" ? value : stringifyJson(value)))
    .join("/");
}

/** `spec.containers[web].image`, `metadata.labels["app.kubernetes.io/name"]`. */
export function pathText(path: Path): string {
  const parts = path.map((segment, index) => {
    if (typeof segment !== "string") return `[${itemText(segment)}]`;
    if (!/^[\p{L}\p{N}_$-]+$/u.test(segment)) return `[${JSON.stringify(segment)}]`;
    return index === 0 ? segment : `.${segment}`;
  });
  return parts.join("");
}
