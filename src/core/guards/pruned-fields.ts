import { unique } from "../collections.js";
import { describe, type KubeObject, refOf } from "../objects/object.js";
import { deletedBy, type PlannedChange } from "../plan/change.js";
import { convertsByWebhook, prunedFrom, type SchemaChange } from "../rules/crd-schemas.js";

/** What an update of a CRD would prune from its stored objects. */
export interface PrunedFields {
  /** Each entry names a field and its object. */
  readonly held: readonly string[];
  /** Some of the objects could not be listed. */
  readonly unlisted: boolean;
}

export interface StoredObjects {
  readonly change: SchemaChange;
  /** Absent if they could not be listed. */
  readonly objects: readonly KubeObject[] | undefined;
}

/** A field that the plan itself removes, or deletes with its object, is in the plan for all to see. */
export function prunedFields(
  crd: KubeObject,
  stored: readonly StoredObjects[],
  steps: readonly PlannedChange[],
): PrunedFields {
  const byUid = new Map(steps.map((step) => [step.live?.metadata.uid, step]));
  const lostBy = (object: KubeObject, change: SchemaChange): string[] => {
    const step = byUid.get(object.metadata.uid);
    if (object.metadata.deletionTimestamp || (step && deletedBy(step))) return [];
    const held = prunedFrom(object, change);
    if (step?.action !== "update") return held;
    if (step.after.apiVersion !== object.apiVersion && convertsByWebhook(crd)) return held;
    const remaining = new Set(prunedFrom(step.after, change));
    return held.filter((path) => remaining.has(path));
  };
  const held = stored.flatMap(({ change, objects = [] }) =>
    objects.flatMap((object) =>
      lostBy(object, change).map((path) => `${path} of ${describe(refOf(object))}`),
    ),
  );
  return { held: unique(held), unlisted: stored.some(({ objects }) => !objects) };
}
