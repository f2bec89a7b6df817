import { inputError } from "../errors.js";
import type { KubeObject, Manifest, Source } from "../objects/object.js";

/** Where a namespaced object goes. `explicit` is the namespace of `-n`. */
export function namespaceOf(object: KubeObject, explicit: string | undefined, fallback: string): string {
  const stated = object.metadata.namespace;
  if (stated && explicit && stated !== explicit) {
    throw inputError(
      `its namespace "${stated}" does not match the namespace "${explicit}" given with -n. Leave out one of the two.`,
    );
  }
  return stated || fallback;
}

const SOURCE: Source = { file: "(--create-namespace)", line: 1 };

/** The manifest that `createNamespace` adds to the input. */
export function createdNamespace(name: string): Manifest {
  return { object: { apiVersion: "v1", kind: "Namespace", metadata: { name } }, source: SOURCE };
}

/** It goes by the source's text, which a saved plan keeps. */
export function isCreatedNamespace({ source }: { readonly source: Source }): boolean {
  return source.file === SOURCE.file;
}
