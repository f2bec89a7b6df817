import { describe, expect, test } from "vitest";
import { auditedTrueup, files, trueup } from "../../support/cli.js";
import {
  api,
  create,
  eventually,
  freshNamespace,
  get,
  limitedUser,
  list,
  patch,
  remove,
  uniqueName,
  usePrivatePlane,
} from "../../support/cluster.js";
import { startProxy } from "../../support/proxy.js";
import {
  actions,
  configMap,
  deployment,
  fileOf,
  freshStack,
  namespaceObject,
} from "../../support/samples.js";

const many = (count: number) => Array.from({ length: count }, (_, index) => configMap(`c${index}`));
const misspelt = (name: string, metadata = {}) => ({ ...configMap(name, {}, metadata), dta: { k: "v" } });

describe.concurrent("before the first write", () => {
  test.each(["set", "merge"])(
    "%s: one invalid object among twenty leaves the cluster untouched",
    async (verb) => {
      const { argsFor, names } = await freshStack();
      const { code, json, writes } = await auditedTrueup(argsFor(verb, [...many(20), misspelt("bad")]));
      expect({ code, outcome: json.outcome, writes }).toEqual({ code: 1, outcome: "failed", writes: [] });
      expect(json.errors).toMatchObject([
        { message: expect.stringMatching(/ConfigMap .*bad: .*dta/), source: { line: 141 } },
      ]);
      expect([await names(), await names("Secret")]).toEqual([[], []]);
    },
  );

  test("problems of every sort are reported together, each with its place", async () => {
    const { run } = await freshStack();
    const folder = files({
      "a.yaml": [configMap("twice"), misspelt("bad")],
      "b.yaml": [configMap("twice"), { ...configMap("typo"), kind: "ConfigMapp" }],
      "c.yaml": { ...deployment("old"), apiVersion: "extensions/v1beta1" },
    });
    const { json } = await run("set", folder);
    expect(
      json.errors.map(({ source, message }) => `${source.file.slice(-6)}:${source.line} ${message}`).sort(),
    ).toEqual([
      expect.stringMatching(/^a.yaml:8 .*dta/),
      expect.stringMatching(/^b.yaml:1 .*already defined at .*a.yaml:1/),
      expect.stringMatching(/^b.yaml:8 .*Did you mean ConfigMap\?/),
      expect.stringMatching(/^c.yaml:1 .*serves Deployment in apps\/v1/),
    ]);
  });

  test("an object in a namespace that the run creates is checked all the same", async () => {
    const { run } = await freshStack();
    const namespace = uniqueName();
    const { code, json } = await run("set", [namespaceObject(namespace), misspelt("bad", { namespace })]);
    expect([code, json.errors[0].message]).toEqual([1, expect.stringContaining("dta")]);
    expect(await get({ kind: "Namespace", name: namespace })).toBeUndefined();
  });

  test("plan and --dry-run send no real write or delete", async () => {
    const { run, argsFor, stack } = await freshStack();
    await run("set", [configMap("changed"), configMap("pruned")]);
    const next = [configMap("changed", { k: "new" }), configMap("added")];
    for (const args of [
      argsFor("plan", next),
      argsFor("set", next, ["--dry-run"]),
      argsFor("merge", next, ["--dry-run=server"]),
    ]) {
      const result = await auditedTrueup(args);
      expect(actions(result).sort()).toEqual([
        "create ConfigMap added",
        "delete ConfigMap pruned",
        "update ConfigMap changed",
      ]);
      expect(result.requests.filter(({ verb }) => verb === "delete")).toMatchObject([{ dryRun: true }]);
      expect(result.writes).toEqual([]);
    }
    const deletion = await auditedTrueup(["delete", "--stack", stack, "--dry-run", "-o", "json"]);
    expect([deletion.json.summary.delete, deletion.writes]).toEqual([2, []]);
  });

  test("a missing right to delete stops the run before it writes", async () => {
    const { run, namespace, names } = await freshStack();
    const verbs = ["get", "list", "create", "update", "patch"];
    const as = await limitedUser(namespace, [
      { apiGroups: [""], resources: ["configmaps", "secrets"], verbs },
    ]);
    await run("set", [configMap("old")], [], { as });
    const { code, json } = await run("set", [configMap("new")], [], { as });
    expect([code, json.errors[0].message]).toEqual([1, expect.stringContaining("cannot delete")]);
    expect(await names()).toEqual(["old"]);
  });

  test("-n that contradicts a manifest is an error, and a stack's missing namespace is named", async () => {
    const { run, namespace } = await freshStack();
    const clash = await run("set", [configMap("a", {}, { namespace })], ["-n", "default"]);
    expect([clash.code, clash.json.errors[0].message]).toEqual([
      1,
      expect.stringContaining("does not match"),
    ]);
    const file = fileOf([configMap("a", {}, { namespace })]);
    const homeless = await trueup(["set", "-f", file, "--stack", "nowhere/s", "--yes"]);
    expect([homeless.code, homeless.stderr]).toEqual([
      1,
      expect.stringMatching(/"nowhere" not found.*Create it/s),
    ]);
  });
});

describe.concurrent("pruning", () => {
  test("--no-prune keeps members in the record for a later run", async () => {
    const { run, names } = await freshStack();
    await run("set", [configMap("a"), configMap("b")]);
    expect(actions(await run("set", [configMap("a", { k: "new" })], ["--no-prune"]))).toEqual([
      "update ConfigMap a",
    ]);
    expect(actions(await run("set", [configMap("a", { k: "new" })]))).toEqual(["delete ConfigMap b"]);
    expect(await names()).toEqual(["a"]);
  });

  test("-l narrows the input and the prune, and never prunes what is still in the files", async () => {
    const { run, names } = await freshStack();
    const tier = (name: string, value: string, data?: object) =>
      configMap(name, data, { labels: { tier: value } });
    await run("set", [tier("gone", "web"), tier("moved", "web"), tier("other", "db"), tier("web", "web")]);
    const result = await run(
      "set",
      [tier("moved", "db"), tier("web", "web", { k: "new" }), tier("new", "db")],
      ["-l", "tier=web"],
    );
    expect(actions(result)).toEqual(["update ConfigMap web", "delete ConfigMap gone"]);
    expect(await names()).toEqual(["moved", "other", "web"]);
  });

  test("without a stack nothing is recorded, marked or pruned", async () => {
    const { namespace, names } = await freshStack();
    for (const name of ["a", "b"])
      await trueup(["set", "-f", fileOf([configMap(name)]), "-n", namespace, "--yes"]);
    expect([await names(), await names("Secret")]).toEqual([["a", "b"], []]);
    expect((await get({ kind: "ConfigMap", namespace, name: "a" })).metadata.labels).toBeUndefined();
  });

  test("a stray namespace on a cluster-scoped object does not make it another object", async () => {
    const { run } = await freshStack();
    const role = (metadata) => ({
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRole",
      metadata,
    });
    const name = uniqueName();
    await run("set", [role({ name, namespace: "one" })]);
    expect((await run("set", [role({ name, namespace: "two" })])).json.summary).toMatchObject({
      unchanged: 1,
      delete: 0,
    });
  });
});

test("a desired object that is being deleted is waited for, then created", async () => {
  const { run, namespace } = await freshStack();
  const target = { kind: "ConfigMap", namespace, name: "a" };
  const old = await create(configMap("a", { k: "old" }, { namespace, finalizers: ["example.com/hold"] }));
  await remove(target);
  const stuck = await run("set", [configMap("a")], ["--timeout", "1s"]);
  expect([stuck.code, stuck.json.errors[0].message]).toEqual([
    1,
    expect.stringContaining("example.com/hold"),
  ]);
  const proxy = await startProxy(async ({ write }) => {
    if (write && (await get(target))?.metadata.uid === old.metadata.uid)
      await patch(target, { metadata: { finalizers: null } });
  });
  expect(actions(await run("set", [configMap("a")], [], { as: proxy }))).toEqual(["create ConfigMap a"]);
  expect((await get(target)).data).toEqual({ k: "v" });
});

test("a failure part-way says what was and was not done, prunes nothing, and the next run finishes", async () => {
  const { run, names, ask } = await freshStack();
  await run("set", [configMap("old"), configMap("kept")]);
  const next = [configMap("kept"), configMap("first"), deployment("web")];
  const body = JSON.stringify({ kind: "Status", message: "etcd is full" });
  const proxy = await startProxy(({ write, path }) =>
    write && path.includes("deployments") ? { status: 500, body } : "pass",
  );
  const { code, json } = await run("set", next, [], { as: proxy });
  expect([code, json.outcome, json.errors[0].message]).toEqual([
    1,
    "failed",
    expect.stringContaining("etcd is full"),
  ]);
  expect(json.changes.map(({ name, state }) => `${name} ${state}`)).toEqual([
    "first done",
    "web failed",
    "old skipped",
  ]);
  expect(await names()).toEqual(["first", "kept", "old"]);
  expect(actions(await run("set", next))).toEqual(["create Deployment web", "delete ConfigMap old"]);
  expect((await ask(["history"])).json.revisions.map(({ outcome }) => outcome)).toEqual([
    "applied",
    "failed",
    "applied",
  ]);
});

test("a failed listing is an error, never an empty list", async () => {
  const { run, names } = await freshStack();
  await run("set", many(30));
  const proxy = await startProxy(({ path }) =>
    path.endsWith("/configmaps") ? { status: 500, body: "broken" } : "pass",
  );
  const { code, json } = await run("set", many(29), [], { as: proxy });
  expect([code, json.changes]).toEqual([1, []]);
  expect(await names()).toHaveLength(30);
});

test("a user with only the edit role in one namespace can plan, set, merge, list and delete there", async () => {
  const { run, ask, namespace, names } = await freshStack();
  const as = await limitedUser(namespace);
  const first = [...many(25), deployment("web"), deployment("old")];
  expect((await run("plan", first, [], { as })).json.summary.create).toBe(27);
  expect((await run("set", first, [], { as })).code).toBe(0);
  const second = [...many(24), deployment("web", "example.invalid/web:2")];
  expect((await run("merge", second, [], { as })).json.summary).toMatchObject({
    update: 1,
    delete: 2,
    blocked: 0,
  });
  expect((await trueup(["list", "-n", namespace], { as })).stdout).toContain(`${namespace}/s`);
  expect((await ask(["delete", "--yes"], { as })).json).toMatchObject({ outcome: "applied", warnings: [] });
  expect([await names(), await names("Secret"), await names("Deployment")]).toEqual([[], [], []]);
});

describe("with an API group that is unavailable", () => {
  usePrivatePlane({ controllerManager: false });

  test("a stack that does not use it is not held up, and one that does is told why", async () => {
    const spec = {
      group: "down.example.com",
      version: "v1",
      groupPriorityMinimum: 1,
      versionPriority: 1,
      insecureSkipTLSVerify: true,
    };
    const service = { namespace: await freshNamespace(), name: "absent" };
    await create({
      apiVersion: "apiregistration.k8s.io/v1",
      kind: "APIService",
      metadata: { name: "v1.down.example.com" },
      spec: { ...spec, service },
    });
    const accept =
      "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";
    await eventually(async () =>
      expect(JSON.stringify(await api("GET", "/apis", undefined, { accept }))).toContain("Stale"),
    );

    const { run, namespace } = await freshStack();
    await run("set", [configMap("a"), deployment("b")]);
    expect(actions(await run("set", [configMap("a")]))).toEqual(["delete Deployment b"]);
    expect(await list({ kind: "Deployment", namespace })).toEqual([]);
    const { json } = await run("set", [
      { apiVersion: "down.example.com/v1", kind: "Thing", metadata: { name: "t" } },
    ]);
    expect(json.errors[0].message).toContain("down.example.com/v1 is unavailable");
  });
});
