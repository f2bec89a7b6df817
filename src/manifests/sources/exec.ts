import { inputError } from "../../core/errors.js";
import type { Reading } from "../reading.js";
import type { ExecSource, ReadOptions } from "../source.js";
import { runProgram } from "./program.js";

/** Reads what a generator prints. Its arguments and its messages may hold credentials, so neither is shown. */
export async function readGenerator(
  { exec }: ExecSource,
  options: ReadOptions,
  reading: Reading,
): Promise<void> {
  const [program = "", ...args] = exec;
  if (!options.enableExec) {
    const how = "if you trust it, add --enable-exec (in the library: enableExec)";
    throw inputError(`a source would run the program ${program}; ${how}`);
  }
  if (!reading.isNew(JSON.stringify(["exec", ...exec]))) return;
  const result = await runProgram(program, args, options, reading);
  if (!result) {
    const hint = /\s/.test(program) ? "; there is no shell, so make each argument an item of the list" : "";
    throw inputError(`cannot run ${program}: there is no such program${hint}`);
  }
  if (!result.ok) {
    const how = result.code === null ? "was killed" : `failed with exit code ${result.code}`;
    throw inputError(`${program} ${how}. Its message may hold Secret values; to see it, run it yourself`);
  }
  const before = reading.count;
  await reading.parse(result.stdout, `${program} (output)`, { rendered: true, lists: true });
  if (reading.count === before)
    throw inputError(`${program} printed no object; a generator that gives nothing has failed`);
}
