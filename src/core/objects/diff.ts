import { unique } from "../collections.js";
import { entries, equal, isList, isObject, type Json, own } from "./json.js";
import { byKey, keyFieldsOf } from "./list-items.js";
import { descend, listKeys, ownersOf, type Share } from "./managed-fields.js";
import type { ManagedFieldsEntry } from "./object.js";
import type { Path, Segment } from "./path.js";

export interface Difference {
  readonly path: Path;
  readonly before: Json | undefined;
  readonly after: Json | undefined;
  /** Who owned the place before. */
  readonly owners: readonly ManagedFieldsEntry[];
  /** `before` and `after` are the keys of the items that both lists have. */
  readonly reordered?: true;
}

/** A value, and who owns what in it. */
export interface Side {
  readonly value: Json | undefined;
  readonly shares: readonly Share[];
}

function enter(side: Side, segment: Segment, value: Json | undefined): Side {
  return { value, shares: descend(side.shares, segment) };
}

/** Maps are compared down to their leaves, and lists item by item wherever the items can be told apart. */
export function differences(before: Side, after: Side, path: Path = []): Difference[] {
  if (equal(before.value, after.value)) return [];
  const inside = inMaps(before, after, path) ?? inLists(before, after, path);
  if (inside?.length) return inside;
  return [{ path, before: before.value, after: after.value, owners: ownersOf(before.shares) }];
}

function inMaps(before: Side, after: Side, path: Path): Difference[] | undefined {
  if (![before.value, after.value].every((value) => value === undefined || isObject(value))) return undefined;
  const keys = unique([...entries(before.value), ...entries(after.value)].map(([key]) => key));
  return keys.flatMap((key) =>
    differences(enter(before, key, own(before.value, key)), enter(after, key, own(after.value, key)), [
      ...path,
      key,
    ]),
  );
}

function inLists(before: Side, after: Side, path: Path): Difference[] | undefined {
  const [was = [], is = []] = [before.value, after.value];
  if (!isList(was) || !isList(is)) return undefined;
  const known = listKeys([...before.shares, ...after.shares]);
  if (known === "set") return undefined;
  const fields = keyFieldsOf(known, [was, is]);
  if (!fields) {
    if (was.length !== is.length || ![...was, ...is].every(isObject)) return undefined;
    return was.flatMap((item, i) =>
      differences(enter(before, i, item), enter(after, i, is[i]), [...path, i]),
    );
  }
  const [old, now] = [byKey(was, fields), byKey(is, fields)];
  const found = [...new Map([...old, ...now])].flatMap(([key, { segment }]): Difference[] => {
    const [from, to] = [
      enter(before, segment, old.get(key)?.value),
      enter(after, segment, now.get(key)?.value),
    ];
    if (old.has(key) && now.has(key)) return differences(from, to, [...path, segment]);
    return [{ path: [...path, segment], before: from.value, after: to.value, owners: ownersOf(from.shares) }];
  });
  const shared = (list: typeof old): Json[] =>
    [...list].filter(([key]) => old.has(key) && now.has(key)).map(([, { segment }]) => segment);
  if (equal(shared(old), shared(now))) return found;
  return [
    ...found,
    { path, before: shared(old), after: shared(now), owners: ownersOf(before.shares), reordered: true },
  ];
}
