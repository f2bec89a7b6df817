import { type KubeObject, keyOf, type OwnerReference, refOf } from "../objects/object.js";
import { impliedOwnerKind, isFurniture } from "../rules/namespaces.js";

/**
 * The objects in a Namespace or of a CRD that someone would miss: not those that we delete, not
 * what they own, and not what a namespace makes for itself.
 */
export function strangersAmong(
  contents: readonly KubeObject[],
  doomed: readonly KubeObject[],
  /** Whether an owner that is not among the contents no longer exists. */
  isGone: (owner: OwnerReference) => boolean,
): KubeObject[] {
  const byUid = new Map(contents.map((each) => [each.metadata.uid, each]));
  const going = new Set(doomed.map(({ metadata }) => metadata.uid));
  const names = new Set([...contents, ...doomed].map((each) => keyOf(refOf(each))));
  const verdicts = new Map<KubeObject, boolean>();

  const isExpendable = (object: KubeObject): boolean => {
    const known = verdicts.get(object);
    if (known !== undefined) return known;
    // Objects that own each other are nobody's dependents.
    verdicts.set(object, false);
    const { uid, deletionTimestamp, ownerReferences = [] } = object.metadata;
    const implied = impliedOwnerKind(object);
    const follows = (owner: OwnerReference): boolean => {
      const listed = byUid.get(owner.uid);
      return going.has(owner.uid) || (listed ? !isFurniture(listed) && isExpendable(listed) : isGone(owner));
    };
    const verdict =
      going.has(uid) ||
      deletionTimestamp !== undefined ||
      isFurniture(object) ||
      (implied !== undefined && names.has(keyOf({ ...refOf(object), kind: implied }))) ||
      (ownerReferences.length > 0 && ownerReferences.every(follows));
    verdicts.set(object, verdict);
    return verdict;
  };
  return contents.filter((object) => !isExpendable(object));
}
