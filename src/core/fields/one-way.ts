// Values that another manager has changed, and that no update takes back. Only a recreate would, so they stay.

import { type Difference, differences } from "../objects/diff.js";
import { type Json, own } from "../objects/json.js";
import { descend, entriesOf, reach, sharesOf } from "../objects/managed-fields.js";
import type { KubeObject } from "../objects/object.js";
import { type Path, valueAt } from "../objects/path.js";
import { growingIn } from "../rules/carry-over.js";
import { amountOf, isSameQuantity } from "../rules/spelling.js";
import type { Ownership } from "./managers.js";

/** Each of our entries is asked for the very field, since stating an empty map looks like owning all of it. */
function isTheirs(path: Path, { live, isOurs }: Ownership): boolean {
  return !entriesOf(live).some((entry) => isOurs(entry) && reach(entry, path) === path.length);
}

/** The sizes that are known to grow only, and that someone else has raised above the manifest's. */
export function grownIn(ownership: Ownership): Path[] {
  const { observed, live, policy } = ownership;
  if (!policy.keepsOneWayValues) return [];
  return growingIn(live).filter(
    (path) =>
      amountOf(valueAt(live, path)) > amountOf(valueAt(observed.manifest, path)) && isTheirs(path, ownership),
  );
}

/**
 * The values in the spec that `previous` stated, that another manager has changed since, and that the manifest
 * states otherwise. An update has changed each, so one that the server will not change back is not just immutable.
 */
export function changedByOthers(
  { live, policy, isForeign }: Ownership,
  applied: KubeObject,
  previous: Json | undefined,
): Difference[] {
  if (!policy.keepsOneWayValues) return [];
  const shares = descend(sharesOf(live), "spec");
  const found = differences(
    { value: own(live, "spec"), shares },
    { value: own(applied, "spec"), shares: [] },
    ["spec"],
  );
  return found.filter(
    ({ path, before, after, owners }) =>
      [before, after, valueAt(previous, path)].every(
        (value) => value !== undefined && typeof value !== "object",
      ) &&
      [after, valueAt(previous, path)].every(
        (value) => value !== before && !isSameQuantity(path, value, before),
      ) &&
      owners.length > 0 &&
      owners.every(isForeign),
  );
}

/** For a denial by a policy, which may as well mean that the value is not ours to change. */
export const hasGrown = ({ before, after }: Difference): boolean => amountOf(before) > amountOf(after);
