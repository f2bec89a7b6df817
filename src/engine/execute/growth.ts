// The steps of a StatefulSet's growth. A run that is killed between any two is finished by the next.

import { setTimeout as sleep } from "node:timers/promises";
import { retryOnConflict, unless } from "../../cluster/api-error.js";
import { addressOf, type Client } from "../../cluster/client.js";
import { TrueupError } from "../../core/errors.js";
import { dig, equal } from "../../core/objects/json.js";
import { type KubeObject, withMetadata } from "../../core/objects/object.js";
import { staleProblem } from "../../core/plan/approve.js";
import type { PlannedWrite } from "../../core/plan/change.js";
import { fieldsOf } from "../../core/record/fingerprint.js";
import { CLAIM_SIZE, isHalfRecreated, isLarger, RECREATE_MANAGER } from "../../core/rules/claim-templates.js";
import { deletesItsClaims, RETAIN_CLAIMS, retainingClaims } from "../../core/rules/storage.js";
import { copyAddress, writeCopy } from "../../inventory/statefulset-copy.js";
import { checkCreatable } from "../dry-run/recreate.js";
import { createOnce, mergeManagedFields, restoreManagers } from "./managed-fields.js";
import type { Run } from "./run.js";
import { retryWhileSettling } from "./settling.js";
import { untilGone, untilPodsAdopted } from "./waits.js";

/** The garbage collector learns of an adoption through a watch, and nothing shows when it has. */
const COLLECTOR_MS = 1000;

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
  // Until then, a delete of the StatefulSet would leave its pods behind.
  const set = run.lastSeen(change.key);
  if (set) await untilPodsAdopted(run, set);
}

/** Replaces a StatefulSet without touching its pods and claims. Its fields get the managers that they have in `old`. */
export async function recreateAroundPods(
  run: Run,
  change: PlannedWrite,
  old: KubeObject,
  finishManagers: (object: KubeObject) => Promise<void> = async () => {},
): Promise<void> {
  const { key, resource, live, terminating, write, after } = change;
  if (live) {
    await untilPodsAdopted(run, { resource, object: live });
    await sleep(COLLECTOR_MS);
  }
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

async function orphanPods(run: Run, change: PlannedWrite, live: KubeObject): Promise<KubeObject | undefined> {
  const set = deletesItsClaims(live) ? await retainClaims(run, change, live) : live;
  return whileUnedited(run, change, set, (client, now) => {
    const { uid = "", resourceVersion } = now.metadata;
    return client.delete(addressOf(change.resource, now), { uid, resourceVersion, propagation: "Orphan" });
  });
}

/** The controller takes a claim whenever its pod turns available, so no wait rules out that it does during the delete. */
async function retainClaims(
  run: Run,
  change: PlannedWrite,
  live: KubeObject,
): Promise<KubeObject | undefined> {
  const { resource } = change;
  const object = await whileUnedited(run, change, live, (client, now) =>
    client.with({ manager: RECREATE_MANAGER }).mergePatch(addressOf(resource, now), {
      metadata: { resourceVersion: now.metadata.resourceVersion },
      ...RETAIN_CLAIMS,
    }),
  );
  if (object) await untilPodsAdopted(run, { resource, object });
  return object;
}

/** The new StatefulSet is made from the version that was judged, so any other, such as one that was scaled, is stale. */
function whileUnedited(
  run: Run,
  change: PlannedWrite,
  set: KubeObject | undefined,
  request: (client: Client, now: KubeObject) => Promise<KubeObject | undefined>,
): Promise<KubeObject | undefined> {
  const { resource, ref } = change;
  // Our own patch, whose answer was lost, is no edit.
  const isUnedited = (now: KubeObject, last: KubeObject): boolean =>
    (isHalfRecreated(now) ? [last, retainingClaims(last)] : [last]).some((each) =>
      equal(fieldsOf(now, resource), fieldsOf(each, resource)),
    );
  return retryOnConflict(
    set,
    async (now) =>
      !now || now.metadata.deletionTimestamp ? now : run.send(change, (client) => request(client, now)),
    async (last) => {
      const now = await run.writer.get({ resource, ...ref });
      const isSame = last && now?.metadata.uid === last.metadata.uid;
      if (!now || (isSame && (now.metadata.deletionTimestamp || isUnedited(now, last)))) return now;
      throw new TrueupError("stale", [staleProblem(ref, "it has been edited")]);
    },
  );
}
