// What users may rely on. To add to a pin on purpose, edit it or run this file with --update, and read the diff.
import type { Argument, Option } from "commander";
import { expect, test } from "vitest";
import { COMMANDS } from "../../../src/cli/commands.js";
import { CONNECTION_FLAGS } from "../../../src/cli/flags/shared.js";
import * as library from "../../../src/index.js";

const choices = ({ argChoices }: Option | Argument) => (argChoices ? ` (${argChoices.join("|")})` : "");

function flagLine(flag: Option): string {
  const value = flag.required ? " VALUE" : flag.optional ? "[=VALUE]" : "";
  return `  ${flag.long ?? ""}${value}${choices(flag)}${flag.short ? `, ${flag.short}` : ""}`;
}

function operandText(operand: Argument): string {
  const text = `${operand.name().toUpperCase()}${operand.variadic ? "..." : ""}${choices(operand)}`;
  return operand.required ? text : `[${text}]`;
}

test("the commands and their flags are the pinned ones", async () => {
  const blocks = COMMANDS.map(({ name, operands = [], flags }) => {
    const connects = CONNECTION_FLAGS.every((flag) => flags.includes(flag));
    const own = flags.filter((flag) => !(connects && CONNECTION_FLAGS.includes(flag)));
    const heading = [name, ...operands.map(operandText)].join(" ");
    return [heading, ...own.map(flagLine).sort(), ...(connects ? ["  and the connection flags"] : [])];
  });
  const all = [...blocks.sort(), ["connection flags", ...CONNECTION_FLAGS.map(flagLine).sort()]];
  await expect(all.map((lines) => `${lines.join("\n")}\n`).join("\n")).toMatchFileSnapshot(
    "pins/commands.txt",
  );
});

test("the library exports these values and no others", () => {
  expect(Object.keys(library).sort()).toEqual([
    "RunError",
    "TrueupError",
    "connect",
    "execute",
    "plan",
    "planDelete",
    "readManifests",
  ]);
});
