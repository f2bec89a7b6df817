import { existsSync } from "node:fs";
import { join } from "node:path";
import { inputError } from "../../core/errors.js";
import type { Reading } from "../reading.js";
import { type ReadOptions, redactUrl } from "../source.js";
import { diagnosis } from "./diagnosis.js";
import { operand, runProgram } from "./program.js";

const RENDERERS = [
  ["kustomize", "build"],
  ["kubectl", "kustomize"],
] as const;

const FILE_NAMES = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

export async function readKustomization(
  folder: string,
  options: ReadOptions,
  reading: Reading,
): Promise<void> {
  const target = operand(folder, options.cwd);
  if (!reading.isNew(`kustomize ${target}`)) return;
  const shown = redactUrl(folder);
  for (const [program, verb] of RENDERERS) {
    const result = await runProgram(program, [verb, target], options, reading);
    if (!result) continue;
    if (!result.ok) {
      const why = diagnosis(result.stderr, `${program} ${verb} ${shown}`);
      throw inputError(`kustomize could not build ${shown}${why}`);
    }
    const name = FILE_NAMES.find((candidate) => existsSync(join(target, candidate)));
    return reading.parse(result.stdout, `${name ? join(shown, name) : shown} (rendered)`, { rendered: true });
  }
  throw inputError(`building ${shown} needs kustomize or kubectl; install one on PATH`);
}
