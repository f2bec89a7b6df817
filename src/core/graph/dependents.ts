import { groupBy, unique, uniqueBy } from "../collections.js";
import { markedStack } from "../objects/marks.js";
import { type KubeObject, keyOf, refOf } from "../objects/object.js";
import { impliedOwner, isNamespaceDefault } from "../rules/kinds.js";
import { keepMarker } from "../rules/markers.js";
import { Graph } from "./graph.js";

/** By UID, what became of the owners of some objects, and of their owners. One that is absent could not be read. */
export type Owners = ReadonlyMap<string, KubeObject | "gone">;

export function ownerGraph(deleted: readonly KubeObject[], owners: Owners): Graph<KubeObject> {
  const byUid = new Map([...owners, ...deleted.map((each) => [each.metadata.uid, each] as const)]);
  return new Graph([...byUid.values()].filter((each) => each !== "gone"));
}

/** Whether anyone has asked for the object to stay: with a keep marker, or by keeping it in a stack. */
export function isProtected(object: KubeObject): boolean {
  return keepMarker(object) !== undefined || markedStack(object) !== undefined;
}

/** Returns which of the `objects` go with a deleted one. An owner that could not be read may be one that goes. */
export function dependentsAmong(
  objects: readonly KubeObject[],
  deleted: readonly KubeObject[],
  owners: Owners,
): (target: KubeObject) => KubeObject[] {
  const going = new Set(deleted.map(({ metadata }) => metadata.uid));
  const causesOf = ownerGraph(deleted, owners).deletedWith(new Set(deleted), () => true);
  return byCause(
    objects.filter(({ metadata }) => !metadata.deletionTimestamp && !going.has(metadata.uid)),
    (object) => causesOf(object) ?? [],
  );
}

export function byCause(
  objects: readonly KubeObject[],
  causesOf: (object: KubeObject) => readonly KubeObject[],
): (cause: KubeObject) => KubeObject[] {
  const distinct = uniqueBy(objects, ({ metadata }) => metadata.uid);
  const pairs = distinct.flatMap((object) => unique(causesOf(object)).map((cause) => ({ cause, object })));
  const groups = groupBy(pairs, ({ cause }) => cause.metadata.uid);
  return ({ metadata }) => (groups.get(metadata.uid) ?? []).map(({ object }) => object);
}

/**
 * The objects in a Namespace or of a CRD that someone would miss: not those that we delete, not
 * what they own, and not what a namespace makes for itself.
 */
export function foreignObjectsAmong(
  contents: readonly KubeObject[],
  deleted: readonly KubeObject[],
  owners: Owners,
  openShift: boolean,
): KubeObject[] {
  const going = new Set(deleted.map(({ metadata }) => metadata.uid));
  const names = new Set([...contents, ...deleted].map((each) => keyOf(refOf(each))));
  const collected = ownerGraph(deleted, owners).deletedWith(
    new Set(deleted),
    ({ uid }) => owners.has(uid),
    [],
  );
  return contents.filter((object) => {
    if (going.has(object.metadata.uid) || object.metadata.deletionTimestamp) return false;
    const implied = impliedOwner(object, openShift);
    const followsOwner = implied && names.has(keyOf(implied));
    return (
      markedStack(object) !== undefined ||
      !(isNamespaceDefault(object, openShift) || followsOwner || collected(object))
    );
  });
}
