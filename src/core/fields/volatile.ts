import type { Difference } from "../objects/diff.js";
import { entries, equal, isList, isObject, type Json, own } from "../objects/json.js";
import type { KubeObject } from "../objects/object.js";
import { child, type Path, valueAt } from "../objects/path.js";

/** A date with a time of day, or the seconds (or finer) since 1970. */
const CLOCK = /^\d{4}-?\d\d-?\d\d[T _-]?\d\d:?\d\d|^[12]\d{9}(\d{3})*$/;

/** An item that leaves part of its key to a default may be the one that the path names. */
function mayState(value: Json | undefined, [segment, ...rest]: Path): boolean {
  if (segment === undefined || value === undefined) return value !== undefined;
  if (!isObject(segment) || !isList(value)) return mayState(child(value, segment), rest);
  const fits = (item: Json): boolean =>
    entries(segment).every(([key, part]) => (own(item, key) ?? part) === part);
  return value.some((item) => fits(item) && mayState(item, rest));
}

/** Whether the new value comes from the server or its admission, and not from us. */
export function isUnstated({ path, after }: Difference, applied: KubeObject): boolean {
  return after !== undefined && !mayState(applied, path);
}

/**
 * Whether admission makes the value up anew for each write, so that no dry-run can tell it.
 * `again` is the answer to the same dry-run once more. That alone misses a clock that has not
 * ticked, and a note of who wrote last.
 */
export function isVolatile(difference: Difference, applied: KubeObject, again: KubeObject): boolean {
  const { path, before, after, owners, reordered } = difference;
  if (reordered || !isUnstated(difference, applied)) return false;
  if (!equal(valueAt(again, path), after)) return true;
  const renewed = before !== undefined && path.at(-2) === "annotations";
  return owners.length === 0 && (renewed || (typeof after !== "object" && CLOCK.test(`${after}`)));
}
