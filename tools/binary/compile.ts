import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fromRoot } from "../paths.js";
import { succeed } from "../run.js";
import { fileName, type Platform, thisPlatform } from "./platforms.js";
import { runtimeFor } from "./runtime.js";
import { signatureFault, withoutSignature } from "./signature.js";

/**
 * Apple silicon runs only signed programs, and Bun signs those ad hoc. On Intel it leaves the signature of the bare
 * runtime, which no longer matches, and none is needed there.
 */
function settleSignature(file: string, { arch }: Platform): void {
  const bytes = readFileSync(file);
  const fault = signatureFault(bytes);
  if (fault && arch === "arm64") throw new Error(`macOS would not run ${file}: ${fault}`);
  if (fault) writeFileSync(file, withoutSignature(bytes));
}

/** Builds the executable into `folder`, and returns its path. */
export async function compile(folder: string, platform: Platform = thisPlatform()): Promise<string> {
  const file = join(folder, fileName("trueup", platform));
  mkdirSync(folder, { recursive: true });
  const args = [
    "build",
    fromRoot("src/cli/launch-executable.ts"),
    "--compile",
    `--target=${platform.bun}`,
    `--compile-executable-path=${await runtimeFor(platform)}`,
    `--outfile=${file}`,
    // Modules are then loaded on demand, and not parsed.
    "--format=esm",
    "--splitting",
    "--bytecode",
    // Left alone, Bun would take KUBECONFIG from a .env in the working folder, and run what a bunfig.toml names.
    "--no-compile-autoload-dotenv",
    "--no-compile-autoload-bunfig",
  ];
  // Bun's temporary copy of the runtime goes into the working folder.
  await succeed(await runtimeFor(thisPlatform()), args, { cwd: folder });
  if (platform.os === "darwin") settleSignature(file, platform);
  return file;
}
