import { markedStack } from "../objects/marks.js";
import { type KubeObject, keyOf, type OwnerReference, refOf } from "../objects/object.js";
import { impliedOwner, isNamespaceDefault } from "../rules/namespaces.js";

/** By UID, what became of the owners of some objects, and of their owners. One that is absent could not be read. */
export type Owners = ReadonlyMap<string, KubeObject | "gone">;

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
  const verdicts = new Map<KubeObject, boolean>();

  const goes = ({ uid }: OwnerReference): boolean => {
    const owner = owners.get(uid);
    return going.has(uid) || owner === "gone" || (owner !== undefined && isGarbage(owner));
  };
  const isGarbage = (object: KubeObject): boolean => {
    const { ownerReferences = [] } = object.metadata;
    if (!verdicts.has(object)) {
      // Objects that own each other are nobody's dependents.
      verdicts.set(object, false);
      verdicts.set(object, ownerReferences.length > 0 && ownerReferences.every(goes));
    }
    return verdicts.get(object) === true;
  };
  const isByproduct = (object: KubeObject): boolean => {
    const implied = impliedOwner(object, openShift);
    const followsOwner = implied !== undefined && names.has(keyOf(implied));
    return isNamespaceDefault(object, openShift) || followsOwner || isGarbage(object);
  };
  return contents.filter((object) => {
    const { uid, deletionTimestamp } = object.metadata;
    return (
      !going.has(uid) && !deletionTimestamp && (markedStack(object) !== undefined || !isByproduct(object))
    );
  });
}
