import { groupBy } from "../collections.js";
import { markedStack, type Stack, stackText } from "../objects/marks.js";
import type { KubeObject, OwnerReference } from "../objects/object.js";
import { keepMarker } from "../rules/markers.js";
import { handlesOf, holdersOf } from "./deleted-with.js";
import type { Owners } from "./foreign-objects.js";

export interface Dependents {
  /** Those with a keep marker, and this stack's own members. */
  readonly kept: readonly KubeObject[];
  /** The members of other stacks. */
  readonly foreign: readonly KubeObject[];
}

/** Whether anyone has asked for the object to stay: with a keep marker, or by keeping it in a stack. */
export function isProtected(object: KubeObject): boolean {
  return keepMarker(object) !== undefined || markedStack(object) !== undefined;
}

/**
 * Returns which of the `protectedObjects` would be deleted with a doomed object. The garbage collector
 * deletes a dependent once all of its owners are gone. An owner that could not be read may be one that goes.
 */
export function dependentsAmong(
  protectedObjects: readonly KubeObject[],
  deleted: readonly KubeObject[],
  owners: Owners,
  stack: Stack | undefined,
): (target: KubeObject) => Dependents {
  const handles = new Set(deleted.flatMap(handlesOf));
  const verdicts = new Map<KubeObject, readonly string[]>();

  /** The handles of the doomed objects that take the owner along; nothing if the owner stays. */
  const causesOfOwner = ({ uid }: OwnerReference): readonly string[] | undefined => {
    const owner = owners.get(uid);
    if (typeof owner !== "object") return [];
    const handle = `uid:${uid}`;
    const causes = [...(handles.has(handle) ? [handle] : []), ...causesOf(owner)];
    return causes.length > 0 ? causes : undefined;
  };
  const causesOf = (object: KubeObject): readonly string[] => {
    if (!verdicts.has(object)) {
      // Objects that own each other keep each other.
      verdicts.set(object, []);
      const { ownerReferences = [] } = object.metadata;
      const above = ownerReferences.map(causesOfOwner);
      const collected = above.includes(undefined) ? [] : above.flatMap((causes) => causes ?? []);
      const containers = holdersOf(object).filter((each) => !each.startsWith("uid:") && handles.has(each));
      verdicts.set(object, [...new Set([...collected, ...containers])]);
    }
    return verdicts.get(object) ?? [];
  };

  const threats = groupBy(
    protectedObjects
      .filter(({ metadata }) => !metadata.deletionTimestamp && !handles.has(`uid:${metadata.uid}`))
      .flatMap((object) => causesOf(object).map((handle) => ({ handle, object }))),
    ({ handle }) => handle,
  );
  const isKept = (object: KubeObject): boolean =>
    keepMarker(object) !== undefined || (stack !== undefined && markedStack(object) === stackText(stack));
  return (target) => {
    const threatened = handlesOf(target).flatMap((handle) => threats.get(handle) ?? []);
    const objects = [...new Map(threatened.map(({ object }) => [object.metadata.uid, object])).values()];
    return { kept: objects.filter(isKept), foreign: objects.filter((each) => !isKept(each)) };
  };
}
