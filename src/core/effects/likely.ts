import { predict } from "../fields/predict.js";
import { entries, isList, isObject, type Json, own } from "../objects/json.js";
import type { Observed, PlannedObject } from "../plan/change.js";
import type { Planning } from "../plan/request.js";
import { isUnchanged, manifestDigest } from "../record/fingerprint.js";
import { expires } from "../rules/kinds.js";

/** Whether the live value has all that is stated. It has defaults besides. */
function hasStated(live: Json | undefined, stated: Json): boolean {
  if (isList(stated)) return stated.every((item, index) => isList(live) && hasStated(live[index], item));
  if (isObject(stated)) return entries(stated).every(([key, value]) => hasStated(own(live, key), value));
  return stated === null || stated === live;
}

/**
 * The plan as it will likely come out, so that the reads for its effects can start beside the dry-runs.
 * It errs towards "unchanged", since a run that changes nothing is to read nothing more.
 */
export function likelyPlan(observed: readonly Observed[], { policy, entries }: Planning): PlannedObject[] {
  const verification = { by: "none" } as const;
  return observed.map((each) => {
    const { key, live, manifest } = each;
    const seen = entries.get(key)?.seen;
    const edited = seen && seen.manifest !== manifestDigest(each);
    const differs = live
      ? edited || (!hasStated(live, manifest) && !isUnchanged(each, policy, seen))
      : !seen || !expires(manifest);
    return differs
      ? predict(each, policy, verification)
      : { ...each, action: "unchanged", verification, fields: [], kept: [] };
  });
}
