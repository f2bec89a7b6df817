import { ApiError, retryOnConflict, unless } from "../../cluster/api-error.js";
import { addressOf, type Client } from "../../cluster/client.js";
import { discoverVersion } from "../../cluster/discovery.js";
import { TrueupError } from "../../core/errors.js";
import { applyConfiguration } from "../../core/fields/propose.js";
import type { KubeObject, Resource } from "../../core/objects/object.js";
import { isAlteredByEdit, staleProblem } from "../../core/plan/approve.js";
import {
  BY_SERVER,
  backendPart,
  isWrite,
  type PlannedObject,
  type PlannedWrite,
  unplanned,
} from "../../core/plan/change.js";
import { contentDigest } from "../../core/record/fingerprint.js";
import { servedAs } from "../../core/stages/unserved.js";
import { dryRunObject, reread } from "../dry-run/object.js";
import { send } from "../send.js";
import { bringBack } from "./delete-first.js";
import { mergeManagedFields } from "./managed-fields.js";
import type { Run } from "./run.js";
import { retryWhileSettling, whenAdmitted } from "./settling.js";
import { untilGone } from "./waits.js";

/**
 * Makes one planned write, or finds that it has been made, or stops because it would now be another.
 * `final` says that nothing later in the run bears on the object.
 */
export async function write(run: Run, planned: PlannedWrite, final: boolean): Promise<void> {
  if (planned.first?.returnsAfter) return bringBack(run, planned);
  const { key, terminating } = planned;
  const { resource } = run.verified.get(key) ?? planned;
  if (terminating) await untilGone(run, [{ resource, object: terminating }]);
  // The last write that was sent. A recreate turns into a create half way.
  let sent: PlannedWrite | undefined;
  const object = await retryOnConflict(
    run.verified.get(key) ?? planned,
    async (change) => {
      if (!isWrite(change)) return change.live;
      sent = change;
      const before = change.live ?? (planned.live && run.sent.get(key)?.before);
      run.sent.set(key, { before, written: change.after, answered: false });
      if (change.action === "recreate" && change.live) sent = await deleteOld(run, change, change.live);
      const { write, live } = sent;
      const written = await retryWhileSettling(
        run,
        () => run.send(planned, (client) => send(client, resource, write, live)),
        backendPart(planned.deferral) !== undefined,
      );
      run.sent.set(key, { before, written, answered: true });
      return written;
    },
    async (_, refusal) => {
      if (!sent || (refusal.status === 404 && !sent.live)) throw refusal;
      return planAgain(run, sent);
    },
  );

  const replacement = sent?.write.method === "replace" && sent.live ? sent : undefined;
  run.finish(planned, { object, settled: final && !replacement });
  if (!replacement || !object) return;
  run.meanwhile(planned, async () => {
    const merged = await mergeManagedFields(run, replacement, object);
    run.results.set(key, { state: "done", object: merged.object, settled: final && merged.settled });
  });
}

/** Deletes the old object of a recreate, and returns the create that is left. */
async function deleteOld(run: Run, change: PlannedWrite, old: KubeObject): Promise<PlannedWrite> {
  const { uid = "", resourceVersion } = old.metadata;
  const options = { ...run.prepared.request.deletes, uid, resourceVersion };
  const terminating = await run.send(change, (client) =>
    client.delete(addressOf(change.resource, old), options),
  );
  return createAfter(run, change, terminating);
}

async function createAfter(
  run: Run,
  change: PlannedWrite,
  terminating: KubeObject | undefined,
): Promise<PlannedWrite> {
  run.begin(change);
  if (terminating) await untilGone(run, [{ resource: change.resource, object: terminating }]);
  return { ...change, action: "create", live: undefined, adopting: false, fields: [] };
}

/** The object has changed since it was read. Most often that is a status update, or our own write whose answer was lost. */
async function planAgain(run: Run, change: PlannedWrite): Promise<PlannedObject> {
  const { policy } = run.prepared;
  const { resource, live, action } = change;
  const client = run.writer.with({ writable: false });
  const now = await reread(client, policy, change);
  if (action === "recreate" && !now.live) return createAfter(run, change, now.terminating);
  if (
    action !== "recreate" &&
    live &&
    now.live &&
    contentDigest(live, resource) === contentDigest(now.live, resource)
  )
    return { ...change, live: now.live, sensitive: now.sensitive };
  const next = await dryRunObject(client, policy, now);
  // The server has judged the change by now, so it has no details left to fill in.
  if (isWrite(next)) run.checkApproved({ ...change, verification: BY_SERVER }, next);
  return next;
}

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

/** The record needs its namespace first. The namespace gets no marks yet, since no record lists it. */
export async function createRecordNamespace(run: Run, change: PlannedWrite): Promise<void> {
  const { resource, terminating } = change;
  const body = applyConfiguration(change, { ...run.prepared.policy, stack: undefined });
  if (terminating) await untilGone(run, [{ resource, object: terminating }]);
  await unless(
    [409],
    run.send(change, (client) => send(client, resource, { method: "apply", body }, undefined)),
  );
}

export async function markNamespace(run: Run, change: PlannedWrite): Promise<void> {
  const { policy } = run.prepared;
  const { client } = run.session;
  const now = await dryRunObject(client, policy, await reread(client, policy, change));
  if (!isWrite(now)) return run.finish(change);
  // What is left of the approved create is an update that changes no field.
  run.checkApproved({ ...change, action: now.action, live: now.live, fields: [] }, now);
  await write(run, now, true);
}
