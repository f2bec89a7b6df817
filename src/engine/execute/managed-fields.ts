import { ApiError, attempt, hasStatus, retryOnConflict } from "../../cluster/api-error.js";
import { addressOf } from "../../cluster/client.js";
import { givenBack, mergedManagedFields, ownershipOf, takenKeys } from "../../core/fields/managers.js";
import { equal } from "../../core/objects/json.js";
import { entriesOf } from "../../core/objects/managed-fields.js";
import { markedStack } from "../../core/objects/marks.js";
import { type KubeObject, withMetadata } from "../../core/objects/object.js";
import type { PlannedWrite } from "../../core/plan/change.js";
import { fieldsOf } from "../../core/record/fingerprint.js";
import type { Result } from "../../core/record/next-record.js";
import { revertedManagedFields, type Written } from "../../core/undo/revert.js";
import type { Run } from "./run.js";

/**
 * After a PUT our fields are listed in an Update entry, and a predecessor's in theirs. This makes
 * them one Apply entry, so that a later server-side apply can remove them. The object is right
 * without it, and the next write would do it, so a refusal here does not fail the run.
 */
export async function mergeManagedFields(
  run: Run,
  change: PlannedWrite,
  replaced: KubeObject,
): Promise<Omit<Result, "state">> {
  const { policy } = run.prepared;
  // The manifest may state only a part of a member, and merging would leave the stack's other fields without an owner.
  if (policy.sparesStackFields && markedStack(replaced)) return { object: replaced, settled: false };

  const address = addressOf(change.resource, replaced);
  const ownership = ownershipOf(change, change.live ?? replaced, policy);
  const applied = withMetadata(change.write.applied, { uid: replaced.metadata.uid });
  const taken = change.live && takenKeys(change.live, applied);
  const dryRunClient = run.writer.with({ writable: false });

  const merge = async (): Promise<KubeObject> => {
    // Only the server can tell which field set the manifest stands for.
    const answer = await dryRunClient.apply(address, applied, true);
    const merged = mergedManagedFields(answer, ownership, taken);
    const managedFields = givenBack(merged, change.write.leftToOthers ?? [], policy);
    const { resourceVersion } = answer.metadata;
    return run.writer.mergePatch(address, { metadata: { resourceVersion, managedFields } });
  };
  try {
    // Each attempt reads the object by itself.
    const object = await retryOnConflict(undefined, merge, async () => undefined);
    return { object, settled: equal(fieldsOf(replaced, change.resource), fieldsOf(object, change.resource)) };
  } catch (error) {
    if (hasStatus(error, 400, 403, 404, 409, 422, 500)) return { object: replaced, settled: false };
    throw error;
  }
}

// Creates an object that existed before, and gives its fields their old managers.

/**
 * Creates an object under a manager's name. A name that is taken is our own request, whose answer was lost, or stale.
 */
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
