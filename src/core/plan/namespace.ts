import { TrueupError } from "../errors.js";
import type { KubeObject } from "../objects/object.js";

/** Where a namespaced object goes. `explicit` is the namespace of `-n`. */
export function namespaceOf(object: KubeObject, explicit: string | undefined, fallback: string): string {
  const stated = object.metadata.namespace;
  if (stated && explicit && stated !== explicit) {
    throw new TrueupError(
      "input",
      `its namespace "${stated}" does not match the namespace "${explicit}" given with -n. Leave out one of the two.`,
    );
  }
  return stated || fallback;
}
