import { type KubeObject, kindOf, refOf } from "../objects/object.js";
import { definedKind, definesKind, isNamespace } from "../rules/kinds.js";

/** The names by which objects that would go with this one refer to it. */
export function handlesOf(object: KubeObject): string[] {
  const container = isNamespace(refOf(object))
    ? [`namespace:${object.metadata.name}`]
    : definesKind(object)
      ? [`kind:${definedKind(object)}`]
      : [];
  return [`uid:${object.metadata.uid}`, ...container];
}

export function holdersOf(object: KubeObject): string[] {
  const { name, namespace = "", ownerReferences } = object.metadata;
  return [
    // A Project and the Namespace of its name go together.
    `namespace:${isNamespace(refOf(object)) ? name : namespace}`,
    `kind:${kindOf(object)}`,
    ...(ownerReferences ?? []).map(({ uid }) => `uid:${uid}`),
  ];
}
