import { ApiError } from "../../cluster/api-error.js";
import type { Client } from "../../cluster/client.js";
import { discoverVersion } from "../../cluster/discovery.js";
import { TrueupError } from "../../core/errors.js";
import type { Resource } from "../../core/objects/object.js";
import { isAlteredByEdit, staleProblem } from "../../core/plan/approve.js";
import { isWrite, type PlannedObject, type PlannedWrite, unplanned } from "../../core/plan/change.js";
import { servedAs } from "../../core/stages/unserved.js";
import { dryRunObject, reread } from "../dry-run/object.js";
import type { Run } from "./run.js";
import { whenAdmitted } from "./settling.js";

/**
 * The dry-run that could not be had when the plan was made. It may settle defaults. It may not turn the
 * change into a graver one, or into one that overwrites what the plan did not show.
 */
export async function verify(run: Run, planned: PlannedWrite): Promise<void> {
  // Of a recreate whose delete went first, only the create is left.
  const change: PlannedWrite = planned.first
    ? { ...planned, action: "create", live: undefined, adopting: false, fields: [] }
    : planned;
  const now = await whenAdmitted(run, change, () => dryRunAgain(run, change));
  if (isWrite(now)) {
    // A member that could not be read is bound to the object that is found now, if that is the stack's.
    const isMember = change.unread && change.action === "update" && !now.adopting;
    run.checkApproved(isMember ? { ...change, live: now.live } : change, now);
    if (isAlteredByEdit(change, now, run.prepared.policy))
      throw new TrueupError("stale", [staleProblem(change.ref, "it has been edited")]);
  }
  run.verified.set(change.key, now);
}

async function dryRunAgain(
  { prepared: { policy }, session }: Run,
  change: PlannedWrite,
): Promise<PlannedObject> {
  const { live, resource, unserved, unread } = change;
  if (unserved || unread) {
    const served = unserved
      ? servedAs(change, await findKind(session.client, resource), unserved.namespace)
      : change;
    return dryRunObject(session.client, policy, await reread(session.client, policy, served));
  }
  const outdated = live && live.apiVersion !== resource.apiVersion;
  const observed = outdated ? await reread(session.client, policy, change) : unplanned(change);
  // A version that is about to be served answers like an object that is gone.
  if (live && !observed.live)
    throw new ApiError({ status: 404, body: `not found in ${resource.apiVersion}` });
  return dryRunObject(session.client, policy, observed);
}

async function findKind(client: Client, { apiVersion, kind }: Resource): Promise<Resource> {
  const resources = await discoverVersion(client, apiVersion);
  if (resources instanceof ApiError && resources.status !== 404) throw resources;
  const found = resources instanceof ApiError ? undefined : resources.find((each) => each.kind === kind);
  if (found) return found;
  throw new ApiError({
    status: 404,
    body: JSON.stringify({ message: `the cluster has no kind ${kind} in ${apiVersion}` }),
  });
}
