import { readdirSync, readFileSync } from "node:fs";
import { load } from "js-yaml";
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

test("actionlint finds a mistake in the example", async () => {
  const cwd = files({ "broken.yml": read(EXAMPLE).replace("steps.plan.outcome", "steps.typo.outcome") });
  expect((await actionlint(["broken.yml"], { cwd, check: false })).stdout).toContain('"typo" is not defined');
});

test("CI covers the oldest supported Node and the pinned Kubernetes", () => {
  const { matrix } = (load(read(".github/workflows/ci.yml")) as Loose).jobs.test.strategy;
  expect(matrix.node).toContain(/\d+/.exec(JSON.parse(read("package.json")).engines.node)?.[0]);
  expect(matrix.kubernetes).toContain(pinnedPackages().find(({ name }) => name === "kubernetes")?.version);
});
