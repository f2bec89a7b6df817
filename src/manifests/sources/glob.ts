import { readdirSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";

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
