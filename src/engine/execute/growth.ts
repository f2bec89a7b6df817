// The steps of a StatefulSet's growth. A run that is killed between any two is finished by the next.

import { retryOnConflict, unless } from "../../cluster/api-error.js";
import { addressOf, type Client } from "../../cluster/client.js";
import { TrueupError } from "../../core/errors.js";
import { dig, equal } from "../../core/objects/json.js";
import { type KubeObject, withMetadata } from "../../core/objects/object.js";
import { staleProblem } from "../../core/plan/approve.js";
import type { PlannedWrite } from "../../core/plan/change.js";
import { RECREATE_MANAGER } from "../../core/plan/growth.js";
import { fieldsOf } from "../../core/record/fingerprint.js";
import { CLAIM_SIZE, isLarger } from "../../core/rules/claim-templates.js";
import { copyAddress, writeCopy } from "../../inventory/statefulset-copy.js";
import { checkCreatable } from "../dry-run/recreate.js";
import { createOnce, mergeManagedFields, restoreManagers } from "./managed-fields.js";
import type { Run } from "./run.js";
import { retryWhileSettling } from "./settling.js";
import { untilGone, untilPodsAdopted } from "./waits.js";

/** Asks for the new size, unless somebody has asked for as much meanwhile. */
export async function growClaim(run: Run, change: PlannedWrite): Promise<void> {
  const { key, resource, live, write, after } = change;
  const address = addressOf(resource, after);
  const grow = async (before: KubeObject | undefined): Promise<void> => {
    if (!before || !isLarger(dig(after, ...CLAIM_SIZE), dig(before, ...CLAIM_SIZE))) return;
    run.sent.set(key, { before, written: after, answered: false });
    const patch = withMetadata(write.body, { resourceVersion: before.metadata.resourceVersion });
    const written = await run.send(change, (client) => client.mergePatch(address, patch));
    run.sent.set(key, { before, written, answered: true });
  };
  await retryWhileSettling(
    run,
    () => retryOnConflict(live, grow, () => run.writer.get(address)),
    change.verification.by === "later",
  );
  run.finish(change);
}

export async function growStatefulSet(run: Run, change: PlannedWrite): Promise<void> {
  const { aroundPods: old = change.after } = change;
  await recreateAroundPods(run, change, old, async (object) => {
    await mergeManagedFields(run, { ...change, live: old }, object);
  });
}

/** Replaces a StatefulSet without touching its pods and claims. Its fields get the managers that they have in `old`. */
export async function recreateAroundPods(
  run: Run,
  change: PlannedWrite,
  old: KubeObject,
  finishManagers: (object: KubeObject) => Promise<void> = async () => {},
): Promise<void> {
  const { key, resource, live, terminating, write, after } = change;
  if (live) await untilPodsAdopted(run, { resource, object: live });
  // Whatever the run has written so far must not be found to forbid the new one when the old one is gone.
  await retryWhileSettling(run, () => checkCreatable(run.session.client, change, write.body, live), true);
  const copy = await run.send(change, (client) => writeCopy(client, old));
  run.begin(change);
  run.sent.set(key, { before: old, written: after, answered: false });
  const orphaning = live ? await orphanPods(run, change, live) : terminating;
  if (orphaning) await untilGone(run, [{ resource, object: orphaning }]);

  const written = await createOnce(run, change, write.body, RECREATE_MANAGER);
  run.sent.set(key, { before: old, written, answered: true });
  const managed = await restoreManagers(run, change, { before: old, written }, written, [RECREATE_MANAGER]);
  if (managed) await finishManagers(managed);
  const removal = (client: Client) =>
    client.delete(copyAddress(change.ref), { uid: copy.metadata.uid ?? "" });
  await unless([404, 409], run.send(change, removal));
  run.finish(change, { object: managed ?? written });
}

/** The new StatefulSet is made from the version that was judged, so any other, such as one that was scaled, is stale. */
function orphanPods(run: Run, change: PlannedWrite, live: KubeObject): Promise<KubeObject | undefined> {
  const { resource, ref } = change;
  const address = addressOf(resource, live);
  return retryOnConflict<KubeObject | undefined, KubeObject | undefined>(
    live,
    async (now) => {
      if (!now || now.metadata.deletionTimestamp) return now;
      const { uid = "", resourceVersion } = now.metadata;
      return run.send(change, (client) =>
        client.delete(address, { uid, resourceVersion, propagation: "Orphan" }),
      );
    },
    async () => {
      const now = await run.writer.get(address);
      const isSame = now?.metadata.uid === live.metadata.uid;
      if (
        !now ||
        (isSame &&
          (now.metadata.deletionTimestamp || equal(fieldsOf(now, resource), fieldsOf(live, resource))))
      )
        return now;
      throw new TrueupError("stale", [staleProblem(ref, "it has been edited")]);
    },
  );
}
