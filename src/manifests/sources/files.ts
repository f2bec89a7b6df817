// Files are read with blocking calls, which are far cheaper for many small ones; `Reading` gives the turns.
import { createReadStream, lstatSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { isAbsolute, join, relative, sep } from "node:path";
import { orNothing, TrueupError } from "../../core/errors.js";
import type { Reading } from "../reading.js";
import { isConfigFile } from "../strays.js";

interface Walk {
  readonly recursive: boolean | undefined;
  readonly pruning: boolean | undefined;
  /** The real path of a clone, which no link may lead out of. */
  readonly confinedTo?: string;
}

const EXTENSION = /\.(?:ya?ml|json)$/i;

const UNREAD =
  "is in a subfolder, and what is not read is pruned; add -R to read subfolders, or --recursive=false to leave them out (in trueup.yaml: recursive)";

const SKIPPED =
  "is in a subfolder and is not read; add -R to read subfolders, or --recursive=false to say nothing";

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
  const { files, folders, linkedFolders } = listFolder(root, "", walk.recursive === true);
  if (walk.recursive === undefined) {
    // A mere hint is not worth a deep walk, nor an error.
    const below = folders.flatMap((folder) =>
      walk.pruning
        ? listFolder(root, folder, true).files
        : (orNothing(() => listFolder(root, folder, false).files) ?? []),
    );
    const unread = (name: string): string => `${label(name)} ${walk.pruning ? UNREAD : SKIPPED}`;
    reading.expect(
      below.map((name) => ({
        identity: join(root, name),
        message: unread(name),
        fatal: walk.pruning === true,
      })),
    );
  }
  if (files.length === 0) reading.warn({ message: `${shown} holds no .yaml, .yml or .json file` });
  for (const name of walk.recursive ? linkedFolders : []) {
    if (isInside(root, realpathSync.native(join(root, name)))) continue;
    reading.warn({ message: `${label(name)} ${NOT_FOLLOWED}` });
  }
  for (const name of files) {
    const file = label(name);
    await attempt(file, reading, () => readFile(join(root, name), file, walk, reading));
  }
}

/** Only the last part of `path` may be a link. */
async function readFile(path: string, shown: string, walk: Walk, reading: Reading): Promise<void> {
  if (!reading.isNew(path)) return;
  const stats = lstatSync(path);
  if (stats.isSymbolicLink()) return readFile(realPath(path, shown, walk), shown, walk, reading);
  if (!stats.isFile()) throw new TrueupError("input", `${shown} is not a regular file`);
  reading.charge(stats.size, shown);
  await reading.parse(readFileSync(path), shown);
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
  if (confinedTo && !isInside(confinedTo, real))
    throw new TrueupError("input", `${shown} leads out of the repository`);
  return real;
}

function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way.split(sep)[0] !== ".." && !isAbsolute(way);
}

interface Listing {
  readonly files: string[];
  readonly folders: string[];
  readonly linkedFolders: string[];
}

/** Paths from `root`, in kubectl's order: by name, each subfolder in its place. */
function listFolder(
  root: string,
  folder: string,
  recursive: boolean,
  found: Listing = { files: [], folders: [], linkedFolders: [] },
): Listing {
  const listed = readdirSync(join(root, folder), { withFileTypes: true });
  for (const entry of listed.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const name = join(folder, entry.name);
    if (entry.isDirectory()) {
      if (entry.name === ".git") continue;
      found.folders.push(name);
      if (recursive) listFolder(root, name, true, found);
    } else if (entry.isSymbolicLink() && isFolder(join(root, name))) {
      found.linkedFolders.push(name);
    } else if (EXTENSION.test(name) && !isConfigFile(name)) {
      found.files.push(name);
    }
  }
  return found;
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}
