import { statSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { succeed } from "../run.js";
import type { Package } from "./packages.js";

function holds(folder: string, program: string): boolean {
  try {
    const stats = statSync(join(folder, program));
    return stats.isFile() && (stats.mode & 0o111) !== 0;
  } catch {
    return false;
  }
}

function foldersWith(programs: readonly string[], path = ""): string[] {
  return path
    .split(delimiter)
    .filter((folder) => isAbsolute(folder) && programs.every((program) => holds(folder, program)));
}

export function which(program: string, path = process.env.PATH): string | undefined {
  return foldersWith([program], path).map((folder) => join(folder, program))[0];
}

/** The first folder on `path` that has all of the package's programs, in a version that will do. */
export async function findOnPath({ programs, accepts }: Package, path?: string): Promise<string | undefined> {
  for (const folder of foldersWith(Object.keys(programs), path)) {
    // With an empty environment, a version manager's shim fails here as it would in a test.
    const versions = Object.entries(programs).map(([program, args]) =>
      succeed(join(folder, program), args, { env: {} }).catch(() => ""),
    );
    if ((await Promise.all(versions)).every((version) => accepts.test(version))) return folder;
  }
  return undefined;
}
