import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { TrueupError } from "../../core/errors.js";
import type { Reading } from "../reading.js";
import type { Host } from "../source.js";
import { runProgram } from "../sources/program.js";
import { temporaryFolder } from "../temporary.js";

export interface Encrypted {
  readonly text: string;
  readonly type: "yaml" | "json";
  /** Whether the text is as sops wrote it, so that the MAC over all its values must fit. */
  readonly verbatim: boolean;
}

/** The causes by the exit codes in `cmd/sops/codes`. sops' own message can quote a value, so it is never shown. */
const CAUSES: Readonly<Record<number, string>> = {
  25: "a value that should be encrypted is not, or was moved or changed without sops",
  51: "it was changed without sops since it was encrypted (MAC mismatch). For a kustomization, give -k instead of a pipe",
  128: "none of its keys is available here. Set SOPS_AGE_KEY_FILE, or sign in to its key service",
};

/** The plain text as YAML, from the user's own sops. It comes through a pipe, and goes to no file. */
export async function runSops(
  { text, type, verbatim }: Encrypted,
  file: string,
  host: Host,
  reading: Reading,
): Promise<Uint8Array> {
  // Before 3.10, sops reads only files. This one holds nothing but the encrypted text.
  const folder = temporaryFolder("trueup-sops-");
  try {
    const path = join(folder, `encrypted.${type}`);
    await writeFile(path, text);
    const args = ["--decrypt", "--output-type=yaml", ...(verbatim ? [] : ["--ignore-mac"]), path];
    const result = await runProgram("sops", args, host, reading);
    if (!result) throw new TrueupError("input", `${file} is encrypted, and needs sops; install it on PATH`);
    if (result.ok) return result.stdout;
    const why =
      CAUSES[result.code ?? 0] ??
      "its message may hold Secret values; to see it, run `sops --decrypt` on the file";
    throw new TrueupError("input", `sops could not decrypt ${file}: ${why}`);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
