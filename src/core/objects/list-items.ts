// How the items of a list are told apart, and which of them a step of a field path names.

import { matchesGlob } from "./glob.js";
import { entries, isList, isObject, type Json, own, textAt } from "./json.js";
import { canonicalText } from "./managed-fields.js";
import { itemText, keyOfItem, type Segment } from "./path.js";

/** Fields that are known to be no item's key. */
const NEVER_KEYS = [
  "targetPort",
  "nodePort",
  "hostPort",
  "appProtocol",
  "subPath",
  "subPathExpr",
  "workingDir",
];
const NO_KEYS_BESIDE_A_NAME = [...NEVER_KEYS, "value", "image"];

function textsOf(values: readonly (Json | undefined)[]): string[] {
  return values.filter((value) => value !== undefined && typeof value !== "object").map(String);
}

/** Every value that could be the item's key, or a part of it. */
export function possibleKeys(item: Json): string[] {
  if (!isObject(item)) return textsOf([item]);
  const content = textAt(item, "name") === undefined ? NEVER_KEYS : NO_KEYS_BESIDE_A_NAME;
  return textsOf(entries(item).map(([key, value]) => (content.includes(key) ? undefined : value)));
}

/**
 * Whether a step may name an item of a list whose key is not known. Any likely field counts, because a mask that misses
 * its item leaks.
 */
export function mayNameItem(step: string, item: Json, index: number): boolean {
  if (step === "*" || step === String(index)) return true;
  // A list is keyed by its values, or by a field such as a name or a path, or by two such as a port and its protocol.
  const texts = possibleKeys(item);
  const port = /^(\d+)\/[A-Z]+$/.exec(step)?.[1];
  const isPair = (first: string): boolean =>
    step.startsWith(`${first}/`) && texts.includes(step.slice(first.length + 1));
  return texts.some((text) => matchesGlob(step, text) || text === port || isPair(text));
}

/**
 * Whether a step names the item by its index, its name or the server's `keyFields` alone. An item with neither is known
 * by what it holds.
 */
export function namesItem(
  step: string,
  item: Json,
  index: number,
  keyFields: readonly string[] = [],
): boolean {
  if (step === "*" || step === String(index)) return true;
  const name = own(item, "name");
  if (keyFields.length === 0 && name === undefined) return mayNameItem(step, item, index);
  const key = keyOfItem(item, keyFields);
  // `80` is short for `80/TCP`.
  const keys = keyFields.length > 0 ? [itemText(key), entries(key)[0]?.[1]] : [];
  return textsOf([name, ...keys]).some((text) => matchesGlob(step, text));
}

/** The item of another version of the list that stands for this one. */
export function twinOf(item: Json, index: number, twins: Json | undefined): Json | undefined {
  if (!isList(twins)) return undefined;
  const name = textAt(item, "name");
  if (!name || textAt(twins[index], "name") === name) return twins[index];
  return twins.find((twin) => textAt(twin, "name") === name);
}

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
