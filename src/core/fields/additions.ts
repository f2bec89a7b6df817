// An atomic list or map has one owner for all of it, so only its contents show what that owner added.
import { entries, equal, isList, isObject, type Json, own } from "../objects/json.js";

/** Whether the live value has all that is stated, with perhaps more keys and items. */
export function contains(live: Json | undefined, stated: Json): boolean {
  if (isList(stated)) return isList(live) ? positionsOf(stated, live) !== undefined : stated.length === 0;
  if (isObject(stated)) return entries(stated).every(([key, value]) => contains(own(live, key), value));
  // The server does not store most zeros.
  return equal(live, stated) || (live === undefined && !stated);
}

/** Where each stated item stands in the live list, or nothing unless all are there in their order. */
export function positionsOf(stated: readonly Json[], live: readonly Json[]): number[] | undefined {
  const scan = (fits: (item: Json, desired: Json) => boolean): number[] | undefined => {
    const positions: number[] = [];
    for (const [index, item] of live.entries()) {
      const desired = stated[positions.length];
      if (desired !== undefined && fits(item, desired)) positions.push(index);
    }
    return positions.length === stated.length ? positions : undefined;
  };
  if (live.length < stated.length) return undefined;
  return scan(equal) ?? scan(contains);
}

/**
 * The positions of the live items that came on top of what the file stated last, and that it does not
 * state now. There are none in a list that was also changed in another way.
 */
export function addedTo(
  live: readonly Json[],
  desired: readonly Json[],
  previous: Json | undefined,
): Set<number> {
  const before = isList(previous) ? positionsOf(previous, live) : undefined;
  const now = positionsOf(desired, live);
  if (!before && !now) return new Set();
  const stated = new Set([...(before ?? []), ...(now ?? [])]);
  const isStated = (item: Json): boolean =>
    now
      ? isList(previous) && !before && previous.some((each) => equal(item, each))
      : desired.some((each) => contains(item, each));
  return new Set(
    [...live.entries()]
      .filter(([index, item]) => !stated.has(index) && !isStated(item))
      .map(([index]) => index),
  );
}

/** The items, with each added one before the item that follows it in the live list, or else at the end. */
export function withAdded(items: readonly Json[], live: readonly Json[], added: ReadonlySet<number>): Json[] {
  const result = [...items];
  let next = items.length;
  for (const [index, item] of [...live.entries()].reverse()) {
    if (added.has(index)) result.splice(next, 0, item);
    else {
      // An unchanged list matches at the first try, and a dropped item leaves the place as it is.
      const found = items.findLastIndex((each, at) => at < next && contains(item, each));
      if (found >= 0) next = found;
    }
  }
  return result;
}
