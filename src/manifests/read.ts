// Reading has four steps. A module in sources/ fetches bytes. `Reading.parse` then has them decrypted (decrypt/),
// parsed (yaml/) and given their variables and images (substitute/).
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { inputError, type Problem, TrueupError } from "../core/errors.js";
import type { Manifest } from "../core/objects/object.js";
import { statedValues } from "../core/objects/sensitive-values.js";
import { Reading } from "./reading.js";
import {
  type Env,
  type HelmSource,
  isIncomplete,
  type ManifestSource,
  type PathSource,
  parseSource,
  type ReadOptions,
  type Used,
} from "./source.js";
import { readPath } from "./sources/files.js";
import { expandPattern } from "./sources/folders.js";

export interface ReadResult {
  readonly manifests: Manifest[];
  readonly warnings: Problem[];
  /** The real paths of the files that were read, other than by a renderer. */
  readonly files: readonly string[];
  /** The commit of the first git source. */
  readonly commit?: string;
  /** Absent when there were neither variables nor images. */
  readonly used?: Used;
}

/** Reads every source, and throws all of their problems together. */
export async function readManifests(
  sources: readonly ManifestSource[],
  options: ReadOptions,
): Promise<ReadResult> {
  const { variables, images } = options;
  const substitution =
    variables?.size || images?.length
      ? new (await import("./substitute/substitution.js")).Substitution(variables, images)
      : undefined;
  const reading = new Reading(options.signal, options, substitution);
  let commit: string | undefined;
  try {
    for (const source of sources) {
      options.signal?.throwIfAborted();
      const found = await readSource(source, options, reading).catch((error) => void reading.absorb(error));
      commit ??= found;
    }
    await reading.parseQueued();
  } catch (error) {
    if (options.signal?.aborted)
      throw new TrueupError("interrupted", "interrupted while reading the manifests");
    reading.finish(error);
  }
  reading.finish();
  const { warnings, emptySources, files } = reading;
  const read = withSensitiveValues(reading.manifests, substitution?.sensitiveValues ?? []);
  const manifests = emptySources.length > 0 ? read.map((each) => ({ ...each, emptySources })) : read;
  return {
    manifests,
    warnings,
    files,
    ...(commit && { commit }),
    ...(substitution && { used: substitution.used }),
  };
}

/** Every manifest names all of the reading's sensitive values, so they stay hidden when a program keeps only some objects. */
function withSensitiveValues(manifests: Manifest[], more: readonly string[]): Manifest[] {
  const sensitiveValues = statedValues([...manifests, { sensitiveValues: more }]);
  return sensitiveValues.length > 0 ? manifests.map((each) => ({ ...each, sensitiveValues })) : manifests;
}

async function readSource(
  given: ManifestSource,
  options: ReadOptions,
  reading: Reading,
): Promise<string | undefined> {
  if (isIncomplete(given)) {
    const why = "a source's inline values or query were not stored, since they may be secret";
    throw inputError(`${why}; give the source again, or move the values to a file`);
  }
  const stated = typeof given === "string" ? parseSource(given) : given;
  const source = reading.substitution?.inSource(stated) ?? stated;
  if (!("path" in source)) await reading.parseQueued();
  // Only files are on the path of every run; the rest is loaded when it is used.
  if ("git" in source) return (await import("./sources/git.js")).readRepository(source, options, reading);
  if ("url" in source) await (await import("./sources/url.js")).readUrl(source.url, options, reading);
  else if ("exec" in source)
    await (await import("./sources/exec.js")).readGenerator(source, options, reading);
  else if ("helm" in source) await readHelm(source, options, reading);
  else if ("kustomize" in source) {
    await (await import("./sources/kustomize.js")).readKustomization(source.kustomize, options, reading);
  } else if (given === "-") await readStdin(options, reading);
  else await readLocal(source, options, reading);
  return undefined;
}

async function readHelm(source: HelmSource, options: ReadOptions, reading: Reading): Promise<void> {
  const [{ readChart }, { resolveChart }] = await Promise.all([
    import("./sources/helm/chart.js"),
    import("./sources/helm/read-values.js"),
  ]);
  await readChart(await resolveChart(source, options, reading), options, reading);
}

async function readStdin({ stdin }: ReadOptions, reading: Reading): Promise<void> {
  if (!stdin) throw inputError("there is no standard input to read - from");
  if (reading.isNew("-")) await reading.parse(await reading.gather(stdin, "stdin"), "stdin");
}

async function readLocal(
  { path, recursive }: PathSource,
  options: ReadOptions,
  reading: Reading,
): Promise<void> {
  // An unset variable in a script must not come to mean the working folder.
  if (path === "" || path.includes("\0"))
    throw inputError("a source's path is empty or holds a NUL character");
  const { pruning, skipLinkedFolders } = options;
  const walk = { recursive: recursive ?? options.recursive, pruning, skipLinkedFolders };
  const exists = existsSync(resolve(options.cwd, path));
  if (pruning && !exists && path.includes("**")) {
    const message = `${path}: ** matches one level only, and what is not read is pruned; give the folder with -R (in trueup.yaml: recursive), or write *`;
    throw inputError(message);
  }
  const matches = exists ? [] : expandPattern(path, options.cwd);
  for (const match of matches.length > 0 ? matches : [path]) {
    await readPath(resolve(options.cwd, match), match, walk, reading);
  }
}

/** The HEAD of the repository that holds a local file or folder, if there is one. It runs git. */
export async function commitOf(path: string, env: Env): Promise<string | undefined> {
  return (await import("./sources/git.js")).headOf(path, env);
}
