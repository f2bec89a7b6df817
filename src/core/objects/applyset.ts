// What an ApplySet's parent says, be it a stack's record or kubectl's own.
import { unique } from "../collections.js";
import { groupKind, type Ref } from "./object.js";

export const APPLYSET_ID = "applyset.kubernetes.io/id";
export const TOOLING = "applyset.kubernetes.io/tooling";
export const KINDS = "applyset.kubernetes.io/contains-group-kinds";
/** kubectl wrote this one up to 1.28. */
export const RESOURCES = "applyset.kubernetes.io/contains-group-resources";
export const NAMESPACES = "applyset.kubernetes.io/additional-namespaces";

/** Where an ApplySet's members are to be looked for. */
export interface Scope {
  readonly kinds: readonly string[];
  readonly namespaces: readonly string[];
}

export function scopeOf(members: readonly Ref[]): Scope {
  return { kinds: members.map(groupKind), namespaces: members.map(({ namespace }) => namespace) };
}

/** The annotations by which ApplySet tools find the members of a parent in `home`. */
export function parentAnnotations(scope: Scope, home: string, tooling: string): Record<string, string> {
  const joined = (items: readonly string[]): string => unique(items).sort().join(",");
  return {
    [TOOLING]: tooling,
    [KINDS]: joined(scope.kinds),
    [NAMESPACES]: joined(scope.namespaces.filter((each) => each && each !== home)),
  };
}
