import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, inject, test } from "vitest";
import { send } from "../../tools/control-plane/access.js";
import { files, trueup } from "../support/cli.js";
import { freshNamespace, get, plane, startOtherPlane, uniqueName } from "../support/cluster.js";
import { startProxy } from "../support/proxy.js";

const configMap = (name, value = "1") => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name },
  data: { value },
});
const outcomes = ({ json }) => json.targets.map(({ target, outcome }) => `${target} ${outcome}`);

let others = [];
beforeAll(async () => {
  const options = { controllerManager: false };
  others = await Promise.all([startOtherPlane(options), startOtherPlane(options)]);
});
afterAll(() => Promise.all(others.map((other) => other.stop())));

test("one sync drives three clusters, and an invalid object for the third leaves all untouched", async () => {
  const planes = [plane(), ...others];
  const namespace = uniqueName();
  for (const each of planes)
    await send(each, "POST", "/api/v1/namespaces", { body: { metadata: { name: namespace } } });
  const contents = (kind) =>
    Promise.all(
      planes.map(async (each) => {
        const { items } = JSON.parse(
          (await send(each, "GET", `/api/v1/namespaces/${namespace}/${kind}`)).text,
        );
        return items.map(({ metadata }) => metadata.name).filter((name) => name !== "kube-root-ca.crt");
      }),
    );
  const [one, two, three] = planes.map(({ kubeconfig }) => ({ kubeconfig }));
  const root = files({
    "trueup.yaml": {
      version: 1,
      defaults: { stack: `${namespace}/web`, sources: ["base"] },
      targets: { one, two: { ...two, wave: 1 }, three: { ...three, wave: 1, sources: ["base", "extra"] } },
    },
    "base/a.yaml": configMap("a"),
    "extra/b.yaml": { ...configMap("b"), dta: {} },
  });
  const cwd = join(root, "base");

  const refused = await trueup(["sync", "--yes", "-o", "json"], { cwd });
  expect([refused.code, ...outcomes(refused)]).toEqual([1, "one stopped", "two stopped", "three failed"]);
  expect(refused.stderr).toMatch(/^error: three: extra\/b.yaml:1: .*dta/m);
  expect([await contents("configmaps"), await contents("secrets")].flat(2)).toEqual([]);

  files({ "extra/b.yaml": configMap("b") }, root);
  const synced = await trueup(["sync", "--yes"], { cwd });
  expect(synced).toMatchObject({ code: 0, stderr: "" });
  expect(synced.stdout).toMatch(
    /\none .* applied +Done: 1 created.*\ntwo .* applied .*\nthree .* applied +Done: 2 created/,
  );
  expect(await contents("configmaps")).toEqual([["a"], ["a"], ["a", "b"]]);
  const status = await trueup(["status", "--detailed-exitcode", "-o", "json"], { cwd });
  expect([status.code, ...status.json.targets.map(({ members }) => members.length)]).toEqual([0, 1, 1, 2]);
});

test("a pinned target refuses another cluster", async () => {
  const cwd = files({ "k8s/a.yaml": configMap("a") });
  const stack = `default/${uniqueName()}`;
  await trueup(["init", "-f", "k8s", "--stack", stack, "--pin"], { cwd, as: others[0] });
  const [right, wrong] = await Promise.all([
    trueup(["plan"], { cwd, as: others[0] }),
    trueup(["sync", "-y"], { cwd, as: others[1] }),
  ]);
  expect(right).toMatchObject({ code: 0, stdout: expect.stringContaining("1 to create") });
  expect(wrong).toMatchObject({ stdout: "", stderr: expect.stringContaining("cluster") });
  expect(wrong.code).not.toBe(0);
  expect((await send(others[1], "GET", "/api/v1/namespaces/default/configmaps/a")).status).toBe(404);
});

test("waves run in order, from one reading of their source, and a failed wave stops the later ones", async () => {
  const [late, early, broken] = await Promise.all([freshNamespace(), freshNamespace(), freshNamespace()]);
  const as = await startProxy(({ write, path }) =>
    write && path.includes(`${broken}/configmaps`)
      ? { status: 403, body: { kind: "Status", message: "no" } }
      : "pass",
  );
  const cwd = files({
    "trueup.yaml": {
      version: 1,
      defaults: { stack: "web", sources: [{ kustomize: "." }] },
      targets: {
        late: { namespace: late, wave: 2 },
        broken: { namespace: broken, wave: 1 },
        early: { namespace: early },
      },
    },
    "kustomization.yaml": { resources: ["a.yaml"] },
    "a.yaml": configMap("a"),
  });
  const counting = `#!/bin/sh\necho run >> "${cwd}/runs"\nexec "${inject("programs")}/kustomize" "$@"\n`;
  writeFileSync(join(cwd, "kustomize"), counting, { mode: 0o755 });
  const result = await trueup(["sync", "-y", "-o", "json"], {
    cwd,
    as,
    env: { PATH: `${cwd}:${process.env.PATH}` },
  });
  expect([result.code, ...outcomes(result)]).toEqual([1, "late stopped", "broken failed", "early applied"]);
  expect(await get({ kind: "ConfigMap", namespace: early, name: "a" })).toBeDefined();
  expect(as.requests.filter(({ write, path }) => write && path.includes(late))).toEqual([]);
  expect(readFileSync(join(cwd, "runs"), "utf8")).toBe("run\n");
});

test("two targets with one stack on one cluster are refused", async () => {
  const stack = `${await freshNamespace()}/web`;
  const cwd = files({
    "trueup.yaml": {
      version: 1,
      defaults: { stack },
      targets: { a: { sources: ["a.yaml"] }, b: { sources: ["b.yaml"] } },
    },
    "a.yaml": configMap("a"),
    "b.yaml": configMap("b"),
  });
  expect(await trueup(["sync", "-y"], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("a, b: these targets"),
  });
});

test("a target's saved plan runs from another folder, with the inline values that the file leaves out", async () => {
  const namespace = await freshNamespace();
  const target = (password) => ({ sources: [{ helm: "chart", release: "db", set: { password } }] });
  const root = files({
    "trueup.yaml": {
      version: 1,
      targets: {
        lab: { stack: "lab/db", ...target("other") },
        prod: { stack: `${namespace}/db`, ...target("canary") },
      },
    },
    "chart/Chart.yaml": { apiVersion: "v2", name: "db", version: "1.0.0" },
    "chart/templates/db.yaml": {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "db" },
      stringData: { p: "{{ .Values.password }}" },
    },
    "ci/.keep": "",
  });
  expect((await trueup(["plan", "prod", "--out", "ci/prod.plan"], { cwd: root })).code).toBe(0);
  expect(readFileSync(join(root, "ci/prod.plan"), "utf8")).not.toContain("canary");
  expect(await trueup(["run", "prod.plan"], { cwd: join(root, "ci") })).toMatchObject({
    code: 0,
    stderr: "",
  });
  expect((await get({ kind: "Secret", namespace, name: "db" })).data.p).toBe(btoa("canary"));
});

test("flags override the config, and -f ignores it", async () => {
  const namespace = await freshNamespace();
  const cwd = files({
    "trueup.yaml": {
      version: 1,
      targets: { web: { stack: `${namespace}/web`, mode: "merge", sources: ["a.yaml"] } },
    },
    "a.yaml": configMap("a"),
  });
  const lines = [[], ["--mode", "set", "--stack", `${namespace}/other`], ["-f", "a.yaml", "-n", namespace]];
  const results = await Promise.all(lines.map((flags) => trueup(["plan", ...flags, "-o", "json"], { cwd })));
  expect(results.map(({ json }) => [json.stack, json.mode, json.summary.create])).toEqual([
    [`${namespace}/web`, "merge", 1],
    [`${namespace}/other`, "set", 1],
    [null, "set", 1],
  ]);
});
