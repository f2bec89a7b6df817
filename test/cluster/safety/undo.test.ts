// No kubelet runs, so a Deployment never gets ready, and a wait of 0 ms fails at once.
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { chartCluster } from "../../../src/commands/chart-cluster.js";
import { openPlan } from "../../../src/commands/plan-file.js";
import { status } from "../../../src/commands/status.js";
import { readManifests } from "../../../src/manifests/read.js";
import { planMarkdown } from "../../../src/render/markdown.js";
import { files, toYaml, trueup } from "../../support/cli.js";
import {
  create,
  eventually,
  freshNamespace,
  get,
  type Loose,
  patch,
  uniqueName,
} from "../../support/cluster.js";
import { execute, plan, planRollback, resumePlan, savePlan } from "../../support/engine.js";
import { isolated, withHelm } from "../../support/programs.js";
import { startProxy } from "../../support/proxy.js";
import { chartOf, facts } from "../charts/releases.js";
import { helmHook, job, runJobs } from "../hooks/support.js";
import {
  actions,
  claim,
  configMap,
  connectAs,
  customKind,
  endpoints,
  failure,
  frozen,
  namespaceNamed,
  ownedBy,
  Site,
  secret,
  selectorless,
  service,
  workload,
} from "./support.js";

const UNDO = { rollbackOnFailure: true };
const AT_ONCE = { timeoutMs: 0 };
const stuck = (container = {}) => workload("Deployment", "web", {}, {}, container);
const failing = (site: Site, objects, options = {}, more = {}) =>
  failure(site.run(objects, { ...UNDO, ...options }, { ...AT_ONCE, ...more }));
const left = ({ undo }: Loose) => Object.fromEntries(undo.left.map(({ name, reason }) => [name, reason]));

/** All that a write can set, and who manages it. */
function state({ metadata, status: _status, ...rest }: Loose) {
  const { resourceVersion: _version, generation: _generation, managedFields = [], ...stable } = metadata;
  return {
    ...rest,
    metadata: stable,
    managers: managedFields.filter((each) => each.subresource !== "status"),
  };
}

test.concurrent("a failed wait puts every kind of change back under one lock", async ({ onTestFinished }) => {
  const [site, namespace] = [await Site.fresh(), await freshNamespace()];
  const far = (password) => secret("far", { password }, { namespace });
  const good = [
    configMap("edited"),
    frozen("frozen", "1"),
    far("old-value"),
    configMap("dropped"),
    service("svc"),
  ];
  await site.run(good);
  await patch(site.at("edited"), { data: { byHand: "x" } }, { manager: "kubectl-edit" });
  const annotations = { "meta.helm.sh/release-name": "old" };
  await create(configMap("adopted", "theirs", { namespace: site.namespace, annotations }), {
    manager: "helm",
  });
  const watched = [
    site.at("edited"),
    site.at("adopted"),
    site.at("dropped"),
    site.at("svc", "Service"),
    far(""),
  ];
  const states = () => Promise.all(watched.map(async (each) => state(await get(each))));
  const [before, members] = [await states(), (await site.index()).members];

  const proxy = await startProxy(undefined, { onTestFinished });
  const bad = [
    ...[configMap("edited", "2"), frozen("frozen", "2"), far("new-value"), configMap("adopted", "2")],
    ...[service("svc", {}, { type: "NodePort" }), configMap("new"), stuck()],
  ];
  const error = await failing(site.over(await connectAs(proxy)), bad, { allow: ["recreate", "takeover"] });
  expect(error).toMatchObject({
    code: "not-ready",
    plan: { outcome: "failed", undo: { outcome: "applied", left: [] } },
  });
  expect(actions(error.plan.undo)).toEqual([
    ...["delete new", "delete web", "recreate frozen"],
    ...["update adopted", "update edited", "update far", "update svc"],
  ]);
  expect(await states()).toEqual(before);
  expect(await site.values()).toEqual({ edited: "1", frozen: "1", dropped: "1", adopted: "theirs" });
  expect(await get(site.at("web", "Deployment"))).toBeUndefined();
  expect((await site.index()).members).toEqual(members);
  expect(JSON.stringify(error.plan)).not.toMatch(/old-value|new-value|b2xkLXZhbHVl|bmV3LXZhbHVl/);
  expect(await planMarkdown(error.plan, 0)).toContain(`restore Secret ${namespace}/far`);

  const writes = proxy.requests.filter(({ write }) => write);
  const freed = writes.findIndex(({ body }) => body.includes('"trueup/lock":null'));
  expect(freed).toBeGreaterThan(writes.findLastIndex(({ path }) => path.endsWith("/new")));

  const [connection, { stack }] = [await site.connection(), site];
  const found = await status(connection, { stack });
  expect(found).toMatchObject({
    lastRunFailed: true,
    last: { revision: 2, outcome: "failed", undone: true },
  });
  expect(actions(found)).toEqual(["update edited"]);
  await site.run(good);
  expect((await status(connection, { stack })).lastRunFailed).toBeUndefined();
});

test.concurrent("a first install is deleted again, except what a guard or marker protects", async () => {
  const site = new Site(uniqueName("undo"));
  const [emptied, holding] = [uniqueName("undo"), uniqueName("undo")];
  const objects = [
    ...[site.namespace, emptied, holding].map((name) => namespaceNamed(name)),
    ...[configMap("a", "1", { namespace: emptied }), claim("data", { namespace: holding })],
    ...[configMap("marked", "1", { annotations: { "trueup/keep": "true" } }), stuck()],
  ];
  const planned = await site.plan(objects, { ...UNDO, allow: ["data-loss"] });
  expect(planned.changes.filter((each) => each.irreversible).map(({ name }) => name)).toEqual([
    "marked",
    "data",
  ]);
  // The namespace controller takes seconds, so the run is stopped once it waits for the namespace.
  const error = await failure(execute(planned, { ...AT_ONCE, unattended: true }));
  expect(left(error.plan)).toEqual({
    [site.namespace]: "holds the stack's record",
    [holding]: `still holds PersistentVolumeClaim ${holding}/data`,
    data: "its stored data would be lost",
    marked: "marked with trueup/keep",
  });
  expect(actions(error.plan.undo)).toEqual(["delete a", `delete ${emptied}`, "delete web"]);
  expect((await get(namespaceNamed(emptied)))?.status.phase ?? "Terminating").toBe("Terminating");
  expect(await site.members()).toEqual(expect.arrayContaining(["data", "marked", holding, site.namespace]));
  expect(await site.members()).not.toContain("web");
  const { members } = await status(await site.connection(), { stack: site.stack });
  expect(members.map(({ name }) => name)).not.toContain("web");
});

test.concurrent("a refused write is undone without a stack, and what others wrote meanwhile stays", async ({
  onTestFinished,
}) => {
  const site = await Site.fresh();
  const options = { stack: undefined, namespace: site.namespace };
  const pair = (x, y) => ({ ...configMap("a"), data: { x, y } });
  await site.run([pair("1", "1")], options);
  const proxy = await startProxy(
    async ({ write, path }) => {
      if (!write || !path.endsWith("/svc")) return "pass";
      await patch(site.at("a"), { data: { y: "theirs", z: "theirs" } }, { manager: "operator" });
      await create(service("svc", { namespace: site.namespace }));
      return { status: 403, body: { kind: "Status", message: "denied" } };
    },
    { onTestFinished },
  );
  const error = await failing(site.over(await connectAs(proxy)), [pair("2", "2"), service("svc")], options);
  expect(error.message).toContain("denied");
  const { data, metadata } = await get(site.at("a"));
  expect(data).toEqual({ x: "1", y: "theirs", z: "theirs" });
  expect(metadata.managedFields.map(({ manager, operation }) => `${manager} ${operation}`).sort()).toEqual([
    "operator Update",
    "trueup Apply",
  ]);
  expect(left(error.plan)).toEqual({ a: expect.stringContaining("somebody else") });
  expect(await get(site.at("svc", "Service"))).toBeDefined();
  await expect(site.plan([pair("2", "2")], { ...options, retry: true })).rejects.toThrow(
    "--retry needs a stack",
  );
});

test.concurrent("an object that cannot be restored stops the undo's deletes, and not its other restores", async ({
  onTestFinished,
}) => {
  const site = await Site.fresh();
  await site.run([configMap("a"), service("svc")]);
  const refuse = ({ write, path, body }) =>
    write && path.endsWith("/a") && body.includes('"value":"1"') ? { status: 403 } : "pass";
  const over = site.over(await connectAs(await startProxy(refuse, { onTestFinished })));
  const bad = [configMap("a", "2"), service("svc", { labels: { new: "1" } }), stuck()];
  const error = await failing(over, bad);
  expect(error.message).toMatch(/web is not ready.*the undo failed: ConfigMap/s);
  expect(error.plan.undo.changes.map(({ name, state }) => `${name} ${state}`)).toEqual([
    "a failed",
    "svc done",
    "web skipped",
  ]);
  expect(await site.members()).toEqual(["a", "svc", "web"]);
  expect((await site.plan(bad)).errors[0].message).toContain("its undo did not finish");
  await execute(await planRollback(await site.connection(), { stack: site.stack, unattended: false }));
  expect([await site.values(), await site.members()]).toEqual([{ a: "1" }, ["a", "svc"]]);
  expect((await site.plan(bad)).outcome).toBe("stopped");
});

test.concurrent("nothing is undone after an interrupt or the loss of the lock", async ({
  onTestFinished,
}) => {
  const cases = {
    interrupt: (_site, abort) => abort.abort(),
    lock: (site) => {
      const lock = JSON.stringify({ id: "other", holder: "other", expires: new Date(Date.now() + 9000) });
      return patch(site.record, { metadata: { annotations: { "trueup/lock": lock } } });
    },
  };
  for (const [name, strike] of Object.entries(cases)) {
    const [site, abort] = [await Site.fresh(), new AbortController()];
    await site.run([configMap("a"), configMap("b")]);
    const hook = ({ write, path }) =>
      write && path.endsWith("/web") ? { after: async () => strike(site, abort) } : "pass";
    const over = site.over(await connectAs(await startProxy(hook, { onTestFinished })));
    const objects = [configMap("a", "2"), stuck()];
    const { plan: ended } = await failing(over, objects, {}, { signal: abort.signal });
    expect([name, ended.outcome, await site.values()]).toEqual([name, "failed", { a: "2", b: "1" }]);
    expect((await site.lock())?.id).toBe(name === "lock" ? "other" : undefined);
  }
});

test.concurrent("a failed prune is undone, unless the old version has lost an object for good", async ({
  onTestFinished,
}) => {
  const site = await Site.fresh();
  const refuse = ({ write, method, path }) =>
    write && method === "DELETE" && path.endsWith("/b") ? { status: 403 } : "pass";
  const over = site.over(await connectAs(await startProxy(refuse, { onTestFinished })));
  await site.run([configMap("a"), configMap("b"), service("pruned")]);
  const { plan: ended } = await failing(over, [configMap("a", "2")]);
  expect([actions(ended.undo), await site.values()]).toEqual([
    ["create pruned", "update a"],
    { a: "1", b: "1" },
  ]);

  await patch(site.at("b"), { metadata: { finalizers: ["example.com/hold"] } });
  const { plan: held } = await failing(site, [configMap("a", "3")]);
  expect([held.undo, (await site.values()).a]).toEqual([undefined, "3"]);
  expect(held.warnings).toMatchObject([
    { message: expect.stringMatching(/ConfigMap \S+b cannot be brought back/) },
  ]);
  await patch(site.at("b"), { metadata: { finalizers: null } });
});

test.concurrent("after an undo the earlier files run their hooks once, and a hook's object is still the stack's", async () => {
  const site = await Site.fresh();
  const always = helmHook("pre-install,pre-upgrade");
  const good = [
    configMap("a"),
    configMap("settings", "good", always),
    configMap("turned", "1", helmHook("pre-install")),
  ];
  await site.run(good);
  await failing(site, [
    configMap("a"),
    configMap("settings", "bad", always),
    configMap("turned", "2"),
    stuck(),
  ]);
  await site.run(good);
  expect([await site.values(), (await site.plan(good)).hooks]).toEqual([
    { a: "1", settings: "good", turned: "1" },
    [],
  ]);
  await site.delete();
  expect(await site.values()).toEqual({});
});

test.concurrent("a failed hook is undone too, after the prunes that came before it", async ({
  onTestFinished,
}) => {
  const site = await Site.fresh();
  const jobs = runJobs(site.namespace, onTestFinished);
  const good = [
    configMap("a"),
    configMap("pruned"),
    configMap("kept", "1", { annotations: { "trueup/keep": "true" } }),
  ];
  await site.run(good);
  for (const event of ["pre-upgrade", "post-upgrade"]) {
    const bad = [
      configMap("a", "2"),
      job("check", helmHook(`${event},${event.replace("upgrade", "install")}`), "fails"),
    ];
    const { plan: ended } = await failing(site, bad, {}, { timeoutMs: 60_000 });
    expect(ended.hooks).toMatchObject([{ state: "failed", irreversible: expect.any(String) }]);
    expect([ended.undo.outcome, Object.keys(left(ended))]).toEqual(["applied", ["check"]]);
    expect(await planMarkdown({ ...ended, undo: undefined }, 0)).toContain(
      `hook Job ${site.namespace}/check: whatever`,
    );
    expect([await site.values(), await site.members()]).toEqual([
      { a: "1", pruned: "1", kept: "1" },
      ["a", "kept", "pruned"],
    ]);
    expect((await site.plan(bad)).outcome).toBe("stopped");
  }
  expect(jobs.take()).toEqual(["check", "check"]);
  expect(actions(await site.run(good))).toEqual(["delete check"]);
});

test.concurrent("node ports that moved, were swapped or were freed by a delete go back", async ({
  onTestFinished,
}) => {
  const site = await Site.fresh();
  onTestFinished(async () => void (await site.delete()));
  // Other tests count up from 30001, and the server chooses its own node ports from 30086 up.
  const exposed = (name, nodePort) =>
    service(name, {}, { type: "NodePort", ports: [{ port: 80, nodePort }] });
  const good = [exposed("a", 30081), exposed("b", 30082), exposed("old", 30083), exposed("giver", 30084)];
  await site.run(good);
  const bad = [
    exposed("a", 30082),
    exposed("b", 30081),
    exposed("new", 30083),
    service("giver"),
    exposed("taker", 30084),
  ];
  const { plan: ended } = await failing(site, [...bad, stuck()], { allow: ["delete-first", "recreate"] });
  expect([ended.changes.every(({ state }) => state === "done"), ended.undo.outcome]).toEqual([
    true,
    "applied",
  ]);
  expect((await site.plan(good)).changes).toEqual([]);
});

test.concurrent("a new object stays while it is in use, or if that cannot be read", async ({
  onTestFinished,
}) => {
  const site = await Site.fresh();
  const reading = (name) => ({ envFrom: [{ configMapRef: { name } }] });
  await site.run([stuck()]);
  await create(workload("Deployment", "theirs", { namespace: site.namespace }, {}, reading("shared")));
  const proxy = await startProxy(undefined, { onTestFinished });
  const over = site.over(await connectAs(proxy));
  const { plan: ended } = await failing(
    over,
    [configMap("shared"), configMap("own"), stuck(reading("own"))],
    {},
    { timeoutMs: 500 },
  );
  expect(left(ended)).toEqual({ shared: `it is used by Deployment ${site.namespace}/theirs` });
  expect(actions(ended.undo)).toEqual(["delete own", "update web"]);

  const planned = await over.plan([configMap("shared", "2"), configMap("new"), stuck()], UNDO);
  proxy.hook = ({ path }) => (path.endsWith("/daemonsets") ? { status: 400 } : "pass");
  const blind = await failure(execute(planned, { ...AT_ONCE, unattended: true }));
  expect(left(blind.plan)).toEqual({ new: expect.stringContaining("could not be read") });
  expect(await site.values()).toEqual({ shared: "1", new: "1" });
});

test.concurrent("a CRD's new storage version is named before the run, and stays", async () => {
  const [site, { crd }] = [await Site.fresh(), customKind()];
  await site.run([crd]);
  const [v1] = crd.spec.versions;
  const next = {
    ...crd,
    spec: {
      ...crd.spec,
      versions: [
        { ...v1, storage: false },
        { ...v1, name: "v2" },
      ],
    },
  };
  const error = await failing(site, [next, stuck()]);
  expect(error.plan.changes[0].irreversible).toBe("objects may be stored in v2 from then on");
  expect(error.plan.undo).toMatchObject({ outcome: "applied", left: [{ name: crd.metadata.name }] });
  expect((await get(crd)).spec.versions).toHaveLength(2);
  await site.delete();
});

test.concurrent("the input is refused until it changes, be it only in a Secret's value", async () => {
  const [site, namespace] = [await Site.fresh(), await freshNamespace()];
  const input = (near, far) => [secret("near", { near }), secret("far", { far }, { namespace })];
  await site.run(input("a", "a"));
  const bad = [...input("b", "far-away-value"), stuck()];
  await failing(site, bad);
  const outcomeOf = async (objects, options = {}) => (await site.plan(objects, options)).outcome;
  await expect(site.run(bad)).rejects.toMatchObject({ code: "blocked", plan: { outcome: "stopped" } });
  expect(await outcomeOf(bad.toReversed())).toBe("stopped");
  expect(await outcomeOf(bad, { retry: true })).toBe("planned");
  expect(await outcomeOf([...input("c", "far-away-value"), stuck()])).toBe("planned");
  expect(await outcomeOf([...input("b", "c"), stuck()])).toBe("planned");

  const stored = (await site.secrets()).flatMap(({ data }) => data.part ?? data.index ?? []);
  expect(stored.map((each) => gunzipSync(Buffer.from(each, "base64"))).join()).not.toContain(
    btoa("far-away-value"),
  );
  expect((await site.index()).undone).toEqual({ revision: 2, input: { id: expect.any(String), parts: 1 } });

  await site.run(input("a", "a"));
  expect([(await site.index()).undone, await outcomeOf(bad)]).toEqual([undefined, "planned"]);
  expect(await site.secrets()).toHaveLength(5);
});

test.concurrent("a chart's generated values do not make its input a new one, and its settings do", async () => {
  const site = await Site.fresh();
  const { stack, namespace } = site;
  const generated = {
    url: 'printf "db://u:%s@%s/x" (randAlphaNum 16) .Values.host',
    key: ".Values.key | default (randAscii 20)",
    found:
      '(lookup "v1" "Secret" .Release.Namespace "db").data | default dict | dig "found" (randAlpha 9 | b64enc) | b64dec',
    upgrade: ".Release.IsUpgrade",
  };
  const helm = chartOf({
    "values.yaml": { host: "a" },
    "templates/secret.yaml": facts("db", generated)
      .replace("ConfigMap", "Secret")
      .replace("\ndata:", "\nstringData:"),
    "templates/stamp.yaml": facts("stamp", { id: "uuidv4", at: "now | unixEpoch" }),
    "templates/claim.yaml": `{{ if .Values.claim }}\n${toYaml([claim("data")])}{{ end }}`,
    "templates/web.yaml": toYaml([stuck()]),
  });
  const connection = await site.connection();
  const env = { ...isolated().env, ...withHelm(4) };
  const read = async (set = {}) => {
    const options = { cwd: helm, env, namespace, cluster: chartCluster(connection, { stack }) };
    return (await readManifests([{ helm, release: "app", set }], options)).manifests;
  };
  const planned = (set = {}) => plan(connection, read(set), { stack, ...UNDO });
  const saved = openPlan(await savePlan(await planned(), { sources: [{ helm, release: "app" }] }), "plan");
  await failure(execute(await resumePlan(connection, saved, read), { ...AT_ONCE, unattended: true }));
  expect(await get(site.at("db", "Secret"))).toBeUndefined();
  const plans = await Promise.all([{}, { host: "b" }, { key: "chosen" }].map(planned));
  expect(plans.map(({ outcome }) => outcome)).toEqual(["stopped", "planned", "planned"]);

  const { plan: stored } = await failure(
    execute(await planned({ claim: true }), { ...AT_ONCE, unattended: true }),
  );
  expect(left(stored)).toEqual({
    data: expect.any(String),
    db: expect.stringContaining("its generated values"),
  });
  expect((await planned({ claim: true })).outcome).toBe("stopped");
});

test.concurrent("sync exits with 1 and says what was undone, then with 3, and runs again with --retry", async () => {
  const site = await Site.fresh();
  await site.run([configMap("a")]);
  const target = { stack: site.stack, sources: ["all.yaml"], rollbackOnFailure: true, timeout: "0s" };
  const cwd = files({
    "all.yaml": [configMap("a", "2"), claim("data"), stuck()],
    "trueup.yaml": { version: 1, targets: { app: target } },
  });
  const first = await trueup(["sync", "--yes"], { cwd });
  expect([first.code, first.stderr]).toEqual([1, expect.stringContaining("web is not ready")]);
  expect(first.stdout.replaceAll(site.namespace, "ns")).toMatch(
    /Cannot be undone if the run fails:\n {2}create PersistentVolumeClaim ns\/data.*Undone:\n {2}restore ConfigMap ns\/a\n {2}delete Deployment ns\/web\n\nNot undone:\n {2}PersistentVolumeClaim ns\/data/s,
  );
  const second = await trueup(["sync", "--yes"], { cwd });
  expect([second.code, second.stderr]).toEqual([
    3,
    expect.stringContaining("failed in revision 2, and was undone"),
  ]);
  const third = await trueup(["sync", "--yes", "--retry", "-o", "json"], { cwd });
  expect([third.code, third.json.targets[0].revision, await site.values()]).toEqual([1, 3, { a: "1" }]);
});

const account = (name) => ({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name } });
const token = (name) => ({
  ...secret(name, {}, { annotations: { "kubernetes.io/service-account.name": name } }),
  type: "kubernetes.io/service-account-token",
});

test.concurrent("what named a deleted owner or account comes back without naming it", async ({
  onTestFinished,
}) => {
  const site = await Site.fresh();
  runJobs(site.namespace, onTestFinished);
  const staying = [account("stays"), configMap("lasting")];
  await site.run([
    ...staying,
    account("goes"),
    token("goes"),
    token("stays"),
    configMap("owner"),
    configMap("owned"),
  ]);
  const [owner, lasting] = await Promise.all(
    ["owner", "lasting"].map(async (name) => ownedBy(await get(site.at(name))).ownerReferences),
  );
  await patch(
    site.at("owned"),
    { metadata: { ownerReferences: [...owner, ...lasting] } },
    { manager: "operator" },
  );
  const tokens = async () => {
    const read = () =>
      Promise.all(["goes", "stays"].map(async (name) => (await get(site.at(name, "Secret"))).data?.token));
    await eventually(async () => (await read()).every(Boolean));
    return read();
  };
  const before = await tokens();

  const bad = [...staying, job("check", helmHook("post-install,post-upgrade"), "fails")];
  const { plan: ended } = await failing(site, bad, { allow: ["mass-delete"] }, { timeoutMs: 60_000 });
  expect([ended.undo.outcome, Object.keys(left(ended))]).toEqual(["applied", ["goes", "check"]]);
  expect(ended.changes.filter(({ irreversible }) => irreversible)).toMatchObject([
    { kind: "Secret", name: "goes" },
  ]);
  expect((await tokens()).map((each, index) => each === before[index])).toEqual([false, true]);
  expect((await get(site.at("owned"))).metadata.ownerReferences).toEqual(lasting);
});

test.concurrent("a token Secret comes back for an account that somebody else has made again", async ({
  onTestFinished,
}) => {
  const site = await Site.fresh();
  runJobs(site.namespace, onTestFinished);
  const issued = () => eventually(async () => (await get(site.at("app", "Secret")))?.data?.token ?? false);
  await site.run([configMap("stays"), account("app"), token("app")]);
  const before = await issued();

  let remade: Loose;
  const proxy = await startProxy(
    async ({ write, path }) => {
      if (write && path.includes("/jobs"))
        remade ??= await create({ ...account("app"), metadata: { name: "app", namespace: site.namespace } });
    },
    { onTestFinished },
  );
  const bad = [configMap("stays"), job("check", helmHook("post-install,post-upgrade"), "fails")];
  await failing(site.over(await connectAs(proxy)), bad, { allow: ["mass-delete"] }, { timeoutMs: 60_000 });
  expect(await issued()).not.toBe(before);
  const { annotations } = (await get(site.at("app", "Secret"))).metadata;
  expect(annotations["kubernetes.io/service-account.uid"]).toBe(remade.metadata.uid);
});

test.concurrent("Endpoints that went with a recreated Service are named, and a rollback plans them again", async () => {
  const site = await Site.fresh();
  const rest = [selectorless("other"), configMap("stays")];
  await site.run([selectorless("db"), endpoints("db"), endpoints("other"), ...rest]);
  const bad = [selectorless("db", { clusterIP: "None" }), ...rest, stuck()];
  const { plan: ended } = await failing(site, bad, { allow: ["recreate"] });
  expect(ended.changes.filter(({ irreversible }) => irreversible)).toMatchObject([
    { kind: "Endpoints", name: "db" },
  ]);
  expect(left(ended)).toEqual({ db: "they go with their recreated Service" });

  const back = await planRollback(await site.connection(), { stack: site.stack, unattended: false });
  expect(back.changes).toMatchObject([{ action: "create", kind: "Endpoints", name: "db" }]);
});
