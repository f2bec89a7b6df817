import { equal, isList, isObject, type Json, mapValues } from "./json.js";
import { descend, listKeys, ownersOf, type Share, sharesOf } from "./managed-fields.js";
import type { KubeObject } from "./object.js";
import { keyOfItem } from "./path.js";
import { type Pattern, rewriteAt } from "./pattern.js";
import { blank, mapLeaves, withDirectives } from "./secrecy.js";

/** Differs from any real value, and is valid as text and as base64. */
const UNKNOWN = "dW5rbm93bg==";

/** The live object with every value that someone has taken from `manager` replaced. */
function asWritten(live: Json, shares: readonly Share[], manager: string): Json {
  if (isObject(live)) return mapValues(live, (value, key) => asWritten(value, descend(shares, key), manager));
  const keys = listKeys(shares);
  if (isList(live) && isList(keys)) {
    return live.map((item) => asWritten(item, descend(shares, keyOfItem(item, keys.map(String))), manager));
  }
  const owners = ownersOf(shares);
  const taken = owners.length > 0 && owners.every((entry) => entry.manager !== manager);
  return taken && typeof live === "string" ? UNKNOWN : live;
}

function fill(emptied: Json, live: Json | undefined): Json {
  return mapLeaves(emptied, live, (leaf, twin) => (leaf === null ? null : (twin ?? UNKNOWN)));
}

/**
 * Puts secret values back into a stored manifest from the live object. A value that someone else has
 * written since cannot be ours, so it still shows as a change.
 */
export function refill(
  withheld: KubeObject,
  live: KubeObject,
  secrets: readonly Pattern[],
  manager: string,
): KubeObject {
  const written = asWritten(live, sharesOf(live), manager) as KubeObject;
  return withDirectives(rewriteAt(withheld, secrets, fill, written), withheld);
}

/** The manifest with the live values in its emptied fields, if the live object has them all, in the same shape. */
export function withLiveFields(
  withheld: KubeObject,
  live: KubeObject,
  fields: readonly Pattern[],
): KubeObject | undefined {
  let complete = true;
  const take = (emptied: Json, twin: Json | undefined): Json => {
    complete &&= twin !== undefined && equal(blank(twin), blank(emptied));
    return twin ?? emptied;
  };
  const filled = withDirectives(rewriteAt(withheld, fields, take, live), withheld);
  return complete ? filled : undefined;
}
