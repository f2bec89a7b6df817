import { spawn } from "node:child_process";
import { existsSync, mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { addAbortSignal } from "node:stream";
import { inputError } from "../../core/errors.js";
import { LIMITS } from "../limits.js";
import { type Host, redactUrl } from "../source.js";

export interface Finished {
  readonly ok: boolean;
  /** Null when a signal ended it. */
  readonly code: number | null;
  readonly stdout: Uint8Array;
  readonly stderr: string;
}

/** Collects a stream within the limit on input. */
export interface Gatherer {
  gather(stream: AsyncIterable<Uint8Array>, file: string): Promise<Uint8Array>;
}

const STDERR_KEPT = 64 * 1024;

/** Runs one of the user's programs without a shell. Undefined means that it is not installed. */
export async function runProgram(
  program: string,
  args: readonly string[],
  { cwd, env, signal, input }: Host & { readonly input?: string },
  reading: Gatherer,
): Promise<Finished | undefined> {
  if (args.some((arg) => arg.includes("\0")))
    throw inputError(`a source for ${program} holds a NUL character`);
  const child = spawn(program, args, { cwd, env });
  const ended = new Promise<number | null | NodeJS.ErrnoException>((done) =>
    child.on("error", done).on("close", done),
  );
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (chunk) => {
    stderr = (stderr + chunk).slice(-STDERR_KEPT);
  });
  // A program that fails early closes its input, and its exit code tells the rest.
  child.stdin.on("error", () => {}).end(input);
  const stop = new AbortController();
  const abort = (): void => stop.abort();
  const deadline = setTimeout(abort, LIMITS.programSeconds * 1000);
  signal?.addEventListener("abort", abort);
  try {
    // Under Bun, the output of a program that never started breaks off in place of ending.
    const stdout =
      child.pid === undefined
        ? new Uint8Array()
        : await reading.gather(addAbortSignal(stop.signal, child.stdout), `the output of ${program}`);
    const end = await ended;
    if (!(end instanceof Error)) return { ok: end === 0, code: end, stdout, stderr };
    if (end.code === "ENOENT") return undefined;
    throw inputError(`cannot run ${program}: ${end.code}`);
  } catch (error) {
    child.kill();
    child.stderr.destroy();
    if (!stop.signal.aborted || signal?.aborted) throw error;
    throw inputError(`${program} did not finish within ${LIMITS.programSeconds} seconds`);
  } finally {
    clearTimeout(deadline);
    signal?.removeEventListener("abort", abort);
  }
}

/** An address as a program's operand: a local one made absolute, and none that could pass for an option. */
export function operand(address: string, cwd: string): string {
  const local = resolve(cwd, address);
  if (address !== "" && existsSync(local)) return local;
  if (/^[^-]/.test(address)) return address;
  throw inputError(`"${redactUrl(address)}" is neither a path nor an address`);
}

/** Runs writes to the temporary folder, which a container with a read-only root may not have. */
export function inTemporaryFolder<T>(write: () => T): T {
  try {
    return write();
  } catch (cause) {
    if (!(cause instanceof Error && "syscall" in cause && "code" in cause)) throw cause;
    const message = `cannot write to the temporary folder ${tmpdir()} (${cause.code}); name a writable one in TMPDIR`;
    throw inputError(message, { cause });
  }
}

/** The real path of a new folder that only this user can read. The caller removes it. */
export function temporaryFolder(prefix: string): string {
  return inTemporaryFolder(() => realpathSync.native(mkdtempSync(join(tmpdir(), prefix))));
}
