import type { ApiError } from "../../cluster/api-error.js";
import { addressOf, type Client } from "../../cluster/client.js";
import { mapPool } from "../../core/collections.js";
import { type Problem, TrueupError } from "../../core/errors.js";
import { contentOf, describe, type KubeObject, type Resource } from "../../core/objects/object.js";
import { rewriteAt } from "../../core/objects/pattern.js";
import { isPrune, type PlannedChange, type PlannedWrite } from "../../core/plan/change.js";
import { generatedIn } from "../../core/rules/carry-over.js";
import { whyLingering } from "../../core/rules/readiness.js";
import { exceedsQuota, isPolicyDenial } from "../../core/rules/refusals.js";
import { problemWith } from "../problems.js";
import { prune, pruneIfUnchanged } from "./prune.js";
import type { Run } from "./run.js";
import { retryWhile } from "./settling.js";
import { untilGone } from "./waits.js";

/** How long the cluster gets to free what a deleted object held, a quota's count above all. */
const PUT_BACK_MS = 10_000;

export async function deleteAhead(
  run: Run,
  change: PlannedChange,
  neededBy: readonly string[],
): Promise<void> {
  const { key, ref, resource, live, masked } = change;
  if (!live) return;
  run.deletedFirst.set(key, { change, neededBy });
  if (isPrune(change)) return prune(run, change);
  const terminating = await pruneIfUnchanged(run, {
    action: "delete",
    key,
    ref,
    resource,
    live,
    masked,
    reason: "",
  });
  run.begin(change);
  if (terminating) await untilGone(run, [terminating]);
}

/** Creates an object as it was. A create makes its sender the manager of every field, so the managers are set again. */
async function createAgain(client: Client, resource: Resource, old: KubeObject): Promise<KubeObject> {
  const address = addressOf(resource, old);
  const body = contentOf(
    rewriteAt(old, generatedIn(old), () => undefined),
    resource,
  );
  const created = await client.create(address, body);
  const { managedFields } = old.metadata;
  return managedFields?.length
    ? client.mergePatch(address, { metadata: { uid: created.metadata.uid, managedFields } })
    : created;
}

/** Brings back a webhook that was out of the way, with what others had put into it, such as its CA bundle. */
export async function bringBack(run: Run, change: PlannedWrite): Promise<void> {
  const object = await run.send(change, (client) => createAgain(client, change.resource, change.after));
  run.finish(change, { object, settled: false });
}

/** After a failure, puts back what was deleted for a change that was not made. Returns what became of each. */
export async function putBack(run: Run): Promise<Problem[]> {
  const isDone = (key: string): boolean => run.results.get(key)?.state === "done";
  const due = [...run.deletedFirst.values()].filter(
    ({ change: { key, first }, neededBy }) =>
      first?.interrupts && run.results.has(key) && !(first.returnsAfter ? [key] : neededBy).every(isDone),
  );
  run.deletedFirst.clear();
  const problems = await mapPool(due, run.session.width, async ({ change }): Promise<Problem[]> => {
    const { key, ref, resource, live } = change;
    if (!live) return [];
    // It goes on after an interrupt, and without the lock: a create overwrites nothing.
    const client = run.recordClient;
    try {
      const now = await client.get(addressOf(resource, live));
      if (now && !now.metadata.deletionTimestamp) return [];
      if (now) throw new TrueupError("not-ready", `it is still being deleted: ${whyLingering(now)}`);
      const patience = (refusal: ApiError): number =>
        exceedsQuota(refusal) || isPolicyDenial(refusal) ? PUT_BACK_MS : 0;
      await retryWhile(patience, () => createAgain(client, resource, live));
      // The record goes on listing a member whose delete is not done.
      run.results.set(key, { state: "failed", putBack: true });
      return [{ message: `${describe(ref)} was deleted first, and has been put back.` }];
    } catch (error) {
      if (!(error instanceof TrueupError)) throw error;
      const { message } = problemWith(error, change);
      return [
        {
          message: `${message}. It was deleted first and could not be put back. To get it back, run the earlier files again.`,
        },
      ];
    }
  });
  return problems.flat();
}
