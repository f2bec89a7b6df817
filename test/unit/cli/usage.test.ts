import { spawn } from "node:child_process";
import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import manifest from "../../../package.json" with { type: "json" };
import { succeed } from "../../../tools/run.js";
import { commandPath, commandRunner, files, trueup } from "../../support/cli.js";
import { isolated } from "../../support/programs.js";

test("the version is printed, and help uses the name that it was called by", async () => {
  expect((await trueup(["--version"])).stdout).toBe(`${manifest.version}\n`);
  const plugin = join(files(), "kubectl-trueup");
  symlinkSync(commandPath(), plugin);
  const help = await succeed(commandRunner(), [plugin, "help", "set"], isolated());
  expect(help).toMatch(/^Usage: kubectl trueup set .*Examples:.*\n {2}kubectl trueup set -f/s);
});

test.each([
  ["sett", "Did you mean set?"],
  ["set --tokn=canary", "Did you mean --token?"],
  ["set -f a.yaml b.yaml", "Each file needs its own -f"],
  ["merge --max-deletes=many", "--max-deletes takes a whole number"],
  ["delete --stack a -f k8s", "takes no -f"],
  ["sync", "no manifests"],
  ["run missing.plan", "cannot read the plan"],
  ["list --kubeconfig missing", "missing"],
])("%s -o json fails with one document that has the contract's keys", async (line, message) => {
  const { code, json, stdout, stderr } = await trueup([...line.split(" "), "-ojson"]);
  expect(code).toBe(1);
  expect(json).toMatchObject({ formatVersion: 1, outcome: "failed", changes: [], summary: { blocked: 0 } });
  expect(json).toMatchObject({
    mode: line.startsWith("merge") ? "merge" : "set",
    errors: [{ message: expect.stringContaining(message) }],
  });
  expect(json).toHaveProperty("stack");
  expect(json.targets).toEqual(line === "sync" ? [] : undefined);
  expect(stderr).toContain(message);
  expect(stdout + stderr).not.toMatch(/canary|\n\s+at /);
});

test("init writes a config with portable paths, and never overwrites one", async () => {
  const cwd = files();
  const args = ["init", "-Rf", join(cwd, "k8s", "web"), "--stack", "shop/web", "--context", "no", "--schema"];
  expect((await trueup(args, { cwd })).code).toBe(0);
  const written = `# yaml-language-server: $schema=trueup.schema.json
version: 1
targets:
  web:
    stack: shop/web
    sources:
      - k8s/web
    recursive: true
    context: 'no'
`;
  expect(JSON.parse(readFileSync(join(cwd, "trueup.schema.json"), "utf8")).required).toContain("targets");
  expect(await trueup(["init", "-f", "x", "--stack", "y"], { cwd })).toMatchObject({ code: 1, stdout: "" });
  expect(readFileSync(join(cwd, "trueup.yaml"), "utf8")).toBe(written);
});

test("init writes a chart's folder as a Helm source", async () => {
  const cwd = files({ "chart/Chart.yaml": "name: x" });
  await trueup(["init", "-f", "chart", "--stack", "shop/web"], { cwd });
  expect(readFileSync(join(cwd, "trueup.yaml"), "utf8")).toContain("- helm: chart\n        release: web\n");
});

test("the bare command shows its help, and a stray word gets the flag that it lacks", async () => {
  const [bare, stray] = await Promise.all([trueup([]), trueup(["delete", "web"])]);
  expect(bare).toMatchObject({ code: 0, stdout: expect.stringContaining("Usage: trueup"), stderr: "" });
  expect(stray.stderr).toContain("Name a stack with --stack.");
});

test.each([
  ["-f https://me:canary@example.com/a.yaml --stack a", "credentials"],
  ["-f k8s --stack Shop", "not a stack name"],
])("init %s writes nothing", async (line, message) => {
  const cwd = files();
  const { code, stderr } = await trueup(["init", ...line.split(" ")], { cwd });
  expect([code, existsSync(join(cwd, "trueup.yaml"))]).toEqual([1, false]);
  expect(stderr).toContain(message);
  expect(stderr).not.toContain("canary");
});

test("bash completes commands, flags, choices, targets and contexts with awkward names", async () => {
  const contexts = ["arn:aws:eks:prod", "a b;c"].map((name) => ({ name, context: {} }));
  const cwd = files({
    kubeconfig: { contexts },
    "trueup.yaml": { version: 1, targets: { prod: { stack: "a", sources: ["b"] } } },
    "completion.bash": (await trueup(["completion", "bash"])).stdout,
  });
  const script = `
    trueup() { "$NODE" "$COMMAND" "$@"; }
    source completion.bash
    tab() { COMP_LINE="trueup $1"; COMP_POINT=\${#COMP_LINE}; _trueup trueup "$2"; echo "\${COMPREPLY[*]}"; }
    tab ro ro; tab "set --force" --force; tab "plan --mode " ""; tab "sync p" p
    tab "list --context=arn:aws:e" e; tab "list --context a" a`;
  const env = { NODE: commandRunner(), COMMAND: commandPath(), KUBECONFIG: "kubeconfig" };
  expect((await succeed("bash", ["--norc", "-c", script], isolated({ cwd, env }))).split("\n")).toEqual([
    ...["rollback", "--force-conflicts", "set merge", "prod", "eks:prod", "a\\ b\\;c arn:aws:eks:prod", ""],
  ]);
});

test.each([
  ["set --allow dataloss", '"dataloss" is not a guard'],
  ["apply -l a=(", "selector"],
])("%s is refused while stdin is still open", async (line, message) => {
  const child = spawn(
    commandRunner(),
    [commandPath(), ...line.split(" "), "-f", "-", "--server", "https://127.0.0.1:1"],
    isolated(),
  );
  onTestFinished(() => void child.kill());
  expect(await text(child.stderr)).toContain(message);
});
