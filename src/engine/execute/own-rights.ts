import { attempt, unless } from "../../cluster/api-error.js";
import { addressOf } from "../../cluster/client.js";
import { mapPool } from "../../core/collections.js";
import type { PlannedChange, PlannedPrune } from "../../core/plan/change.js";
import { prunedNow } from "../../core/plan/select-prunes.js";
import type { Run } from "./run.js";

export async function copyBinding(run: Run, { key, ref, resource, live }: PlannedPrune): Promise<void> {
  run.copies.set(key, ref);
  // A run that was killed may have left the copy.
  await unless([409], run.writer.create(addressOf(resource, live), live));
}

/**
 * Deletes the objects that the run's own rights rest on. After one delete no other would be allowed, so the
 * last object is made the owner of the others, and the garbage collector does the rest.
 */
export async function pruneTogether(
  run: Run,
  given: readonly PlannedPrune[],
  copies: ReadonlySet<string>,
): Promise<void> {
  const isCopy = ({ key }: PlannedPrune): boolean => copies.has(key);
  const current = await mapPool(given, run.session.width, async (change): Promise<PlannedPrune[]> => {
    const live = await run.writer.get(addressOf(change.resource, change.live));
    if (!live || (!isCopy(change) && live.metadata.uid !== change.live.metadata.uid)) return [];
    if (!isCopy(change)) run.checkApproved(change, prunedNow(change, live, run.prepared));
    return [{ ...change, live }];
  });
  const dependents = current.flat();
  const owner = dependents.pop();
  const remove = ({ resource, live }: PlannedPrune) =>
    run.writer.delete(addressOf(resource, live), { uid: live.metadata.uid ?? "" });
  if (owner) {
    const { apiVersion, kind, metadata } = owner.live;
    const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }];
    await run.each(dependents, async ({ resource, live }) => {
      const { uid, resourceVersion } = live.metadata;
      await run.writer.mergePatch(addressOf(resource, live), {
        metadata: { uid, resourceVersion, ownerReferences },
      });
    });
    await run.each([owner], async () => void (await unless([404], remove(owner))));
    // Where other rights remain, the run need not leave it to the garbage collector.
    for (const dependent of dependents) await attempt(remove(dependent));
  }
  for (const change of given) {
    run.copies.delete(change.key);
    if (!isCopy(change) || run.planned.has(change.key)) run.finish(change);
  }
}

export async function announce(run: Run, changes: readonly PlannedChange[]): Promise<void> {
  for (const { key } of changes) run.results.set(key, { state: "failed", announced: true });
}
