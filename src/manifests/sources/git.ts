import { mkdir, rm, stat } from "node:fs/promises";
import { dirname, join, posix } from "node:path";
import { inputError } from "../../core/errors.js";
import { Reading } from "../reading.js";
import { type Env, type GitSource, type ReadOptions, redactMessage, redactUrl } from "../source.js";
import { readPath } from "./files.js";
import { type Finished, operand, runProgram, temporaryFolder } from "./program.js";

type Git = (...args: string[]) => Promise<Finished>;

/** A ref is neither an option nor a refspec. Git refuses these characters in names too. */
const REF = /^(?![-+])[^\s:*?[\\^~]+$/;
const COMMIT_PREFIX = /^[\da-f]{4,64}$/i;

/** These variables are set while a git hook runs, and would point our commands at the user's own repository. */
const REPOSITORY_VARIABLE =
  /^GIT_(?:DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|SHALLOW_FILE|QUARANTINE_PATH|NAMESPACE|PREFIX)$/;

function gitEnv(env: Env): Env {
  const kept = Object.entries(env).filter(([name]) => !REPOSITORY_VARIABLE.test(name));
  return { GIT_TERMINAL_PROMPT: "0", ...Object.fromEntries(kept) };
}

function textOf({ stdout }: Finished): string {
  return Buffer.from(stdout).toString().trim();
}

/** Reads a path at a ref from a temporary clone, and returns the commit. */
export async function readRepository(
  source: GitSource,
  options: ReadOptions,
  reading: Reading,
): Promise<string | undefined> {
  const repository = redactUrl(source.git);
  // An unset variable in a script must not come to mean the default branch.
  const ref = source.ref ?? "HEAD";
  if (/&.*=/s.test(ref)) throw inputError(`${repository}: a git source takes no parameter but ref`);
  const path = posix.join(".", source.path ?? "").replace(/\/$/, "");
  if (!REF.test(ref)) throw inputError(`${repository}: "${ref}" is not a branch, tag or commit`);
  if (path.split("/")[0] === "..")
    throw inputError(`${repository}: the path ${path} leads out of the repository`);
  const address = operand(source.git, options.cwd);
  const recursive = source.recursive ?? options.recursive;
  if (!reading.isNew(JSON.stringify([address, ref, path, recursive]))) return undefined;

  const scratch = temporaryFolder("trueup-git-");
  try {
    // Git's own folder lies outside the tree, where no path or link can reach it.
    const tree = join(scratch, "tree");
    await mkdir(tree);
    const env = { ...gitEnv(options.env), GIT_DIR: join(scratch, "git"), GIT_WORK_TREE: tree };
    const git: Git = async (...args) => {
      const settings = ["-c", "protocol.ext.allow=never", "-c", "core.autocrlf=false"];
      const result = await runProgram("git", [...settings, ...args], { ...options, cwd: tree, env }, reading);
      if (!result) throw inputError(`reading ${repository} needs git; install it on PATH`);
      return result;
    };
    const checked = (result: Finished): string => {
      if (result.ok) return textOf(result);
      const why = redactMessage(result.stderr, source.git)
        .trim()
        .split(/\s*\n\s*/)
        .slice(0, 4)
        .join(" ");
      throw inputError(`cannot read ${ref} of ${repository}: ${why || "there is no such commit"}`);
    };

    checked(await git("init", "--quiet", "--template="));
    const commit = checked(await fetchCommit(git, address, ref));
    checked(await git("read-tree", "--reset", "-u", commit));
    const submodule = submodules(checked(await git("ls-files", "--stage", "-z"))).find(
      (module) =>
        `${path}/`.startsWith(`${module}/`) || (recursive && (path === "." || module.startsWith(`${path}/`))),
    );
    if (submodule) {
      throw inputError(
        `${repository}: ${submodule} is a submodule, which is not fetched; give its repository as a source of its own`,
      );
    }
    const shown = path === "." ? `${repository}/` : `${repository}//${path}`;
    await readPath(
      join(tree, path),
      shown,
      { recursive, pruning: options.pruning, confinedTo: tree },
      reading,
    );
    return commit;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** Fetches as little as the server allows. Its output is the commit's full name. */
async function fetchCommit(git: Git, address: string, ref: string): Promise<Finished> {
  const fetch = (...args: string[]): Promise<Finished> =>
    git("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc", ...args);
  const resolved = async (fetched: Finished, name: string): Promise<Finished> =>
    fetched.ok ? git("rev-parse", "--quiet", "--verify", `${name}^{commit}`) : fetched;
  const shallow = await fetch("--depth=1", "--", address, ref);
  if (shallow.ok) return resolved(shallow, "FETCH_HEAD");
  // No server resolves an abbreviated commit, and a plain file server has no shallow fetch.
  if (COMMIT_PREFIX.test(ref))
    return resolved(
      await fetch("--", address, "+refs/heads/*:refs/all/heads/*", "+refs/tags/*:refs/all/tags/*"),
      ref,
    );
  return shallow.stderr.includes("shallow")
    ? resolved(await fetch("--", address, ref), "FETCH_HEAD")
    : shallow;
}

function submodules(index: string): string[] {
  return index
    .split("\0")
    .flatMap((entry) => (entry.startsWith("160000 ") ? [entry.slice(entry.indexOf("\t") + 1)] : []));
}

export async function headOf(path: string, env: Env): Promise<string | undefined> {
  const stats = await stat(path).catch(() => undefined);
  if (!stats) return undefined;
  const options = { cwd: stats.isDirectory() ? path : dirname(path), env: gitEnv(env) };
  const result = await runProgram(
    "git",
    ["rev-parse", "--quiet", "--verify", "HEAD"],
    options,
    new Reading(),
  ).catch(() => undefined);
  return result?.ok ? textOf(result) : undefined;
}
