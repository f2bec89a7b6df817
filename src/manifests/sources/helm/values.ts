import { resolve } from "node:path";
import { stringifyJson } from "../../../core/objects/json.js";
import type { HelmSource } from "../../source.js";

/** The arguments and the standard input that give a source's values to Helm. */
export function valuesOf(source: HelmSource, cwd: string): { args: string[]; input: string | undefined } {
  const files = (source.values ?? []).map((file) => resolve(cwd, file));
  const args = [
    // Helm reads this flag as a line of CSV.
    ...files.map((file) => `--values="${file.replaceAll('"', '""')}"`),
    // On stdin, inline values keep their types and stay out of the process list.
    ...(source.set ? ["--values=-"] : []),
  ];
  return { args, input: source.set && stringifyJson(source.set) };
}
