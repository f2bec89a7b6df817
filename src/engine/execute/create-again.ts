// Creates an object that existed before, and gives its fields their old managers.

import { ApiError, attempt, retryOnConflict } from "../../cluster/api-error.js";
import { addressOf } from "../../cluster/client.js";
import { entriesOf } from "../../core/objects/managed-fields.js";
import type { KubeObject } from "../../core/objects/object.js";
import type { PlannedWrite } from "../../core/plan/change.js";
import { revertedManagedFields, type Written } from "../../core/undo/revert.js";
import type { Run } from "./run.js";

/** Creates an object under a manager's name. A name that is taken is our own request, whose answer was lost, or stale. */
export async function createOnce(
  run: Run,
  change: PlannedWrite,
  body: KubeObject,
  manager: string,
): Promise<KubeObject> {
  const address = addressOf(change.resource, body);
  const created = await attempt(run.send(change, (client) => client.with({ manager }).create(address, body)));
  if (!(created instanceof ApiError)) return created;
  // A Service's address is found to be taken before its name is.
  const found = [409, 422].includes(created.status) && (await run.writer.get(address));
  if (found && entriesOf(found).some((entry) => entry.manager === manager)) return found;
  throw created;
}

/** A write makes its sender the manager of what it changes, so a second one gives the fields back. */
export function restoreManagers(
  run: Run,
  change: PlannedWrite,
  versions: Written,
  object: KubeObject,
  ours = [run.prepared.policy.manager],
): Promise<KubeObject | undefined> {
  const address = addressOf(change.resource, object);
  return retryOnConflict<KubeObject | undefined, KubeObject | undefined>(
    object,
    async (now) => {
      if (!now || now.metadata.uid !== object.metadata.uid) return undefined;
      const managedFields = revertedManagedFields(versions, now, ours);
      const metadata = { resourceVersion: now.metadata.resourceVersion, managedFields };
      return run.send(change, (client) => client.mergePatch(address, { metadata }));
    },
    () => run.writer.get(address),
  );
}
