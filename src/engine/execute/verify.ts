import { ApiError } from "../../cluster/api-error.js";
import { TrueupError } from "../../core/errors.js";
import { isAlteredByEdit, staleProblem } from "../../core/plan/approve.js";
import { isWrite, type PlannedObject, type PlannedWrite, unplanned } from "../../core/plan/change.js";
import { dryRunObject, reread } from "../dry-run/object.js";
import type { Run } from "./run.js";
import { retryWhileSettling } from "./settling.js";

/**
 * The dry-run that could not be had when the plan was made. It may settle defaults. It may not turn the
 * change into a graver one, or into one that overwrites what the plan did not show.
 */
export async function verify(run: Run, change: PlannedWrite): Promise<void> {
  const now = await retryWhileSettling(run, () => dryRunAgain(run, change), true);
  if (isWrite(now)) {
    run.checkApproved(change, now);
    if (isAlteredByEdit(change, now, run.prepared.policy))
      throw new TrueupError("stale", [staleProblem(change.ref, "it has been edited")]);
  }
  run.verified.set(change.key, now);
}

async function dryRunAgain(
  { prepared: { policy }, session }: Run,
  change: PlannedWrite,
): Promise<PlannedObject> {
  const { live, resource } = change;
  const outdated = live && live.apiVersion !== resource.apiVersion;
  const observed = outdated ? await reread(session.client, policy, change) : unplanned(change);
  // A version that is about to be served answers like an object that is gone.
  if (live && !observed.live)
    throw new ApiError({ status: 404, body: `not found in ${resource.apiVersion}` });
  return dryRunObject(session.client, policy, observed);
}
