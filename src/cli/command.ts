import type { Argument, Option } from "commander";
import type { Plan } from "../core/plan/plan.js";
import type { Flags } from "./flags/shared.js";
import { tokensOf } from "./flags/spelling.js";
import type { Invocation } from "./invocation.js";

/** A command's help, reference, completion and behaviour all come from its spec. */
export interface CommandSpec<F extends Flags = Flags> {
  readonly name: string;
  /** One line, for the list of commands. */
  readonly summary: string;
  readonly details?: string;
  readonly hidden?: boolean;
  readonly operands?: readonly Argument[];
  readonly flags: readonly Option[];
  /** Each example's purpose, and its words after the program's name. */
  readonly examples: readonly (readonly [purpose: string, words: string])[];
  /** Throws for operands that are wrong whatever the flags are, before an unknown flag is complained of. */
  checkOperands?(operands: readonly string[]): void;
  /** Resolves with the exit code. Heavy modules are imported inside `run`, so that `--help` stays quick. */
  run(invocation: Invocation, flags: F, operands: readonly string[]): Promise<number>;
  /** The exit code when `run` throws or the command line is wrong; 1 or 3 unless given. */
  readonly failureCode?: number;
  /** What `-o json` prints on a failure, if not the failed plan. `undefined` keeps stdout empty in every format. */
  failureDocument?(failed: Plan): object | undefined;
}

/** The command may come after flags, as in `kubectl -n shop apply`. */
export function findCommand(
  commands: readonly CommandSpec[],
  words: readonly string[],
): { spec?: CommandSpec; rest: string[] } {
  const anyFlag = commands.flatMap(({ flags }) => flags);
  const first = tokensOf(words, anyFlag).find(({ kind }) => kind === "positional");
  if (!first) return { rest: [...words] };
  if (words[first.index] === "help")
    return findCommand(commands, [...words.toSpliced(first.index, 1), "--help"]);
  const spec = commands.find(({ name }) => name === words[first.index]);
  return { spec, rest: spec ? words.toSpliced(first.index, 1) : words.slice(first.index) };
}
