import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { findCommand } from "../../../src/cli/command.js";
import { COMMANDS } from "../../../src/cli/commands.js";
import { respell, tokensOf } from "../../../src/cli/flags/spelling.js";
import { parseConfig } from "../../../src/config/load.js";
import { fromRoot } from "../../../tools/paths.js";
import { GENERATED } from "../../../tools/reference.js";

test.each(Object.keys(GENERATED))("%s is current (node --import tsx tools/reference.ts)", (path) => {
  const withoutLayout = (text) => text.replace(/\s+|-{3,}/g, "");
  expect(withoutLayout(readFileSync(fromRoot(path), "utf8"))).toBe(withoutLayout(GENERATED[path]));
});

test("every command has examples, which use only its own flags", () => {
  for (const { name, examples, flags } of COMMANDS.filter(({ hidden }) => !hidden)) {
    expect(examples.length, name).toBeGreaterThan(0);
    const used = examples.flatMap(([, words]) => tokensOf(words.split(" "), flags));
    const names = used.filter(({ kind }) => kind === "option").map((token) => token.name);
    expect(
      flags.map((flag) => flag.name()),
      name,
    ).toEqual(expect.arrayContaining(names));
  }
});

test("the config page's examples are valid, and it explains every key", () => {
  const page = readFileSync(fromRoot("docs/config.md"), "utf8");
  const examples = [...page.matchAll(/```yaml\n(version:.*?)```/gs)];
  expect(examples.length).toBeGreaterThan(1);
  for (const [, text] of examples) parseConfig(Buffer.from(text), "docs/config.md", "/");
  const keys = Object.keys(JSON.parse(GENERATED["docs/trueup.schema.json"]).definitions.settings.properties);
  expect(keys.filter((key) => !page.includes(`\`${key}\``))).toEqual([]);
});

test.each([
  ["-n shop plan -Rf k8s", ["--namespace=shop", "--filename=k8s"], { recursive: true }],
  ["plan -nshop -o=json -f -", ["--namespace=shop", "--output=json", "--filename=-"], {}],
  ["plan --recursive=false --prune=false", [], { recursive: false, prune: false }],
  ["plan --no-prune -R=FALSE", [], { recursive: false, prune: false }],
  ["plan --dry-run prod", ["--dry-run=server", "prod"], {}],
  ["--context list plan --dry-run=client", ["--context=list", "--dry-run=client"], {}],
  ["plan -l a=b --stack=", ["--selector=a=b", "--stack="], {}],
  ["plan -f C:\\k8s\\a.yaml", ["--filename=C:\\k8s\\a.yaml"], {}],
])("%s is read as kubectl would", (line, words, switches) => {
  const { spec, rest } = findCommand(COMMANDS, line.split(" "));
  expect(spec.name).toBe("plan");
  expect(respell(tokensOf(rest, spec.flags), spec.flags)).toEqual({ words, switches });
});
