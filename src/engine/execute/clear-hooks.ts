// The end of a stack's delete: the objects that its delete hooks have made go too.

import { unless } from "../../cluster/api-error.js";
import { addressOf } from "../../cluster/client.js";
import { discover } from "../../cluster/discovery.js";
import { cascade } from "../../core/guards/cascade.js";
import { dataLoss } from "../../core/guards/data-loss.js";
import type { PlannedHook } from "../../core/hooks/planned.js";
import { MEMBER, PART_OF } from "../../core/objects/marks.js";
import { describe, type KubeObject, refOf } from "../../core/objects/object.js";
import type { PlannedPrune, PlannedWrite } from "../../core/plan/change.js";
import { runsToCompletion } from "../../core/rules/hooks.js";
import { isContainer } from "../../core/rules/kinds.js";
import { mayOwnClaims } from "../../core/rules/storage.js";
import { findImpact } from "../impact/impact.js";
import { deleteHooks } from "./hooks.js";
import type { Run } from "./run.js";

/** A hook may fill a new claim or Namespace with a last backup. No plan has judged that, so no `--allow` covers it. */
export async function clearHooks(run: Run, hooks: readonly PlannedHook[]): Promise<void> {
  for (const hook of hooks) {
    const { id, change } = hook;
    const made = run.hookObjects.get(id);
    const isNew = made?.metadata.uid !== change.live?.metadata.uid;
    // A Namespace or CRD from before the run is one of the plan's prunes, or was never ours.
    if (!made || (isContainer(made) && !isNew)) continue;
    const reason = isNew ? await whyProtected(run, change, made) : undefined;
    if (!reason) await deleteHooks(run, { op: "delete-hooks", hooks: [hook] });
    else if (await untrack(run, change, made))
      run.session.warn({ message: `the hook ${describe(change.ref)} stays: ${reason}` });
  }
}

async function whyProtected(run: Run, change: PlannedWrite, live: KubeObject): Promise<string | undefined> {
  if (runsToCompletion(live) || !mayOwnClaims(live)) return undefined;
  const { guardContext, policy } = run.prepared;
  const { client } = run.session;
  const discovery = isContainer(live) ? await discover(client) : run.prepared.discovery;
  const { impact, kept } = await findImpact([live], {
    client,
    discovery,
    stack: policy.stack,
    deleted: [live],
  });
  const [survivor] = kept.get(live.metadata.uid ?? "") ?? [];
  if (survivor) return `${describe(refOf(survivor))} would go with it`;
  const removal: PlannedPrune = { ...change, action: "delete", live, reason: "" };
  const context = { ...guardContext, impact };
  return dataLoss.check(removal, context) || cascade.check(removal, context) || undefined;
}

/** Resolves to whether the object is still there. */
async function untrack(run: Run, { resource }: PlannedWrite, made: KubeObject): Promise<boolean> {
  const metadata = { uid: made.metadata.uid, labels: { [PART_OF]: null }, annotations: { [MEMBER]: null } };
  return (
    (await unless([404, 409, 422], run.writer.mergePatch(addressOf(resource, made), { metadata }))) !==
    undefined
  );
}
