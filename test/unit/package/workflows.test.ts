import { readdirSync, readFileSync } from "node:fs";
import { dump, load } from "js-yaml";
import { expect, test } from "vitest";
import { fromRoot } from "../../../tools/paths.js";
import { pinnedPackages } from "../../../tools/programs/packages.js";
import { files } from "../../support/files.js";
import type { Loose } from "../../support/objects.js";
import { actionlint } from "../../support/programs.js";

const read = (path: string) => readFileSync(fromRoot(path), "utf8");
const EXAMPLE = "examples/pull-request/trueup.yml";

test("the project's workflows and the example pass actionlint", async () => {
  const own = readdirSync(fromRoot(".github/workflows")).map((name) => `.github/workflows/${name}`);
  expect(own.length).toBeGreaterThan(0);
  const { code, stdout } = await actionlint([...own, EXAMPLE], { cwd: fromRoot(""), check: false });
  expect({ code, stdout }).toEqual({ code: 0, stdout: "" });
});

/**
 * What actionlint says of the action. It reads an action's description only where a workflow uses a local copy, and
 * steps only in a workflow, so it gets one of each.
 */
async function lintAction(action: string, example = read(EXAMPLE)): Promise<string> {
  const { inputs, outputs, runs } = load(action) as Loose;
  const each = (object: object, value: (entry: Loose) => unknown) =>
    Object.fromEntries(Object.entries(object).map(([name, entry]) => [name, value(entry)]));
  const job = { "runs-on": "ubuntu-24.04", outputs: each(outputs, ({ value }) => value), steps: runs.steps };
  const on = { workflow_call: { inputs: each(inputs, () => ({ type: "string" })) } };
  const cwd = files({
    ".git/HEAD": "",
    "action.yml": action,
    ".github/workflows/example.yml": example.replace(/OWNER\/trueup@\S+/g, "./"),
    ".github/workflows/steps.yml": dump({ on, jobs: { job } }),
  });
  const { stdout, stderr } = await actionlint([], { cwd, check: false });
  return stdout + stderr;
}

test("the action passes actionlint, which finds a mistake in a step or in the example's inputs", async () => {
  const action = read("action.yml");
  expect(await lintAction(action)).toBe("");
  const found = await lintAction(
    action.replace("inputs.comment ==", "inputs.typo =="),
    read(EXAMPLE).replace("args:", "arguments:"),
  );
  expect(found).toContain('"typo" is not defined');
  expect(found).toContain('input "arguments" is not defined');
});

test("CI covers the oldest supported Node and the pinned Kubernetes", () => {
  const { matrix } = (load(read(".github/workflows/ci.yml")) as Loose).jobs.test.strategy;
  expect(matrix.node).toContain(/\d+/.exec(JSON.parse(read("package.json")).engines.node)?.[0]);
  expect(matrix.kubernetes).toContain(pinnedPackages().find(({ name }) => name === "kubernetes")?.version);
});
