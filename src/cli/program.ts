import { parse } from "node:path";
import { Command, CommanderError } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { inputError, type TrueupError } from "../core/errors.js";
import { printable } from "../render/escape.js";
import { type CommandSpec, findCommand } from "./command.js";
import { COMMANDS } from "./commands.js";
import { FLAG } from "./flags/shared.js";
import { lastValue, respell, type Token, tokensOf } from "./flags/spelling.js";
import { Invocation } from "./invocation.js";

const ABOUT = "Make a Kubernetes cluster match a set of manifests: see the plan, then get exactly that.";

const FIRST_STEPS: CommandSpec["examples"] = [
  ["See what would change", "plan -f k8s --stack shop/web"],
  ["Make it so, after a y/N prompt", "set -f k8s --stack shop/web"],
  ["Read about one command", "set --help"],
];

function examplesHelp(name: string, examples: CommandSpec["examples"]): string {
  const shown = examples.map(([purpose, words]) => `  # ${purpose}\n  ${name} ${words}`);
  return `\nExamples:\n${shown.join("\n\n")}`;
}

function addCommand(program: Command, spec: CommandSpec): Command {
  const command = program
    .command(spec.name, { hidden: spec.hidden })
    .summary(spec.summary)
    .description([spec.summary, spec.details].filter(Boolean).join("\n\n"))
    .optionsGroup("Options:")
    .helpOption("-h, --help", "show this help")
    .addHelpText("after", examplesHelp(program.name(), spec.examples));
  for (const operand of spec.operands ?? []) command.addArgument(operand);
  for (const option of spec.flags) command.addOption(option);
  return command;
}

function buildProgram(invocation: Invocation): Command {
  return new Command(invocation.program)
    .description(ABOUT)
    .version(manifest.version, "--version", "show the version")
    .helpOption("-h, --help", "show this help")
    .helpCommand("help [command]", "Show a command's help.")
    .configureHelp({ minWidthToWrap: 20, subcommandTerm: (command) => command.name() })
    .addHelpText("after", examplesHelp(invocation.program, FIRST_STEPS))
    .enablePositionalOptions()
    .exitOverride()
    .configureOutput({ outputError: () => {} });
}

/** What a word without a flag was probably meant as. */
function strayHint(spec: CommandSpec | undefined): string {
  const shown = (spec?.flags ?? []).filter(({ hidden }) => !hidden).map(({ long }) => long);
  if (shown.includes("--filename")) return " Each file needs its own -f.";
  return shown.includes("--stack") ? " Name a stack with --stack." : "";
}

function usageError(error: CommanderError, program: string, spec: CommandSpec | undefined): TrueupError {
  const command = spec ? `${program} ${spec.name}` : program;
  const hint = error.code === "commander.excessArguments" ? strayHint(spec) : "";
  const message = error.message.replace(/^error: /, "").replace(/\n\((Did you mean .*)\)$/, ". $1");
  return inputError(`${printable(message)}${hint}\nSee ${command} --help.`);
}

async function dispatch(
  invocation: Invocation,
  spec: CommandSpec | undefined,
  rest: readonly string[],
  tokens: readonly Token[],
): Promise<number> {
  const program = buildProgram(invocation);
  if (!spec) {
    for (const each of COMMANDS) addCommand(program, each);
    if (rest.length === 0) {
      program.outputHelp();
      return 0;
    }
    // No command was named, so commander ends in help, the version or an error.
    program.parse(respell(tokens, []).words, { from: "user" });
    return 0;
  }
  spec.checkOperands?.(tokens.flatMap((token) => (token.kind === "positional" ? token.value : [])));
  const command = addCommand(program, spec);
  const { words, switches } = respell(tokens, spec.flags);
  command.parse(words, { from: "user" });
  const flags = { ...command.opts(), ...switches };
  invocation.start(flags.verbose === true);
  return spec.run(invocation, flags, command.args);
}

/** Runs one command line, and resolves with its exit code. */
export async function runProgram(words: readonly string[]): Promise<number> {
  const name = parse(process.argv[1] ?? "").name === "kubectl-trueup" ? "kubectl trueup" : "trueup";
  const { spec, rest } = findCommand(COMMANDS, words);
  const tokens = tokensOf(rest, spec?.flags ?? [FLAG.output]);
  const invocation = new Invocation(name, lastValue(tokens, "output"));
  try {
    return await dispatch(invocation, spec, rest, tokens);
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) return 0;
    const { reportFailure } = await import("./targets/report.js");
    const cause = error instanceof CommanderError ? usageError(error, name, spec) : error;
    const merging = spec?.name === "merge" || lastValue(tokens, "mode") === "merge";
    const about = { stack: lastValue(tokens, "stack") ?? null, context: lastValue(tokens, "context") ?? "" };
    return await reportFailure(invocation, cause, { ...about, mode: merging ? "merge" : "set" }, spec);
  } finally {
    invocation.close();
  }
}
