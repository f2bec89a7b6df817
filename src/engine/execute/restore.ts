// The writes of an undo.

import { type ApiError, retryOnConflict, unless } from "../../cluster/api-error.js";
import { addressOf, type Client } from "../../cluster/client.js";
import { ACCOUNTS } from "../../cluster/resources.js";
import { mapPool } from "../../core/collections.js";
import { TrueupError } from "../../core/errors.js";
import { describe, type KubeObject } from "../../core/objects/object.js";
import type { PlannedWrite } from "../../core/plan/change.js";
import { accountToIssue, withAccount } from "../../core/undo/deleted-owners.js";
import { reverted } from "../../core/undo/revert.js";
import type { PlannedRestore } from "../../core/undo/select.js";
import { send } from "../send.js";
import { recreateAroundPods } from "./growth.js";
import { createOnce, restoreManagers } from "./managed-fields.js";
import type { Run } from "./run.js";
import { retryWhileSettling } from "./settling.js";
import { untilGone } from "./waits.js";

/**
 * Restores stage by stage. One object that cannot go back is no reason to leave the others. It may also need what one
 * of those still holds, such as a node port, so it is tried again for as long as that gets any further.
 */
export async function restoreAll(run: Run, stages: readonly (readonly PlannedRestore[])[]): Promise<void> {
  run.progress("writing");
  let failures = await attemptAll(run, stages);
  for (let before = Infinity; failures.size > 0 && failures.size < before; ) {
    before = failures.size;
    failures = await attemptAll(
      run,
      [...failures.keys()].map((change) => [change]),
    );
  }
  const errors = [...failures.values()];
  if (errors[0])
    throw new TrueupError(
      errors[0].code,
      errors.flatMap(({ problems }) => problems),
    );
}

async function attemptAll(
  run: Run,
  stages: readonly (readonly PlannedRestore[])[],
): Promise<Map<PlannedRestore, TrueupError>> {
  const failures = new Map<PlannedRestore, TrueupError>();
  for (const stage of stages) {
    await mapPool(stage, run.session.width, (change) =>
      run
        .each([change], () => restore(run, change))
        .catch((error) => {
          if (!(error instanceof TrueupError) || !["server", "stale", "not-ready"].includes(error.code))
            throw error;
          failures.set(change, error);
        }),
    );
  }
  return failures;
}

async function restore(run: Run, change: PlannedRestore): Promise<void> {
  if (change.aroundPods) return recreateAroundPods(run, change, change.aroundPods);
  const object = await retryWhileSettling(run, async () => {
    if (change.action === "update") return revert(run, change);
    if (change.live) await deleteAndWait(run, change, change.live);
    const issuer = accountToIssue(change.write.body);
    const account = issuer && (await unless([403], run.writer.get({ resource: ACCOUNTS, ...issuer })));
    const body = withAccount(change.write.body, account);
    return createOnce(run, change, body, run.prepared.policy.manager);
  });
  await restoreManagers(run, change, change, object);
  run.finish(change, { object });
}

function revert(run: Run, change: PlannedRestore): Promise<KubeObject> {
  const { resource, before, live, stays } = change;
  const reread = async (_: KubeObject, refusal: ApiError): Promise<KubeObject> => {
    if (refusal.unserved) throw refusal;
    const now = await run.writer.get(addressOf(resource, before));
    if (now && now.metadata.uid === before.metadata.uid) return now;
    throw new TrueupError("stale", `${describe(change.ref)} has been deleted meanwhile`);
  };
  const put = (now: KubeObject): Promise<KubeObject> => {
    const body = reverted(change, now, resource, stays).object;
    return run.send(change, (client) => send(client, resource, { method: "replace", body }, now));
  };
  return retryOnConflict(live ?? before, put, reread);
}

/** Deletes this very object, if it is still there, and waits until it is gone. */
async function deleteAndWait(run: Run, change: PlannedWrite, live: KubeObject): Promise<void> {
  const { resource } = change;
  const { propagation } = run.prepared.request.deletes ?? {};
  const { uid = "", deletionTimestamp } = live.metadata;
  const request = (client: Client) => client.delete(addressOf(resource, live), { uid, propagation });
  const terminating = deletionTimestamp ? live : await unless([404, 409], run.send(change, request));
  run.begin(change);
  if (terminating) await untilGone(run, [{ resource, object: terminating }]);
}
