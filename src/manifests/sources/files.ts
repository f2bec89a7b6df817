// Files are read with blocking calls, which cost a tenth of the others; `Reading` gives the turns.
import {
  type BigIntStats,
  createReadStream,
  readdirSync,
  readFileSync,
  realpathSync,
  statSync,
} from "node:fs";
import { isAbsolute, join, relative, sep } from "node:path";
import { TrueupError } from "../../core/errors.js";
import type { Reading } from "../reading.js";
import { isConfigFile } from "../strays.js";

export interface Walk {
  readonly recursive: boolean | undefined;
  readonly pruning: boolean | undefined;
  /** The real path of a clone, which no link may lead out of. */
  readonly confinedTo?: string;
}

const EXTENSION = /\.(?:ya?ml|json)$/i;

const UNREAD =
  "is in a subfolder, and what is not read is pruned; add -R to read subfolders, or --recursive=false to leave them out (in trueup.yaml: recursive)";

const REASONS: Readonly<Record<string, string>> = {
  ENOENT: "no such file or folder",
  ENOTDIR: "no such file or folder",
  EACCES: "permission denied",
  ELOOP: "its symbolic links form a loop",
};

/** Reads a file or folder. `path` is where it is, and `shown` is what messages call it. */
export async function readPath(path: string, shown: string, walk: Walk, reading: Reading): Promise<void> {
  await attempt(shown, reading, async () => {
    const stats = confinedStats(path, shown, walk);
    if (!stats.isDirectory()) return readFile(path, shown, stats, reading);
    const label = (name: string): string => (walk.confinedTo ? `${shown}/${name}` : join(shown, name));
    const found = listFolder(path, "", walk.recursive === true);
    if (walk.pruning && walk.recursive === undefined) {
      const real = realpathSync.native(path);
      const below = found.folders.flatMap((folder) => listFolder(path, folder, true).files);
      reading.expect(
        below.map((name) => ({ identity: join(real, name), message: `${label(name)} ${UNREAD}` })),
      );
    }
    if (found.files.length === 0) reading.warn({ message: `${shown} holds no .yaml, .yml or .json file` });
    for (const name of walk.recursive ? found.linkedFolders : []) {
      if (isInside(realpathSync(path), realpathSync(join(path, name)))) continue;
      reading.warn({
        message: `${label(name)} links to a folder and is not followed, as in kubectl; give it as a source of its own`,
      });
    }
    for (const name of found.files) {
      await attempt(label(name), reading, () => {
        const file = join(path, name);
        const fileStats = confinedStats(file, label(name), walk);
        if (!fileStats.isFile()) throw new TrueupError("input", `${label(name)} is not a regular file`);
        return readFile(file, label(name), fileStats, reading);
      });
    }
  });
}

async function attempt(shown: string, reading: Reading, read: () => Promise<void>): Promise<void> {
  try {
    await read();
  } catch (error) {
    if (!(error instanceof Error && "syscall" in error && "code" in error)) return reading.absorb(error);
    reading.problem({ message: `cannot read ${shown}: ${REASONS[String(error.code)] ?? error.code}` });
  }
}

function confinedStats(path: string, shown: string, { confinedTo }: Walk): BigIntStats {
  if (confinedTo && !isInside(confinedTo, realpathSync(path))) {
    throw new TrueupError("input", `${shown} leads out of the repository`);
  }
  return statSync(path, { bigint: true });
}

export function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way.split(sep)[0] !== ".." && !isAbsolute(way);
}

async function readFile(path: string, shown: string, stats: BigIntStats, reading: Reading): Promise<void> {
  // A pipe, as from <(command), has no size and may make us wait.
  if (!stats.isFile()) return reading.parse(await reading.gather(createReadStream(path), shown), shown);
  if (!reading.isNew(realpathSync.native(path))) return;
  reading.charge(Number(stats.size), shown);
  await reading.parse(readFileSync(path), shown);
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
