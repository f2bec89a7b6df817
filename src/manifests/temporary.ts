import { mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { TrueupError } from "../core/errors.js";

/** Runs writes to the temporary folder, which a container with a read-only root may not have. */
export function inTemporaryFolder<T>(write: () => T): T {
  try {
    return write();
  } catch (cause) {
    if (!(cause instanceof Error && "syscall" in cause && "code" in cause)) throw cause;
    const message = `cannot write to the temporary folder ${tmpdir()} (${cause.code}); name a writable one in TMPDIR`;
    throw new TrueupError("input", message, { cause });
  }
}

/** The real path of a new folder that only this user can read. The caller removes it. */
export function temporaryFolder(prefix: string): string {
  return inTemporaryFolder(() => realpathSync.native(mkdtempSync(join(tmpdir(), prefix))));
}
