import type { Difference } from "../objects/diff.js";
import { entries, equal, isList, isObject, type Json } from "../objects/json.js";
import { entriesOf, reach } from "../objects/managed-fields.js";
import { groupOf, type KubeObject } from "../objects/object.js";
import { valueAt } from "../objects/path.js";
import { matchesPath } from "../objects/pattern.js";
import { allocatedIn } from "../rules/carry-over.js";
import { isCustomGroup } from "../rules/kinds.js";
import { isInnerDefault, isSameQuantity } from "../rules/spelling.js";
import { lastApplied } from "./last-applied.js";

function isZero(value: Json | undefined): boolean {
  if (isList(value)) return value.length === 0;
  return isObject(value) ? entries(value).length === 0 : value === "" || value === 0 || value === false;
}

/** Returns the test for differences between a manifest and the live object that the server would make vanish. */
export function respellingsIn(live: KubeObject): (difference: Difference) => boolean {
  if (isCustomGroup(groupOf(live.apiVersion))) return () => false;
  const previous = lastApplied(live);
  return ({ path, before, after }) => {
    // RBAC manifests spell the core group out.
    if (after === undefined || (after === "" && path.at(-1) === "apiGroup"))
      return before === undefined || isInnerDefault(path, before);
    if (!isZero(after)) return isSameQuantity(path, before, after);
    if (before !== undefined) return allocatedIn(live).some((pattern) => matchesPath(pattern, path));
    if (isList(after)) return true;
    // Some fields drop a zero and some keep it. One that was sent before and is not there drops it.
    return (
      entriesOf(live).some((entry) => reach(entry, path) === path.length) ||
      equal(valueAt(previous, path), after)
    );
  };
}
