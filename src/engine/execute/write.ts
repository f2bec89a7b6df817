import { addressOf } from "../../cluster/client.js";
import { retryOnConflict } from "../../cluster/conflict.js";
import type { KubeObject } from "../../core/objects/object.js";
import {
  BY_SERVER,
  backendPart,
  isWrite,
  type PlannedObject,
  type PlannedWrite,
} from "../../core/plan/change.js";
import { contentDigest } from "../../core/record/fingerprint.js";
import { dryRunObject, reread } from "../dry-run/object.js";
import { send } from "../send.js";
import { bringBack } from "./delete-first.js";
import { mergeManagedFields } from "./managed-fields.js";
import type { Run } from "./run.js";
import { retryWhileSettling } from "./settling.js";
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
