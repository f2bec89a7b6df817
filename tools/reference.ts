// Writes the files that are generated from the definitions: node --import tsx tools/reference.ts
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { Argument, Option } from "commander";
import type { CommandSpec } from "../src/cli/command.js";
import { COMMANDS } from "../src/cli/commands.js";
import { CONNECTION_FLAGS } from "../src/cli/flags/shared.js";
import { jsonSchemaText } from "../src/config/schema.js";
import { fromRoot } from "./paths.js";
import { succeed } from "./run.js";

const INTRODUCTION = `# Commands

<!-- Generated from src/cli by: node --import tsx tools/reference.ts -->

Results go to stdout. Progress, prompts, warnings and errors go to stderr. Flags are spelled as in kubectl:
\`-n shop\`, \`-nshop\`, \`-n=shop\`, \`--wait=false\`. A duration is written like \`90s\`, \`5m\` or \`1h30m\`.

| Exit | Meaning |
|---|---|
| 0 | done, or nothing to do |
| 1 | an error: bad input, refused by the server, unreachable, not ready in time, interrupted |
| 2 | with \`--detailed-exitcode\`: \`plan\` has changes, or \`status\` found drift or a failure |
| 3 | stopped for safety before any change: a guard, a conflict, not confirmed, locked, a stale plan |

[Output](output.md) explains plans, prompts, JSON and Markdown.`;

function table(heading: string, items: readonly (Option | Argument)[]): string {
  const rows = items.map((item) => {
    const term = "flags" in item ? item.flags.replace(" [", "[=") : item.name().toUpperCase();
    const choices = item.argChoices
      ? ` (${item.argChoices.map((choice) => `\`${choice}\``).join(", ")})`
      : "";
    return `| \`${term}\` | ${item.description}${choices} |`.replace(/(?<=\S)\|(?=\S)/g, "\\|");
  });
  return rows.length > 0 ? [`| ${heading} | Meaning |`, "|---|---|", ...rows].join("\n") : "";
}

function section({ name, summary, details, operands = [], flags, examples }: CommandSpec): string[] {
  const own = flags.filter((flag) => !flag.hidden && !CONNECTION_FLAGS.includes(flag));
  const connects = flags.some((flag) => CONNECTION_FLAGS.includes(flag));
  const shown = examples.map(([purpose, words]) => `# ${purpose}\ntrueup ${words}`);
  return [
    `## ${name}`,
    [summary, details].filter(Boolean).join(" "),
    `\`\`\`sh\n${shown.join("\n\n")}\n\`\`\``,
    table("Argument", operands),
    table("Flag", own),
    connects ? "It also takes the [connection flags](#connection-flags)." : "",
  ];
}

function commandsPage(): string {
  const commands = COMMANDS.filter(({ hidden }) => !hidden);
  const index = commands.map(({ name, summary }) => `| [\`${name}\`](#${name}) | ${summary} |`);
  const parts = [
    INTRODUCTION,
    ["| Command | Does |", "|---|---|", ...index].join("\n"),
    ...commands.flatMap(section),
    "## Connection flags",
    table("Flag", CONNECTION_FLAGS),
  ];
  return `${parts.filter(Boolean).join("\n\n")}\n`;
}

/** Each file's path in the project, and what it must hold. */
export const GENERATED = { "docs/commands.md": commandsPage(), "docs/trueup.schema.json": jsonSchemaText() };

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const [path, text] of Object.entries(GENERATED)) writeFileSync(fromRoot(path), text);
  const biome = fromRoot("node_modules/@biomejs/biome/bin/biome");
  await succeed(process.execPath, [biome, "format", "--write", ...Object.keys(GENERATED)], {
    cwd: fromRoot(""),
  });
}
