/** A JSON value. Integers beyond 2^53 are bigints, because the API server keeps all of int64. */
export type Json = null | boolean | number | bigint | string | readonly Json[] | JsonObject;

export interface JsonObject {
  readonly [key: string]: Json | undefined;
}

export type MutableObject = Record<string, Json | undefined>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function isList(value: unknown): value is readonly Json[] {
  return Array.isArray(value);
}

/** Reads a key that users chose, so that `constructor` is data and not inherited. */
export function own(value: Json | undefined, key: string): Json | undefined {
  return isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

/** Writes a key that users chose, so that `__proto__` is data and not a setter. */
export function put(target: MutableObject, key: string, value: Json): void {
  if (key === "__proto__") {
    Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true });
  } else {
    target[key] = value;
  }
}

// A run ends before most code is optimized, and until then an iterator costs more than the work in these loops.

function valueUnder(value: Json | undefined, keys: readonly string[]): Json | undefined {
  let current = value;
  for (let depth = 0; current !== undefined && depth < keys.length; depth++)
    current = own(current, keys[depth] as string);
  return current;
}

export function dig(value: Json | undefined, ...keys: readonly string[]): Json | undefined {
  return valueUnder(value, keys);
}

export function textAt(value: Json | undefined, ...keys: readonly string[]): string | undefined {
  const found = valueUnder(value, keys);
  return typeof found === "string" ? found : undefined;
}

export function numberAt(value: Json | undefined, ...keys: readonly string[]): number | undefined {
  const found = valueUnder(value, keys);
  return typeof found === "number" ? found : undefined;
}

export function listAt(value: Json | undefined, ...keys: readonly string[]): readonly Json[] {
  const found = valueUnder(value, keys);
  return isList(found) ? found : [];
}

/** The defined entries of a map; none for anything else. */
export function entries(value: Json | undefined): [string, Json][] {
  const found: [string, Json][] = [];
  if (!isObject(value)) return found;
  for (const key in value) {
    const child = value[key];
    if (child !== undefined) found.push([key, child]);
  }
  return found;
}

/** A copy without the keys that are undefined. */
export function compact<T extends object>(value: T): T {
  return mapValues(value as JsonObject, (child) => child) as T;
}

/** A copy with each value replaced; `undefined` drops the key. */
export function mapValues(
  value: JsonObject,
  replace: (value: Json, key: string) => Json | undefined,
): JsonObject {
  const result: MutableObject = {};
  for (const key in value) {
    const child = value[key];
    const replaced = child === undefined ? undefined : replace(child, key);
    if (replaced !== undefined) put(result, key, replaced);
  }
  return result;
}

export function equal(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true;
  if (isList(a)) return isList(b) && a.length === b.length && a.every((item, i) => equal(item, b[i]));
  if (!isObject(a) || !isObject(b)) return false;
  for (const key in a) if (!equal(a[key], own(b, key))) return false;
  for (const key in b) if (b[key] !== undefined && own(a, key) === undefined) return false;
  return true;
}

/** Whether one of the texts is a value at any depth. */
export function hasText(value: Json | undefined, texts: ReadonlySet<string>): boolean {
  if (typeof value !== "object" || value === null) return typeof value === "string" && texts.has(value);
  return Object.values(value).some((child) => hasText(child, texts));
}

const LONG_INTEGER = /[:,[]\s*-?\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** A prefix that no string in the text starts with, to carry bigints through the built-in codec. */
function unusedTag(text: string): string {
  let attempt = 0;
  while (text.includes(`bigint${attempt}:`)) attempt = attempt * 31 + text.length;
  return `bigint${attempt}:`;
}

/** `JSON.parse` that keeps 64-bit integers exact. */
export function parseJson(text: string): Json {
  if (!LONG_INTEGER.test(text)) return JSON.parse(text);
  const tag = unusedTag(text);
  let tagged = false;
  const quoted = text.replace(STRING_OR_NUMBER, (token) => {
    if (!/^-?\d{16,19}$/.test(token) || Number.isSafeInteger(Number(token))) return token;
    tagged = true;
    return `"${tag}${token}"`;
  });
  if (!tagged) return JSON.parse(text);
  return JSON.parse(quoted, (_key, value) =>
    typeof value === "string" && value.startsWith(tag) ? BigInt(value.slice(tag.length)) : value,
  );
}

/** `JSON.stringify` that writes bigints as plain integers. */
export function stringifyJson(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    const tagged = (tag: string): string =>
      JSON.stringify(value, (_key, item) => (typeof item === "bigint" ? `${tag}${item}` : item), indent);
    const tag = unusedTag(tagged(""));
    return tagged(tag).replace(new RegExp(`"${tag}(-?\\d+)"`, "g"), "$1");
  }
}

/** JSON's escape for one UTF-16 unit. */
export function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/**
 * Merges maps key by key, as Helm does with values and as two field sets are joined. Any other value is replaced whole.
 */
export function mergeMaps(earlier: JsonObject, later: JsonObject): JsonObject {
  const merged = mapValues(later, (value, key) => {
    const old = own(earlier, key);
    return isObject(old) && isObject(value) ? mergeMaps(old, value) : value;
  });
  return { ...earlier, ...merged };
}

/** A copy in which every map has its keys in order. */
export function sortKeys(value: Json): Json {
  if (isList(value)) return value.map(sortKeys);
  if (!isObject(value)) return value;
  return Object.fromEntries(entries(mapValues(value, sortKeys)).sort(([a], [b]) => (a < b ? -1 : 1)));
}
