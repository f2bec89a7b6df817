import { unless } from "../../cluster/api-error.js";
import { applyConfiguration } from "../../core/fields/propose.js";
import { isWrite, type PlannedWrite } from "../../core/plan/change.js";
import { dryRunObject, reread } from "../dry-run/object.js";
import { send } from "../send.js";
import type { Run } from "./run.js";
import { untilGone } from "./waits.js";
import { write } from "./write.js";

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
