import { inputError, TrueupError } from "../core/errors.js";
import { compact, isObject, type JsonObject } from "../core/objects/json.js";
import { type Manifest as Checked, RENDERED, type Source } from "../core/objects/object.js";
import { manifestsFrom } from "../manifests/plain-objects.js";

/** An object, and where it was written down. */
export interface Manifest {
  readonly object: JsonObject & {
    readonly apiVersion: string;
    readonly kind: string;
    readonly metadata: JsonObject & { readonly name: string; readonly namespace?: string };
  };
  readonly source: Source;
  /** Values that are hidden wherever they land in any object of the run, plain or in base64. */
  readonly sensitiveValues?: readonly string[];
  /** The sources that were read along with it and gave nothing. The `empty` guard then blocks every delete. */
  readonly emptySources?: readonly string[];
}

function isManifest(value: unknown): value is Manifest {
  return isObject(value) && value.kind === undefined && isObject(value.object) && isObject(value.source);
}

function isTextList(value: unknown): boolean {
  return Array.isArray(value) && value.every((item) => typeof item === "string");
}

/** Checks and copies the objects, those in manifests too: a program may have edited them, or do so later. */
export function manifestsOf(given: readonly object[]): Checked[] {
  const located = <T extends { readonly source?: Source }>(found: T): T => {
    const item = found.source && given[found.source.line - 1];
    return isManifest(item) ? { ...found, source: item.source } : found;
  };
  const checked = new Set<unknown>();
  const restored = (found: Checked): Checked => {
    const item = given[found.source.line - 1];
    if (!isManifest(item)) return found;
    const { source, sensitiveValues, emptySources } = item;
    const lists = compact({ sensitiveValues, emptySources });
    for (const [key, list] of Object.entries(lists)) {
      if (!checked.has(list) && !isTextList(list))
        throw inputError([{ message: `${key} must be a list of strings`, source: found.source }]);
      checked.add(list);
    }
    return { ...found, source, ...lists, [RENDERED]: (item as Checked)[RENDERED] };
  };
  try {
    return manifestsFrom(given.map((item) => (isManifest(item) ? item.object : item))).map(restored);
  } catch (error) {
    throw error instanceof TrueupError ? new TrueupError(error.code, error.problems.map(located)) : error;
  }
}
