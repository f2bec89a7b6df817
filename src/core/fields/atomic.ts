// Whoever changes an atomic map or list owns all of it. These functions tell that manager's additions from the file's
// part.

import type { Difference } from "../objects/diff.js";
import { equal, isList, type Json } from "../objects/json.js";
import { fieldSetAlong, ownedDepth } from "../objects/managed-fields.js";
import type { ManagedFieldsEntry } from "../objects/object.js";
import { type Path, valueAt } from "../objects/path.js";
import { isInnerDefault } from "../rules/spelling.js";
import { contains } from "./additions.js";
import type { LiveOnlyField } from "./live-only.js";
import type { Ownership } from "./managers.js";

type Owned = Pick<LiveOnlyField, "path" | "owners">;

/** The value on the path that is owned as a whole. */
function ownedPath({ path, owners: [owner] }: Owned): Path {
  return path.slice(0, owner && ownedDepth(owner, path));
}

export function isInAtomicList(field: LiveOnlyField): boolean {
  return field.path.slice(ownedPath(field).length).some((segment) => typeof segment !== "string");
}

/** Whether a live-only field in an atomic value that the manifest states was added by the value's owner. */
export function isAddition({ path, value }: LiveOnlyField, { live, observed, previous }: Ownership): boolean {
  if (isInnerDefault(path, value)) return false;
  const position = path.findIndex((segment) => typeof segment === "number");
  if (position < 0) {
    const stated = valueAt(previous, path);
    return stated == null || !contains(value, stated);
  }
  // Only the added items of a list without keys are live-only fields.
  if (position === path.length - 1) return true;
  // What was added inside an item must not move to another item that the file now has in its place.
  const [now, desired, was] = [live, observed.manifest, previous].map((each) =>
    valueAt(each, path.slice(0, position + 1)),
  );
  return desired !== undefined && contains(now, desired) && (previous === undefined || equal(was, desired));
}

/** Whether a live-only field is the file's part of an atomic value that others added to, and that the file has dropped. */
export function isDroppedFromAtomic(field: LiveOnlyField, { live, previous }: Ownership): boolean {
  if (field.replaced || previous === undefined) return false;
  const { path, value } = field;
  const whole = ownedPath(field);
  const stated = valueAt(previous, whole);
  if (whole.length === path.length || stated == null || !contains(valueAt(live, whole), stated)) return false;
  if (typeof path.at(-1) !== "number") return valueAt(previous, path) != null;
  const items = valueAt(previous, path.slice(0, -1));
  return isList(items) && items.some((item) => contains(value, item));
}

/** Whether a change to an atomic value that others have only added to touches the file's part alone. */
export function sparesAdditions(difference: Difference, { live, previous }: Ownership): boolean {
  if (previous === undefined || difference.owners.length === 0) return false;
  const { path, before, after } = difference;
  const whole = ownedPath(difference);
  const stated = valueAt(previous, whole);
  if (typeof stated !== "object" || stated === null || !contains(valueAt(live, whole), stated)) return false;
  const was = valueAt(previous, path);
  if (difference.reordered || equal(was, before)) return true;
  if (!isList(before) || !isList(was)) return false;
  const isSpared = (item: Json): boolean => isList(after) && after.some((each) => equal(each, item));
  return before.every((item) => isSpared(item) || was.some((each) => equal(each, item)));
}

/** Other managers' entries, cut down to the atomic values in which the write keeps what they added. */
export function atomicValuesOfOthers(
  carried: readonly LiveOnlyField[],
  { isForeign }: Ownership,
): ManagedFieldsEntry[] {
  return carried
    .filter((each) => each.owners.every(isForeign) && ownedPath(each).length < each.path.length)
    .flatMap(({ path, owners }) =>
      owners.map((entry) => ({ ...entry, fieldsV1: fieldSetAlong(entry.fieldsV1 ?? {}, path) })),
    );
}
