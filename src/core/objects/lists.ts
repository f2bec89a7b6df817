import { isObject, type Json, textAt } from "./json.js";
import { canonicalText } from "./managed-fields.js";
import { keyOfItem, type Segment } from "./path.js";

function distinctBy(list: readonly Json[], fields: readonly string[]): boolean {
  return (
    list.every(isObject) &&
    new Set(list.map((item) => canonicalText(keyOfItem(item, fields)))).size === list.length
  );
}

/**
 * The fields that tell the items of these versions of a list apart: the server's where it has any,
 * else `name` where every item has its own.
 */
export function keyFieldsOf(
  known: readonly string[] | undefined,
  lists: readonly (readonly Json[])[],
): readonly string[] | undefined {
  if (known) return lists.every((list) => distinctBy(list, known)) ? known : undefined;
  const named = (list: readonly Json[]): boolean =>
    list.every((item) => textAt(item, "name") !== undefined) && distinctBy(list, ["name"]);
  return lists.every(named) ? ["name"] : undefined;
}

export interface Item {
  readonly segment: Segment;
  readonly value: Json;
}

/** A list's items in order, by a text that is equal for equal keys. */
export function byKey(list: readonly Json[], fields: readonly string[]): Map<string, Item> {
  return new Map(
    list.map((value) => {
      const segment = keyOfItem(value, fields);
      return [canonicalText(segment), { segment, value }];
    }),
  );
}
