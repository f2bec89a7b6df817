// The files that the command itself writes: saved plans and temporary folders.
import { chmodSync, linkSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { files, trueup } from "../support/cli.js";
import { freshNamespace } from "../support/cluster.js";
import { configMap } from "./safety/support.js";

test.concurrent("plan --out replaces the file whole, through a link and with its permissions", async () => {
  const cwd = files({ "k8s/a.yaml": configMap("a"), "k8s/web.plan": "old" });
  const file = join(cwd, "k8s/web.plan");
  chmodSync(file, 0o600);
  symlinkSync(file, join(cwd, "link"));
  // A second name for the old file stands for a reader that has it open.
  linkSync(file, join(cwd, "open"));
  const args = ["plan", "-f", "k8s", "-n", await freshNamespace(), "--out", "link"];
  expect((await trueup(args, { cwd })).code).toBe(0);
  expect(JSON.parse(readFileSync(file, "utf8")).plan.summary.create).toBe(1);
  expect(readFileSync(join(cwd, "open"), "utf8")).toBe("old");
  expect([lstatSync(join(cwd, "link")).isSymbolicLink(), statSync(file).mode & 0o777]).toEqual([true, 0o600]);
  expect(readdirSync(join(cwd, "k8s"))).toEqual(["a.yaml", "web.plan"]);
});

test.concurrent("plan --out overwrites no manifest, config or file that a renderer may read", async () => {
  const namespace = await freshNamespace();
  const cwd = files({
    "trueup.yaml": { version: 1, targets: { web: { stack: `${namespace}/web`, sources: ["k8s"] } } },
    "k8s/a.yaml": configMap("a"),
    "base/kustomization.yaml": { resources: ["b.yaml"] },
    "base/b.yaml": configMap("b"),
    "earlier.plan": '{\n  "formatVersion": 1\n}\n',
  });
  symlinkSync("k8s/a.yaml", join(cwd, "link"));
  const contents = () =>
    ["trueup.yaml", "k8s/a.yaml", "base/b.yaml"].map((name) => readFileSync(join(cwd, name), "utf8"));
  const before = contents();
  const lines = [
    "--out link",
    "--out trueup.yaml",
    "-k base --out base/b.yaml",
    "-k base --out earlier.plan",
  ];
  const results = await Promise.all(
    lines.map((line) => trueup(["plan", "-n", namespace, ...line.split(" ")], { cwd })),
  );
  expect(results.map(({ code, stderr }) => [code, stderr.includes("an input of")])).toEqual([
    [1, true],
    [1, true],
    [1, true],
    [0, false],
  ]);
  expect(contents()).toEqual(before);
});

test.concurrent("a temporary folder that cannot be written is an ordinary error", async () => {
  const cwd = files({ "a.yaml": configMap("a") });
  const options = { cwd, env: { TMPDIR: join(cwd, "missing") } };
  const results = await Promise.all([
    trueup(["diff", "-f", "a.yaml"], options),
    trueup(["plan", "-f", `git::${cwd}`], options),
  ]);
  const stderr = expect.stringMatching(
    /^error: cannot write to the temporary folder .*missing .*\s+TMPDIR\n$/,
  );
  expect(results).toMatchObject([
    { code: 2, stderr },
    { code: 1, stderr },
  ]);
});
