// Files are read with blocking calls, which are far cheaper for many small ones; `Reading` yields to the event loop.
import { createReadStream, lstatSync, readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { inputError, orNothing } from "../../core/errors.js";
import type { Reading } from "../reading.js";
import { type Entry, isInside, type Listed, type Listing, listFolder } from "./folders.js";

interface Walk extends Omit<Listed, "depth"> {
  readonly recursive: boolean | undefined;
  readonly pruning: boolean | undefined;
}

const UNREAD =
  "is in a subfolder, and what is not read is pruned; add -R to read subfolders, or --recursive=false to leave them out (in trueup.yaml: recursive)";

const SKIPPED =
  "is in a subfolder and is not read; add -R to read subfolders, or --recursive=false to say nothing";

const UNREACHED =
  "and what is not read is pruned; repair or remove the link, or leave subfolders out with --recursive=false";

const NOT_FOLLOWED = "links to a folder and is not followed, as in kubectl; give it as a source of its own";

const REASONS: Readonly<Record<string, string>> = {
  ENOENT: "no such file or folder",
  ENOTDIR: "no such file or folder",
  EACCES: "permission denied",
  ELOOP: "its symbolic links form a loop",
};

/** Reads a file or folder. `path` is where it is, and `shown` is what messages call it. */
export async function readPath(path: string, shown: string, walk: Walk, reading: Reading): Promise<void> {
  await attempt(shown, reading, async () => {
    const stats = statSync(path);
    if (stats.isDirectory()) return readFolder(realPath(path, shown, walk), shown, walk, reading);
    if (stats.isFile() || walk.confinedTo) return readFile(realPath(path, shown, walk), shown, walk, reading);
    // A pipe, as from <(command), has no size and may make us wait.
    return reading.parse(await reading.gather(createReadStream(path), shown), shown);
  });
}

async function readFolder(root: string, shown: string, walk: Walk, reading: Reading): Promise<void> {
  const label = (name: string): string => (walk.confinedTo ? `${shown}/${name}` : join(shown, name));
  const { files, broken, skipped } = listingOf(root, walk);
  const isRead = ({ name }: Entry): boolean => walk.recursive === true || dirname(name) === ".";
  reading.expect(
    files
      .filter((entry) => !isRead(entry))
      .map(({ name, path }) => ({
        identity: path,
        message: `${label(name)} ${walk.pruning ? UNREAD : SKIPPED}`,
        fatal: walk.pruning === true,
      })),
  );
  for (const name of skipped) reading.warn({ message: `${label(name)} ${NOT_FOLLOWED}` });
  for (const { name, why } of broken) {
    if (walk.pruning) reading.problem({ message: `${label(name)} ${why}, ${UNREACHED}` });
    else if (walk.recursive) reading.warn({ message: `${label(name)} ${why}, and is not read` });
  }
  if (!files.some(isRead)) reading.warn({ message: `${shown} holds no .yaml, .yml or .json file` });
  if (files.length === 0) reading.emptySources.push(shown);
  for (const { name, path } of files.filter(isRead)) {
    const file = label(name);
    await attempt(file, reading, () => readFile(path, file, walk, reading));
  }
}

/** The files to read and, while the user has not said whether subfolders count, those to speak of. */
function listingOf(root: string, walk: Walk): Listing {
  const list = (depth: number): Listing => listFolder(root, { ...walk, depth });
  if (walk.recursive === false) return list(0);
  if (walk.recursive || walk.pruning) return list(Number.POSITIVE_INFINITY);
  // A mere hint is not worth a deep walk, nor an error.
  return orNothing(() => list(1)) ?? list(0);
}

/** Only the last part of `path` may be a link. */
async function readFile(path: string, shown: string, walk: Walk, reading: Reading): Promise<void> {
  if (!reading.isNew(path)) return;
  const stats = lstatSync(path);
  if (stats.isSymbolicLink()) return readFile(realPath(path, shown, walk), shown, walk, reading);
  if (!stats.isFile()) throw inputError(`${shown} is not a regular file`);
  reading.charge(stats.size, shown);
  reading.files.push(path);
  await reading.queue(readFileSync(path), shown);
}

async function attempt(shown: string, reading: Reading, read: () => Promise<void>): Promise<void> {
  try {
    await read();
  } catch (error) {
    if (!(error instanceof Error && "syscall" in error && "code" in error)) return reading.absorb(error);
    reading.problem({ message: `cannot read ${shown}: ${REASONS[String(error.code)] ?? error.code}` });
  }
}

function realPath(path: string, shown: string, { confinedTo }: Walk): string {
  const real = realpathSync.native(path);
  if (confinedTo && !isInside(confinedTo, real)) throw inputError(`${shown} leads out of the repository`);
  return real;
}
