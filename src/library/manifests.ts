import { TrueupError } from "../core/errors.js";
import { isObject, type JsonObject } from "../core/objects/json.js";
import type { Manifest as Checked, Source } from "../core/objects/object.js";
import { manifestsFrom } from "../manifests/read.js";

/** An object, and where it was written down. */
export interface Manifest {
  readonly object: JsonObject & {
    readonly apiVersion: string;
    readonly kind: string;
    readonly metadata: JsonObject & { readonly name: string; readonly namespace?: string };
  };
  readonly source: Source;
}

function isManifest(value: unknown): value is Manifest {
  return isObject(value) && value.kind === undefined && isObject(value.object) && isObject(value.source);
}

/** Checks and copies the objects, those in manifests too: a program may have edited them, or do so later. */
export function manifestsOf(given: readonly object[]): Checked[] {
  const located = <T extends { readonly source?: Source }>(found: T): T => {
    const item = found.source && given[found.source.line - 1];
    return isManifest(item) ? { ...found, source: item.source } : found;
  };
  try {
    return manifestsFrom(given.map((item) => (isManifest(item) ? item.object : item))).map(located);
  } catch (error) {
    throw error instanceof TrueupError ? new TrueupError(error.code, error.problems.map(located)) : error;
  }
}
