import { TrueupError } from "../../../core/errors.js";
import type { Reading } from "../../reading.js";
import type { ReadOptions } from "../../source.js";
import { runProgram } from "../program.js";

/** `helm template` could not use `lookup` before this minor version of Helm 3. */
const FIRST_MINOR = 13;

/** The flags with which the user's Helm takes `lookup` and `.Capabilities` from a server. */
export async function serverFlags(options: ReadOptions, reading: Reading): Promise<readonly string[]> {
  const result = await runProgram("helm", ["version", "--template={{.Version}}"], options, reading);
  const [version, major, minor] = /v(\d+)\.(\d+)/.exec(Buffer.from(result?.stdout ?? []).toString()) ?? [];
  if (major === "3" && Number(minor) < FIRST_MINOR) {
    throw new TrueupError(
      "input",
      `helm ${version} cannot render a chart for a cluster; install Helm 3.${FIRST_MINOR} or later`,
    );
  }
  // Without --validate, Helm 3 claims every API version that it was built with. Helm 4 refuses the flag.
  return ["--dry-run=server", "--disable-openapi-validation", ...(major === "3" ? ["--validate"] : [])];
}
