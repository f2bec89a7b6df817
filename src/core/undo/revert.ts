// Takes one write back, and leaves what others have written since.

import { unique } from "../collections.js";
import {
  entries,
  equal,
  isList,
  isObject,
  type Json,
  type MutableObject,
  mergeMaps,
  own,
  put,
} from "../objects/json.js";
import { byKey, keyFieldsOf } from "../objects/list-items.js";
import { entriesOf, sameEntry, subtract } from "../objects/managed-fields.js";
import { contentOf, type KubeObject, type ManagedFieldsEntry, type Resource } from "../objects/object.js";
import { type Pattern, rewriteAt } from "../objects/pattern.js";

/** An object on both sides of a write. */
export interface Written {
  readonly before: KubeObject;
  readonly written: KubeObject;
}

interface Reverted {
  readonly object: KubeObject;
  /** A field that the write changed has been changed again, and keeps that value. */
  readonly overwritten: boolean;
}

type Versions = readonly [before: Json | undefined, written: Json | undefined, now: Json | undefined];

function revertValue([before, written, now]: Versions, onOverwritten: () => void): Json | undefined {
  if (equal(before, written) || equal(before, now)) return now;
  // The server drops a map that has lost its last key.
  if (equal(written, now) || (now === undefined && equal(written, {}))) return before;
  const all = [before ?? {}, written ?? {}, now];
  if (all.every(isObject)) {
    const result: MutableObject = {};
    for (const key of unique([...entries(before), ...entries(now)].map(([name]) => name))) {
      const value = revertValue([own(before, key), own(written, key), own(now, key)], onOverwritten);
      if (value !== undefined) put(result, key, value);
    }
    return result;
  }
  const lists = [before ?? [], written ?? [], now];
  const fields = lists.every(isList) && keyFieldsOf(undefined, lists);
  if (fields) {
    const [was, wrote, is] = lists.filter(isList).map((list) => byKey(list, fields));
    return unique([...(was?.keys() ?? []), ...(is?.keys() ?? [])])
      .map((key) =>
        revertValue([was?.get(key)?.value, wrote?.get(key)?.value, is?.get(key)?.value], onOverwritten),
      )
      .filter((item) => item !== undefined);
  }
  onOverwritten();
  return now;
}

/** The content of `now` without the write. The fields in `stays` keep what was written. */
export function reverted(
  { before, written }: Written,
  now: KubeObject,
  resource: Resource,
  stays: readonly Pattern[] = [],
): Reverted {
  // Another API version may name the fields differently, so nothing can be told apart.
  if (written.apiVersion !== before.apiVersion)
    return { object: contentOf(before, resource), overwritten: false };
  const [was, wrote] = [before, written].map((each) =>
    rewriteAt(contentOf(each, resource), stays, () => undefined),
  );
  let overwritten = false;
  const object = revertValue([was, wrote, contentOf(now, resource)], () => {
    overwritten = true;
  });
  return { object: object as KubeObject, overwritten };
}

const isStatus = ({ subresource }: ManagedFieldsEntry): boolean => subresource === "status";

/** The managed fields from before the write, with what managers other than `ours` have come to own since. */
export function revertedManagedFields(
  { before, written }: Written,
  now: KubeObject,
  ours: readonly string[],
): ManagedFieldsEntry[] {
  const result = entriesOf(before).filter((entry) => !isStatus(entry));
  for (const entry of entriesOf(now).filter(
    (each) => !isStatus(each) && !ours.includes(each.manager ?? ""),
  )) {
    const known = entriesOf(written).find((each) => sameEntry(each, entry));
    const gained = subtract(entry.fieldsV1 ?? {}, known?.fieldsV1 ?? {});
    if (!gained) continue;
    const index = result.findIndex((each) => sameEntry(each, entry));
    const earlier = result[index]?.apiVersion === entry.apiVersion ? result[index]?.fieldsV1 : undefined;
    result.splice(index < 0 ? result.length : index, 1, {
      ...entry,
      fieldsV1: mergeMaps(earlier ?? {}, entry.fieldsV1 ?? {}),
    });
  }
  const all = [...result, ...entriesOf(now).filter(isStatus)];
  // The server reads an empty list as silence, and one empty entry as the wish to have none.
  return all.length > 0 ? all : [{}];
}
