import { creation, predict } from "../fields/predict.js";
import { entries, isList, isObject, type Json, own } from "../objects/json.js";
import { isWrite, type Observed, type PlannedWrite } from "../plan/change.js";
import type { Planning } from "../plan/request.js";
import { isDigestOf, isUnchanged, manifestDigest } from "../record/fingerprint.js";
import { expires } from "../rules/kinds.js";

/** Whether the live value has all that is stated. It has defaults besides. */
function hasStated(live: Json | undefined, stated: Json): boolean {
  if (isList(stated)) return stated.every((item, index) => isList(live) && hasStated(live[index], item));
  if (isObject(stated)) return entries(stated).every(([key, value]) => hasStated(own(live, key), value));
  return stated === null || stated === live;
}

function mayChange(observed: Observed, { policy, entries }: Planning): boolean {
  const { key, live, manifest, sensitive } = observed;
  const seen = entries.get(key)?.seen;
  if (!live) return !seen || !expires(manifest);
  if (seen && !isDigestOf(seen.manifest, manifestDigest(observed), live)) return true;
  // The record's digest leaves sensitive values out.
  if (sensitive.length === 0 && seen?.version?.endsWith(`:${live.metadata.resourceVersion}`)) return false;
  return !hasStated(live, manifest) && !isUnchanged(observed, policy, seen);
}

/**
 * The writes that the plan is likely to have, so that the reads for their effects can start beside the dry-runs.
 * It errs towards none, since a run that changes nothing is to read nothing more.
 */
export function likelyWrites(observed: readonly Observed[], planning: Planning): PlannedWrite[] {
  return observed
    .filter((each) => mayChange(each, planning))
    .map((each) =>
      each.live ? predict(each, planning.policy, { by: "none" }) : creation(each, each.manifest),
    )
    .filter(isWrite);
}
