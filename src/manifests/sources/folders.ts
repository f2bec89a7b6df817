import { readdirSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { isConfigFile } from "../strays.js";

export interface Entry {
  /** The way to it from the source's folder, through links. */
  readonly name: string;
  /** Where it is. Only the last part of a file's path may be a link. */
  readonly path: string;
}

export interface Listing {
  readonly files: Entry[];
  /** Links that may stand for a folder of manifests and cannot be followed. */
  readonly broken: { readonly name: string; readonly why: string }[];
  /** Links to folders that were left out on request. */
  readonly skipped: string[];
}

export interface Listed {
  /** How many levels of subfolders are listed. */
  readonly depth: number;
  readonly skipLinkedFolders?: boolean;
  /** The real path of a clone, which no link may lead out of. */
  readonly confinedTo?: string;
}

const MANIFEST = /\.(?:ya?ml|json)$/i;
/** The rules by which sops encrypts, which lie beside the files that they are for. */
const SOPS_CONFIG = ".sops.yaml";
/** `README.md` is named like a file, and `db`, `conf.d` and `v1.2` are not. */
const FILE_NAME = /.\.[a-z]{2,}$/i;

export function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way.split(sep)[0] !== ".." && !isAbsolute(way);
}

/** The manifests under a real path, in kubectl's order: by name, each subfolder in its place. */
export function listFolder(root: string, { depth, skipLinkedFolders, confinedTo }: Listed): Listing {
  const found: Listing = { files: [], broken: [], skipped: [] };
  const visited = new Set<string>();

  const visit = (folder: Entry, left: number): void => {
    if (visited.has(folder.path)) return;
    visited.add(folder.path);
    const listed = readdirSync(folder.path, { withFileTypes: true });
    // Git stores no empty folder, but checks one out for each submodule.
    if (confinedTo && listed.length === 0 && !isInside(root, folder.path))
      found.broken.push({ name: folder.name, why: "leads to a submodule, which is not fetched" });
    for (const each of listed.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      if (each.name === ".git") continue;
      const entry = { name: join(folder.name, each.name), path: join(folder.path, each.name) };
      const kind = each.isSymbolicLink() ? targetOf(entry.path) : each.isDirectory() ? "folder" : "file";
      if (kind === "folder") {
        if (left > 0) (each.isSymbolicLink() ? follow : visit)(entry, left - 1);
      } else if (MANIFEST.test(each.name)) {
        if (!isConfigFile(each.name) && each.name !== SOPS_CONFIG) found.files.push(entry);
      } else if (kind === "unknown" && left > 0 && !FILE_NAME.test(each.name)) {
        found.broken.push({ name: entry.name, why: "is a link that leads nowhere" });
      }
    }
  };

  const follow = (link: Entry, left: number): void => {
    const path = realpathSync.native(link.path);
    // What lies in the root is listed under its own name. A link to a folder above is a loop, and
    // following it would bring in the folders beside this one.
    if (isInside(root, path) || isInside(path, root) || isInside(path, link.path)) return;
    if (skipLinkedFolders) found.skipped.push(link.name);
    else if (confinedTo && !isInside(confinedTo, path))
      found.broken.push({ name: link.name, why: "leads out of the repository" });
    else visit({ name: link.name, path }, left);
  };

  visit({ name: "", path: root }, depth);
  return found;
}

function targetOf(link: string): "folder" | "file" | "loop" | "unknown" {
  try {
    return statSync(link).isDirectory() ? "folder" : "file";
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ELOOP" ? "loop" : "unknown";
  }
}

const WILDCARD = /[*?[]/;

/** The paths that a pattern matches, as kubectl expands one that the shell has left alone. */
export function expandPattern(pattern: string, cwd: string): string[] {
  if (!WILDCARD.test(pattern)) return [pattern];
  return expandPattern(dirname(pattern), cwd).flatMap((folder) => {
    try {
      const name = nameMatcher(basename(pattern));
      const matching = readdirSync(resolve(cwd, folder)).filter((entry) => name.test(entry));
      return matching.sort().map((entry) => join(folder, entry));
    } catch (error) {
      // A folder that cannot be listed is unknown, not empty: reading it reports why.
      return (error as NodeJS.ErrnoException).code === "EACCES" ? [folder] : [];
    }
  });
}

function nameMatcher(pattern: string): RegExp {
  const source = pattern.replace(/\[[^\]]+\]|\*+|[^\w]/g, (token) => {
    if (token.startsWith("*")) return ".*";
    return token === "?" ? "." : token.length > 1 ? token : `\\${token}`;
  });
  return new RegExp(`^${source}$`, "s");
}
