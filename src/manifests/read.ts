import { resolve } from "node:path";
import { type Problem, TrueupError } from "../core/errors.js";
import type { Manifest } from "../core/objects/object.js";
import { Reading } from "./reading.js";
import { redactSource } from "./redact.js";
import { type ManifestSource, parseSource, type ReadOptions } from "./source.js";
import { readPath } from "./sources/files.js";

export { manifestsFrom } from "./plain-objects.js";
export type { Env, ManifestSource, ReadOptions } from "./source.js";

export interface ReadResult {
  readonly manifests: Manifest[];
  readonly warnings: Problem[];
  /** The sources as given, without credentials: safe to store and print. */
  readonly sources: ManifestSource[];
  /** The commit of the first git source. */
  readonly commit?: string;
}

/** Reads every source, and throws all of their problems together. */
export async function readManifests(
  sources: readonly ManifestSource[],
  options: ReadOptions,
): Promise<ReadResult> {
  const reading = new Reading(options.signal);
  let commit: string | undefined;
  try {
    for (const source of sources) {
      options.signal?.throwIfAborted();
      const found = await readSource(source, options, reading).catch((error) => void reading.absorb(error));
      commit ??= found;
    }
  } catch (error) {
    if (options.signal?.aborted)
      throw new TrueupError("interrupted", "interrupted while reading the manifests");
    reading.finish(error);
  }
  reading.finish();
  const { manifests, warnings } = reading;
  return { manifests, warnings, sources: sources.map(redactSource), ...(commit && { commit }) };
}

async function readSource(
  given: ManifestSource,
  options: ReadOptions,
  reading: Reading,
): Promise<string | undefined> {
  const source = typeof given === "string" ? parseSource(given) : given;
  if (given === "-") {
    if (!options.stdin) throw new TrueupError("input", "there is no standard input to read - from");
    if (reading.isNew("-")) await reading.parse(await reading.gather(options.stdin, "stdin"), "stdin");
  } else if ("path" in source && source.path !== undefined) {
    const walk = { recursive: source.recursive ?? options.recursive, pruning: options.pruning };
    await readPath(resolve(options.cwd, source.path), source.path, walk, reading);
  }
  return undefined;
}
