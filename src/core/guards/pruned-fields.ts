import { unique } from "../collections.js";
import { describe, type KubeObject, refOf } from "../objects/object.js";
import { deletedBy, type PlannedChange } from "../plan/change.js";
import { convertsByWebhook, prunedFrom, type SchemaChange } from "../rules/crd-schemas.js";

/** What an update of a CRD would prune from its stored objects. */
export interface PrunedFields {
  /** Each entry names a field and its object. */
  readonly lost: readonly string[];
  /** Some of the objects could not be listed. */
  readonly unlisted: boolean;
}

interface StoredObjects {
  readonly change: SchemaChange;
  /** Absent if they could not be listed. */
  readonly objects: readonly KubeObject[] | undefined;
}

/** A field that the plan itself removes, or deletes with its object, is in the plan for all to see. */
export function prunedFields(
  crd: KubeObject,
  stored: readonly StoredObjects[],
  changes: readonly PlannedChange[],
): PrunedFields {
  const byUid = new Map(changes.map((planned) => [planned.live?.metadata.uid, planned]));
  const lostBy = (object: KubeObject, change: SchemaChange): string[] => {
    const planned = byUid.get(object.metadata.uid);
    if (object.metadata.deletionTimestamp || (planned && deletedBy(planned))) return [];
    const lost = prunedFrom(object, change);
    if (planned?.action !== "update") return lost;
    if (planned.after.apiVersion !== object.apiVersion && convertsByWebhook(crd)) return lost;
    const remaining = new Set(prunedFrom(planned.after, change));
    return lost.filter((path) => remaining.has(path));
  };
  const lost = stored.flatMap(({ change, objects = [] }) =>
    objects.flatMap((object) =>
      lostBy(object, change).map((path) => `${path} of ${describe(refOf(object))}`),
    ),
  );
  return { lost: unique(lost), unlisted: stored.some(({ objects }) => !objects) };
}
