import type { Manifest, Source } from "../objects/object.js";

const SOURCE: Source = { file: "(--create-namespace)", line: 1 };

/** The manifest that `createNamespace` adds to the input. */
export function createdNamespace(name: string): Manifest {
  return { object: { apiVersion: "v1", kind: "Namespace", metadata: { name } }, source: SOURCE };
}

/** It goes by the source's text, which a saved plan keeps. */
export function isCreatedNamespace({ source }: { readonly source: Source }): boolean {
  return source.file === SOURCE.file;
}
