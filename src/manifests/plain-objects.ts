import { isObject, type Json, type MutableObject, put } from "../core/objects/json.js";
import type { Manifest } from "../core/objects/object.js";
import { LIMITS, TOO_DEEP } from "./limits.js";
import { collectObjects } from "./objects.js";
import { Reading } from "./reading.js";
import type { Position } from "./yaml/locate.js";
import { fromInteger } from "./yaml/scalars.js";

const FILE = "objects";

class NotJson extends Error {}

/** Checks and copies objects that a program made. The source of the third is `objects:3`. */
export function manifestsFrom(objects: readonly unknown[]): Manifest[] {
  const reading = new Reading();
  try {
    for (const [index, object] of objects.entries()) {
      const line = index + 1;
      const position: Position = { lineOf: () => line, itemsOf: () => [] };
      try {
        collectObjects(toJson(object, [], reading), FILE, position, reading);
      } catch (error) {
        if (!(error instanceof NotJson)) throw error;
        reading.problem({ message: error.message, source: { file: FILE, line } });
      }
    }
  } catch (error) {
    reading.finish(error);
  }
  reading.finish();
  return reading.manifests;
}

/** Refuses what `JSON.stringify` would silently turn into something else. An undefined field is absent. */
function toJson(value: unknown, path: string[], reading: Reading): Json {
  reading.charge(typeof value === "string" ? value.length : 8, FILE);
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number" && Number.isFinite(value)) return value;
  if (typeof value === "bigint") return fromInteger(value);
  if (value instanceof Date && !Number.isNaN(value.getTime())) return value.toISOString();
  if (path.length >= LIMITS.depth) throw new NotJson(`${TOO_DEEP}; does the object contain itself?`);
  const child = (item: unknown, key: string | number): Json => {
    path.push(String(key));
    const copy = toJson(item, path, reading);
    path.pop();
    return copy;
  };
  if (Array.isArray(value)) return Array.from(value, child);
  if (!isObject(value) || Object.prototype.toString.call(value) !== "[object Object]") {
    throw new NotJson(`${path.join(".") || "this"} is not a JSON value`);
  }
  const copy: MutableObject = {};
  for (const [key, item] of Object.entries(value)) {
    if (item !== undefined) put(copy, key, child(item, key));
  }
  return copy;
}
