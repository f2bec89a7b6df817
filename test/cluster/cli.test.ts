import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { files, startTrueup, toYaml, trueup } from "../support/cli.js";
import { eventually, freshNamespace, get, list, patch, plane } from "../support/cluster.js";
import { gate, startProxy } from "../support/proxy.js";

const configMap = (name, data = { a: "1" }) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name },
  data,
});
const secret = (password) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name: "db" },
  stringData: { password },
});

async function scene(contents) {
  const namespace = await freshNamespace();
  const cwd = files(contents);
  const stack = ["--stack", `${namespace}/web`];
  return {
    namespace,
    cwd,
    stack,
    input: ["-f", "k8s", ...stack],
    run: (args, options = {}) => trueup(args, { cwd, ...options }),
    names: async () => {
      const all = await list({ kind: "ConfigMap", namespace }, "applyset.kubernetes.io/part-of");
      return all.map(({ metadata }) => metadata.name);
    },
  };
}

test("a stack's life, with each exit code and results alone on stdout", async () => {
  const { namespace, cwd, stack, input, run, names } = await scene({ "k8s/a.yaml": configMap("a") });
  const [planned, unasked] = await Promise.all([
    run(["plan", ...input, "--detailed-exitcode"]),
    run(["set", ...input], { stdin: "y\n" }),
  ]);
  expect(planned).toMatchObject({ code: 2, stderr: "" });
  expect(planned.stdout).toBe(
    `Stack ${namespace}/web on local (set)\n\n  + ConfigMap ${namespace}/a\n\n1 to create. Nothing was changed.\n`,
  );
  expect(unasked).toMatchObject({
    code: 3,
    stdout: planned.stdout,
    stderr: expect.stringContaining("--yes"),
  });
  expect(await names()).toEqual([]);

  const first = await run(["set", ...input, "--yes"]);
  expect(first).toMatchObject({
    code: 0,
    stderr: "",
    stdout: expect.stringMatching(/Done: 1 created. Revision 1.\n$/),
  });
  const upToDate = `Stack ${namespace}/web on local (set) is up to date: 1 unchanged.\n`;
  expect(await run(["set", ...input])).toMatchObject({ code: 0, stderr: "", stdout: upToDate });

  files({ "k8s/a.yaml": configMap("a", { a: "2" }) }, cwd);
  expect((await run(["set", ...input, "-y", "-o", "json"])).json).toMatchObject({
    outcome: "applied",
    revision: 2,
  });
  const live = { kind: "ConfigMap", namespace, name: "a" };
  await patch(live, { data: { a: "3" } }, { manager: "kubectl-edit" });
  const [status, owners, history, stacks, conflict] = await Promise.all([
    run(["status", ...stack, "--detailed-exitcode"]),
    run(["owners", "cm/a", "-n", namespace]),
    run(["history", ...stack, "-o", "markdown"]),
    run(["list", "-n", namespace]),
    run(["merge", ...input, "--yes"]),
  ]);
  expect(status).toMatchObject({
    code: 2,
    stdout: expect.stringContaining('data.a   "3" → "2"   was set by kubectl-edit'),
  });
  expect(owners.stdout).toMatch(/^data.a +kubectl-edit +just now +"3"$/m);
  expect(history.stdout).toMatch(/^\| `2` \|.*`admin`.*`1 updated` \|$/m);
  expect(stacks.stdout).toMatch(/\/web +1 +set +2 +applied just now\n$/);
  expect(conflict.code).toBe(3);
  expect(conflict.stdout).toMatch(
    /"3" → "2" +conflict: owned by kubectl-edit.*anyway: --force-conflicts\n$/s,
  );
  // A completion gives up on a cluster that takes two seconds.
  const complete = () => run(["__complete", "--", "status", "--stack", `${namespace}/`]);
  await eventually(async () => expect((await complete()).stdout).toBe(`${namespace}/web\n`));

  expect((await run(["rollback", ...stack, "--yes"])).code).toBe(0);
  expect((await get(live)).data).toEqual({ a: "1" });
  expect((await run(["delete", ...stack, "--yes"])).stdout).toContain("Done: 1 deleted.");
  expect(await names()).toEqual([]);
});

test("a saved plan gets its Secret values again, and -v shows neither them nor the token", async () => {
  const { namespace, cwd, stack, run } = await scene({});
  const stdin = toYaml(secret("canary-value"));
  const saved = await run(["plan", "-f", "-", ...stack, "--out", "saved.plan", "-v"], { stdin });
  expect(saved.stderr).toMatch(/^\[\d+\.\d+s\] GET \/api\S* 200 in \d+ ms$/m);
  const without = await run(["run", "saved.plan"]);
  expect(without).toMatchObject({ code: 1, stderr: expect.stringContaining("again with -f") });
  const done = await run(["run", "saved.plan", "-f", "-", "-v"], { stdin });
  expect(done.code).toBe(0);
  expect((await get({ kind: "Secret", namespace, name: "db" })).data.password).toBe(btoa("canary-value"));
  const seen = JSON.stringify([saved, without, done]) + readFileSync(join(cwd, "saved.plan"), "utf8");
  for (const hidden of ["canary-value", btoa("canary-value"), plane().credentials.token])
    expect(seen).not.toContain(hidden);
});

test("a closed pipe does not stop a run", async () => {
  const { cwd, input, names } = await scene({ "k8s/a.yaml": [configMap("a"), configMap("b")] });
  const { child, done } = startTrueup(["set", ...input, "--yes", "-v"], { cwd });
  child.stdout.destroy();
  child.stderr.destroy();
  expect((await done).code).toBe(0);
  expect(await names()).toEqual(["a", "b"]);
});

test("SIGTERM stops a run, which reports each change and leaves the stack free", async () => {
  const { cwd, input, run, names } = await scene({
    "k8s/a.yaml": ["a", "b", "c"].map((name) => configMap(name)),
  });
  const held = gate();
  let writes = 0;
  const proxy = await startProxy(({ write, path }) =>
    write && path.includes("/configmaps") && ++writes === 2 ? held.hold() : "pass",
  );
  const { child, output, done } = startTrueup(["set", ...input, "-y", "--concurrency=1", "-o=json"], {
    cwd,
    as: proxy,
  });
  await held.reached;
  child.kill("SIGTERM");
  await expect.poll(() => output.stderr, { timeout: 30_000 }).toMatch(/Stopping|interrupted/);
  held.open();
  const { code, json } = await done;
  expect([code, json.outcome, json.errors[0].code]).toEqual([1, "failed", "interrupted"]);
  expect([json.changes[0].state, json.changes[2].state]).toEqual(["done", "skipped"]);
  expect(await names()).not.toContain("c");
  expect((await run(["set", ...input, "-y"])).code).toBe(0);
});

test("a second signal ends a run that cannot stop cleanly", async () => {
  const { cwd, input } = await scene({ "k8s/a.yaml": configMap("a") });
  const held = gate();
  let stuck = false;
  const proxy = await startProxy(({ write, path }) => {
    stuck ||= write && path.includes("/configmaps");
    return stuck ? held.hold() : "pass";
  });
  const { child, output, done } = startTrueup(["set", ...input, "-y"], { cwd, as: proxy });
  await held.reached;
  child.kill("SIGINT");
  await expect.poll(() => output.stderr, { timeout: 30_000 }).toContain("A second signal");
  child.kill("SIGINT");
  expect((await done).code).toBe(130);
});

test("bad input ends a run at once, with control characters in a file's name escaped", async () => {
  const { namespace, input, run } = await scene({ "k8s/\x1b[2J\x9b.yaml": "kind: [" });
  const { code, json, stdout, stderr } = await run(["set", ...input, "-y", "-o", "json"]);
  expect(code).toBe(1);
  expect(json).toMatchObject({
    stack: `${namespace}/web`,
    outcome: "failed",
    errors: [{ source: { file: "k8s/\x1b[2J\x9b.yaml" } }],
  });
  expect(stderr).toMatch(/^error: k8s\/\\u001b\[2J\\u009b.yaml:1: /);
  expect(stdout).not.toContain("\x9b");
});
