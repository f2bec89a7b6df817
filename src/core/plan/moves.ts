import { keyOf, type Ref } from "../objects/object.js";
import type { Input } from "./desired.js";

/** An object's identity, whichever namespace it is in. */
export function keyAnywhere(ref: Ref): string {
  return keyOf({ ...ref, namespace: "" });
}

/**
 * The objects that are new to the stack and get their namespace from the run's default: that namespace, by
 * `keyAnywhere`. A chart writes the default into its objects, so one that states the namespace given with
 * `-n` counts too, while the stack has no member there.
 */
export function newInDefaultNamespace(
  { desired, unselected, asWritten }: Input,
  members: ReadonlyMap<string, Ref>,
  given: string | undefined,
): Map<string, string> {
  const isNew = given !== undefined && ![...members.values()].some(({ namespace }) => namespace === given);
  return new Map(
    [...desired, ...unselected]
      .filter(({ key, ref }) => ref.namespace && !members.has(key))
      .filter(({ key, ref }) => !asWritten.get(key)?.metadata.namespace || (isNew && ref.namespace === given))
      .map(({ ref }) => [keyAnywhere(ref), ref.namespace]),
  );
}
