import {
  entries,
  isObject,
  type Json,
  type JsonObject,
  mapValues,
  own,
  parseJson,
  stringifyJson,
} from "./json.js";
import type { KubeObject, ManagedFieldsEntry } from "./object.js";
import { child, type Path, type Segment } from "./path.js";

/**
 * One manager's part of the field set at some place in an object. In a node, `f:` keys are map keys,
 * `k:` the keys of list items, `v:` the items of a set, and `.` the place itself.
 */
export interface Share {
  readonly entry: ManagedFieldsEntry;
  readonly node: JsonObject;
}

export function entriesOf(object: KubeObject): readonly ManagedFieldsEntry[] {
  return object.metadata.managedFields ?? [];
}

export function sharesOf(object: KubeObject): Share[] {
  return entriesOf(object).flatMap((entry) => (isLeaf(entry.fieldsV1 ?? {}) ? [] : shareOf(entry)));
}

/** Server-side apply lists a Secret's keys under `stringData`, where the stored object has nothing. */
export function ownsStringData({ apiVersion, fieldsV1 }: ManagedFieldsEntry): boolean {
  return apiVersion === "v1" && own(fieldsV1, "f:stringData") !== undefined;
}

function shareOf(entry: ManagedFieldsEntry): Share {
  const node = entry.fieldsV1 ?? {};
  if (!ownsStringData(entry)) return { entry, node };
  const keys = ["f:data", "f:stringData"].flatMap((field) => entries(own(node, field)));
  return { entry, node: { ...node, "f:data": Object.fromEntries([[".", {}], ...keys]) } };
}

export function sameEntry(a: ManagedFieldsEntry, b: ManagedFieldsEntry): boolean {
  const sameWriter =
    a.manager === b.manager && a.operation === b.operation && a.subresource === b.subresource;
  return sameWriter && (a.operation === "Apply" || a.apiVersion === b.apiVersion);
}

/** Asking a large map for any key costs as much as asking for all, and each of its keys leads here. */
const branches = new WeakSet<JsonObject>();

function isLeaf(node: JsonObject): boolean {
  if (branches.has(node)) return false;
  for (const _ in node) {
    branches.add(node);
    return false;
  }
  return true;
}

/** Whether the place is owned only as a whole, as an atomic list or map is. */
export function isWhole(shares: readonly Share[]): boolean {
  return shares.length > 0 && shares.every(({ node }) => isLeaf(node));
}

export function canonicalText(value: Json): string {
  return stringifyJson(isObject(value) ? entries(value).sort(([a], [b]) => (a < b ? -1 : 1)) : value);
}

const itemIndexes = new WeakMap<JsonObject, Map<string, Json>>();

/** The server's JSON in a key need not be spelled as ours is, so keys are compared parsed. */
function itemNode(node: JsonObject, item: Json): Json | undefined {
  let index = itemIndexes.get(node);
  if (!index) {
    const items = entries(node).filter(([key]) => /^[kv]:/.test(key));
    index = new Map(items.map(([key, value]) => [canonicalText(parseJson(key.slice(2))), value]));
    itemIndexes.set(node, index);
  }
  return index.get(canonicalText(item));
}

function step(shares: readonly Share[], find: (node: JsonObject) => Json | undefined): Share[] {
  return shares.flatMap(({ entry, node }) => {
    const found = find(node);
    return isObject(found) ? { entry, node: found } : [];
  });
}

function exactly(shares: readonly Share[], segment: Segment): Share[] {
  if (typeof segment === "number") return [];
  return step(shares, (node) =>
    typeof segment === "string" ? own(node, `f:${segment}`) : itemNode(node, segment),
  );
}

/** The shares one step down. Whoever owns a value as a whole owns everything in it. */
export function descend(shares: readonly Share[], segment: Segment): readonly Share[] {
  return isWhole(shares) ? shares : exactly(shares, segment);
}

export function sharesOfSetItem(shares: readonly Share[], item: Json): Share[] {
  return step(shares, (node) => itemNode(node, item));
}

/** Those who own the place itself, and not only something in it. */
export function ownersOf(shares: readonly Share[]): ManagedFieldsEntry[] {
  return shares.filter(({ node }) => isLeaf(node) || Object.hasOwn(node, ".")).map(({ entry }) => entry);
}

/** Whether an item's field holds its default: whoever added the item did not state the field. */
export function leftToDefault(shares: readonly Share[], field: string): boolean {
  return (
    shares.length === 0 ||
    shares.some(({ node }) => Object.hasOwn(node, ".") && !Object.hasOwn(node, `f:${field}`))
  );
}

export function ownersAt(object: KubeObject, path: Path): ManagedFieldsEntry[] {
  return ownersOf(path.reduce(descend, sharesOf(object)));
}

/** How the server tells a list's items apart: by these fields, by value, or (`undefined`) not that we know. */
export function listKeys(shares: readonly Share[]): readonly string[] | "set" | undefined {
  for (const { node } of shares) {
    for (const key in node) {
      if (key.startsWith("v:")) return "set";
      if (key.startsWith("k:")) return entries(parseJson(key.slice(2))).map(([field]) => field);
    }
  }
  return undefined;
}

function lacksSome(value: Json | undefined, node: Json): boolean {
  if (value === undefined) return true;
  return entries(node).some(
    ([key, inner]) => key.startsWith("f:") && lacksSome(own(value, key.slice(2)), inner),
  );
}

/** Entries at another API version, some of whose fields have another name at this one. */
export function renamedIn(object: KubeObject): ManagedFieldsEntry[] {
  return entriesOf(object).filter(
    ({ apiVersion, subresource, fieldsV1 = {} }) =>
      apiVersion !== object.apiVersion && !subresource && lacksSome(object, fieldsV1),
  );
}

/** How many steps of the path an entry's field set follows. */
export function reach(entry: ManagedFieldsEntry | undefined, path: Path): number {
  let shares = entry ? [shareOf(entry)] : [];
  const stop = path.findIndex((segment) => {
    shares = exactly(shares, segment);
    return shares.length === 0;
  });
  return stop < 0 ? path.length : stop;
}

/** After how many steps of the path an entry owns all the rest. Fewer than all means an atomic map or list. */
export function ownedDepth(entry: ManagedFieldsEntry, path: Path): number | undefined {
  const depth = reach(entry, path);
  return depth > 0 && isWhole(path.slice(0, depth).reduce(exactly, [shareOf(entry)])) ? depth : undefined;
}

/** Whether the entry owns, as a whole, some map or list that is not empty. */
export function ownsAtomicValue({ fieldsV1 = {} }: ManagedFieldsEntry, object: KubeObject): boolean {
  const holds = (node: Json, value: Json | undefined): boolean => {
    if (typeof value !== "object" || value === null || !isObject(node)) return false;
    if (isLeaf(node)) return Object.keys(value).length > 0;
    return entries(node).some(([key, inner]) => {
      if (key.startsWith("f:")) return holds(inner, own(value, key.slice(2)));
      return key.startsWith("k:") && holds(inner, child(value, parseJson(key.slice(2)) as JsonObject));
    });
  };
  return holds(fieldsV1, object);
}

/** The part of a field set that lies along the path, in the server's own spelling. */
export function fieldSetAlong(node: JsonObject, [segment, ...rest]: Path): JsonObject {
  if (segment === undefined || isLeaf(node)) return {};
  const inner = typeof segment === "string" ? own(node, `f:${segment}`) : itemNode(node, segment);
  const [key] = entries(node).find(([, value]) => value === inner) ?? [];
  return key && isObject(inner) ? { [key]: fieldSetAlong(inner, rest) } : {};
}

/** The field set without what `taken` holds; `undefined` when nothing is left. */
export function subtract(node: JsonObject, taken: JsonObject): JsonObject | undefined {
  const rest = mapValues(node, (value, key) => {
    const other = own(taken, key);
    return isObject(value) && isObject(other) ? subtract(value, other) : value;
  });
  return Object.keys(rest).every((key) => key === ".") ? undefined : rest;
}
