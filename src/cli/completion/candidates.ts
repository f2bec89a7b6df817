import type { Argument, Option } from "commander";
import { contextNames } from "../../cluster/connect.js";
import { GUARD_NAMES } from "../../core/guards/allow.js";
import { printable } from "../../render/escape.js";
import { type CommandSpec, findCommand } from "../command.js";
import type { Flags } from "../flags/shared.js";
import { lastValue, tokensOf } from "../flags/spelling.js";
import type { Invocation } from "../invocation.js";
import { configFor, connectFor, hostOf, targetOf } from "../targets/index.js";

const FILES = ":files";
/** A key press must not wait for a cluster that is down. */
const MAX_WAIT_MS = 2000;

type Lookup = (invocation: Invocation, flags: Flags) => Promise<readonly string[]>;

const stacks: Lookup = async (invocation, flags) => {
  const { listStacks } = await import("../../commands/stacks.js");
  // With - among a target's sources, its credential plugin does not get the terminal.
  const connection = await connectFor(invocation, targetOf(invocation, { ...flags, filename: ["-"] }));
  const hooks = { signal: AbortSignal.timeout(MAX_WAIT_MS) };
  const found = await listStacks(connection, flags.namespace ?? "", hooks).catch(() =>
    listStacks(connection, flags.namespace ?? connection.namespace, hooks),
  );
  return found.map(({ stack }) => stack);
};

const files: Lookup = async () => [FILES];

/** What completes a value, by the value's name, as in `--stack <stack>`. */
const LOOKUPS: Readonly<Record<string, Lookup>> = {
  file: files,
  folder: files,
  source: files,
  stack: stacks,
  guard: async () => GUARD_NAMES,
  context: (invocation, flags) => contextNames(flags, hostOf(invocation, false)),
  target: async (invocation, flags) =>
    (await configFor(invocation, flags))?.targets.map(({ name }) => name) ?? [],
};

function valueName(of: Option | Argument): string {
  return "flags" in of ? (/<(\w+)>/.exec(of.flags)?.[1] ?? "") : of.name();
}

async function choices(
  invocation: Invocation,
  commands: readonly CommandSpec[],
  earlier: readonly string[],
  word: string,
): Promise<readonly string[]> {
  const { spec, rest } = findCommand(commands, earlier);
  const options = spec?.flags ?? commands.flatMap(({ flags }) => flags);
  const inline = /^--[^=]+(?==)/.exec(word)?.[0];
  const flag = inline ?? earlier.at(-1);
  const option = options.find(
    (each) => flag && [each.long, each.short].includes(flag) && (inline || each.required),
  );
  if (!option && !spec) return commands.filter(({ hidden }) => !hidden).map(({ name }) => name);
  if (!option && word.startsWith("-")) {
    return [...options.flatMap(({ hidden, long }) => (hidden || !long ? [] : long)), "--help"];
  }
  const slot = option ?? spec?.operands?.[0];
  if (!slot) return [];
  const tokens = tokensOf(rest, options);
  const given = ["kubeconfig", "context", "namespace", "config"].map((name) => [
    name,
    lastValue(tokens, name),
  ]);
  return slot.argChoices ?? LOOKUPS[valueName(slot)]?.(invocation, Object.fromEntries(given)) ?? [];
}

/** The ways to complete the last word. Whatever goes wrong, there are just none. */
export async function candidates(
  invocation: Invocation,
  commands: readonly CommandSpec[],
  words: readonly string[],
): Promise<string[]> {
  const word = words.at(-1) ?? "";
  const all = await choices(invocation, commands, words.slice(0, -1), word).catch(() => []);
  const typed = word.replace(/^--[^=]+=/, "");
  return all.filter(
    (choice) => choice === FILES || (choice.startsWith(typed) && printable(choice) === choice),
  );
}
