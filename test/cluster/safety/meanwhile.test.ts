// What happens between runs, or between a plan and its writes, and must not mislead the next step.

import { describe, expect, test } from "vitest";
import { status } from "../../../src/commands/status.js";
import { files, startTrueup, trueup } from "../../support/cli.js";
import {
  create,
  eventually,
  freshNamespace,
  get,
  grant,
  limitedUser,
  patch,
  remove,
  replace,
  uniqueName,
} from "../../support/cluster.js";
import { execute, planEject, planRollback, savePlan } from "../../support/engine.js";
import { startProxy } from "../../support/proxy.js";
import {
  actions,
  claim,
  configMap,
  connectAs,
  customKind,
  failure,
  frozen,
  isMarked,
  namespaceNamed,
  ownedBy,
  Site,
  workload,
} from "./support.js";

const rollback = async (site, hooks = {}) =>
  planRollback(await site.connection(), { stack: site.stack, unattended: true }, hooks);
const good = [configMap("a", "2"), configMap("added")];
const bad = [configMap("a", "3"), configMap("added"), workload("Deployment", "stuck")];

async function twoRevisions() {
  const site = await Site.fresh();
  await site.run([configMap("a", "1")]);
  await site.run(good);
  return site;
}

describe("a default rollback", () => {
  test("returns to the last revision after a killed run", async () => {
    const site = await twoRevisions();
    const { child, done } = startTrueup(site.args(bad, "--wait"));
    await eventually(async () => Boolean(await get(site.at("stuck", "Deployment"))));
    child.kill("SIGKILL");
    await done;
    await site.ageLock();
    await execute(await rollback(site), { unattended: true });
    expect(await site.values()).toEqual({ a: "2", added: "1" });
    expect((await site.index()).unfinished).toBeUndefined();
  });

  test("is chosen once the run that it waits for has ended", async () => {
    const site = await twoRevisions();
    const abort = new AbortController();
    const running = failure(site.run(bad, {}, { wait: true, signal: abort.signal }));
    await eventually(async () => Boolean(await get(site.at("stuck", "Deployment"))));
    const onEvent = ({ phase }) => phase === "locked" && abort.abort();
    const plan = await rollback(site, { lockTimeoutMs: 60_000, onEvent });
    await running;
    expect(actions(plan)).toEqual(["delete stuck", "update a"]);
  });

  test("returns to a failed revision that a retry found in place", async () => {
    const site = await twoRevisions();
    await failure(site.run(bad, {}, { wait: true, timeoutMs: 0 }));
    expect((await site.run(bad)).revision).toBeUndefined();
    await site.run([configMap("a", "4"), ...bad.slice(1)]);
    const plan = await rollback(site);
    expect([actions(plan), plan.changes[0].fields[0].after]).toEqual([["update a"], "3"]);
  });

  test("that failed is finished by repeating it", async () => {
    const site = await Site.fresh();
    await site.run(bad);
    await site.run([configMap("a", "4"), ...bad.slice(1)]);
    await failure(execute(await rollback(site), { unattended: true, wait: true, timeoutMs: 0 }));
    await execute(await rollback(site), { unattended: true });
    expect((await site.values()).a).toBe("3");
  });

  test("keeps a failed one's oldest target, until a run states something else", async () => {
    const site = await Site.fresh();
    for (let n = 1; n <= 10; n++) await site.run([configMap("a", `${n}`)]);
    const denying = await startProxy(({ write, path }) =>
      write && path.endsWith("/a") ? { status: 403 } : "pass",
    );
    const first = await planRollback(await connectAs(denying), { stack: site.stack, revision: 1 });
    await failure(execute(first, { unattended: true }));
    expect((await rollback(site)).changes[0].fields[0].after).toBe("1");
    await site.run([configMap("a", "10")]);
    expect((await rollback(site)).changes).toEqual([]);
  });

  test("takes a retry in another order for the failed run's success", async () => {
    const site = await twoRevisions();
    await failure(execute(await site.plan(bad), { unattended: true, wait: true, timeoutMs: 0 }));
    await site.run(bad.toReversed());
    expect((await site.index()).revisions.at(-1)).toMatchObject({ revision: 3, outcome: "applied" });
  });

  test("does not take a revert for the failed run's success", async () => {
    const site = await twoRevisions();
    const denying = await startProxy(({ write, path }) =>
      write && path.endsWith("/a") ? { status: 403 } : "pass",
    );
    await failure(site.over(await connectAs(denying)).run([configMap("a", "3"), good[1]]));
    await site.run(good);
    expect((await site.index()).revisions.map(({ outcome }) => outcome)).toEqual([
      "applied",
      "applied",
      "failed",
    ]);
  });

  test("is stale after another run", async () => {
    const site = await twoRevisions();
    const plan = await rollback(site);
    await site.run(good.map((each) => ({ ...each, data: { value: "other" } })));
    await site.run(good);
    expect((await failure(execute(plan))).code).toBe("stale");
    expect(await site.values()).toEqual({ a: "2", added: "1" });
  });
});

describe.concurrent("a mask", () => {
  const mask = [{ name: "private", path: "data.value" }];

  test("of today holds in a rollback to before it", async () => {
    const site = await Site.fresh();
    await site.run([configMap("private", "placeholder")]);
    await site.run([configMap("private", "canary-4711")], { mask });
    const plan = await rollback(site);
    expect(actions(plan)).toEqual(["update private"]);
    expect(JSON.stringify(plan)).not.toContain("canary-4711");
  });

  test("leaves objects that lack its field to rollback, and shows no drift in those that have it", async () => {
    const [site, namespace] = await Promise.all([Site.fresh(), freshNamespace()]);
    const container = {
      env: [
        { name: "OPEN", value: "1" },
        { name: "API_TOKEN", value: "canary-4711" },
      ],
      args: ["--token=canary-4711", "--fast"],
    };
    const web = workload("Deployment", "web", { namespace }, { replicas: 0 }, container);
    const mask = ["env[API_TOKEN]", "args[--token=*]"].map((path) => ({
      path: `spec.template.spec.containers[*].${path}`,
    }));
    for (const value of ["1", "2"]) await site.run([web, configMap("far", value, { namespace })], { mask });
    const found = await status(await site.connection(), { stack: site.stack });
    expect([found.changes, found.warnings]).toEqual([[], []]);
    expect(actions(await rollback(site))).toEqual(["update far"]);
    const changed = JSON.parse(JSON.stringify(web).replaceAll("4711", "4712"));
    const plan = await site.plan([changed], { mask, prune: false });
    expect(actions(plan)).toEqual(["update web"]);
    expect(await savePlan(plan, { sources: [] })).not.toContain("canary");
  });

  test("that a person puts on a live object holds in a plan file that passes it over", async () => {
    const site = await Site.fresh();
    const objects = [configMap("private", "canary-4711"), configMap("web", "1", { labels: { app: "web" } })];
    await site.run(objects);
    await patch(site.at("private"), { metadata: { annotations: { "trueup/sensitive": "true" } } });
    expect(await savePlan(await site.plan(objects, { selector: "app=web" }), { sources: [] })).not.toContain(
      "canary",
    );
  });

  test("outlives a run that leaves its object alone", async () => {
    const site = await Site.fresh();
    await site.run([configMap("private", "canary-4711")], { mask });
    await site.run([configMap("other")], { prune: false });
    await patch(site.at("private"), { data: { value: "edited" } }, { manager: "kubectl-edit" });
    const found = await status(await site.connection(), { stack: site.stack });
    expect(actions(found)).toEqual(["update private"]);
    expect(JSON.stringify(found)).not.toContain("canary-4711");
  });
});

test.concurrent("markers that a person adds outlive set, and those that the file drops do not", async () => {
  const site = await Site.fresh();
  const annotations = { "trueup/keep": "true", "trueup/sensitive": "true" };
  await site.run([configMap("kept"), configMap("freed", "1", { annotations }), configMap("stays")]);
  await patch(site.at("kept"), { metadata: { annotations } }, { manager: "kubectl-annotate" });
  await site.run([configMap("kept", "2"), configMap("freed"), configMap("stays")], { exact: true });
  expect((await get(site.at("kept"))).metadata.annotations).toMatchObject(annotations);
  expect(actions(await site.run([configMap("stays")]))).toEqual(["delete freed", "untrack kept"]);
});

test.concurrent("an object that loses the selector's label after the plan is not deleted", async () => {
  const site = await Site.fresh();
  const [a, b] = ["a", "b"].map((name) => configMap(name, "1", { labels: { app: "one" } }));
  await site.run([a, b]);
  const plan = await site.plan([a], { selector: "app=one" });
  await patch(site.at("b"), { metadata: { labels: { app: "two" } } });
  expect((await failure(execute(plan, { unattended: true }))).code).toBe("stale");
  expect(await site.values()).toEqual({ a: "1", b: "1" });
});

test.concurrent("an object is pruned though the same run retires its API version", async () => {
  const site = await Site.fresh();
  const { crd, gadget } = customKind();
  await site.run([crd, gadget("stays"), gadget("goes")]);
  const [old] = crd.spec.versions;
  const versions = [
    { ...old, served: false, storage: false },
    { ...old, name: "v2" },
  ];
  const apiVersion = `${crd.spec.group}/v2`;
  await site.run([
    { ...crd, spec: { ...crd.spec, versions } },
    { ...gadget("stays"), apiVersion },
  ]);
  const live = (name) => get({ apiVersion, ...site.at(name, "Gadget") });
  expect([Boolean(await live("stays")), await live("goes")]).toEqual([true, undefined]);
});

describe.concurrent("a Job with a TTL that is gone", () => {
  const job = (image, metadata = {}) => ({
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name: "migrate", ...metadata },
    spec: {
      parallelism: 0,
      ttlSecondsAfterFinished: 0,
      template: { spec: { restartPolicy: "Never", containers: [{ name: "main", image }] } },
    },
  });
  const expire = async (target) => {
    await remove(target);
    await eventually(async () => !(await get(target)));
  };
  const sensitive = { annotations: { "trueup/sensitive": "true" } };

  test("runs again if it was awaited in vain", async () => {
    const site = await Site.fresh();
    expect((await failure(site.run([job("one")], {}, { wait: true, timeoutMs: 0 }))).code).toBe("not-ready");
    await expire(site.at("migrate", "Job"));
    expect(actions(await site.plan([job("one")]))).toEqual(["create migrate"]);
  });

  test("runs again if only a secret value has changed", async () => {
    const site = await Site.fresh();
    await site.run([job("one", sensitive)]);
    await expire(site.at("migrate", "Job"));
    expect(actions(await site.plan([job("one", sensitive)]))).toEqual([]);
    expect(actions(await site.plan([job("two", sensitive)]))).toEqual(["create migrate"]);
  });

  test("draws a warning where its secret values are not stored", async () => {
    const [site, namespace] = await Promise.all([Site.fresh(), freshNamespace()]);
    const objects = [job("one", { ...sensitive, namespace })];
    await site.run(objects);
    await expire({ kind: "Job", namespace, name: "migrate" });
    const plan = await site.plan(objects);
    expect([actions(plan), plan.warnings[0].message]).toEqual([[], expect.stringContaining("not stored")]);
  });
});

test.concurrent("a kind that is used at two versions is read at each object's own", async () => {
  const site = await Site.fresh();
  const scaler = (name, version, spec) => ({
    apiVersion: `autoscaling/${version}`,
    kind: "HorizontalPodAutoscaler",
    metadata: { name },
    spec: { scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name }, maxReplicas: 2, ...spec },
  });
  const target = { type: "Utilization", averageUtilization: 70 };
  const metrics = [{ type: "Resource", resource: { name: "cpu", target } }];
  const objects = Array.from({ length: 22 }, (_, n) =>
    n % 2
      ? scaler(`old-${n}`, "v1", { targetCPUUtilizationPercentage: 50 })
      : scaler(`new-${n}`, "v2", { metrics }),
  );
  await site.run(objects);
  const { changes } = await site.plan(objects, { refresh: true });
  expect(changes).toEqual([]);
});

test.concurrent("a custom kind called Namespace is no namespace", async () => {
  const site = await Site.fresh();
  const { crd, gadget } = customKind();
  crd.spec.names.kind = "Namespace";
  await create(configMap("a", "by hand", { namespace: site.namespace }));
  const plan = await site.plan([crd, { ...gadget(site.namespace), kind: "Namespace" }, configMap("a")]);
  expect(actions(plan)).toContain("update a");
});

test.concurrent("a recreate is refused while the old object owns a member", async () => {
  const site = await Site.fresh();
  await site.run([frozen("owner", "1"), configMap("owned")]);
  await patch(site.at("owned"), { metadata: ownedBy(await get(site.at("owner"))) });
  const error = await failure(site.run([frozen("owner", "2"), configMap("owned")], { allow: ["recreate"] }));
  expect(error.message).toMatch(/owns ConfigMap \S+owned/);
  const alone = await failure(site.run([frozen("owner", "2")], { allow: ["recreate"], prune: false }));
  expect(alone.message).toBe(error.message);
  expect(await site.values()).toEqual({ owner: "1", owned: "1" });
});

test.concurrent("status hides a sensitive object that has lost its annotations, and keeps its wave", async () => {
  const [site, namespace] = await Promise.all([Site.fresh(), freshNamespace()]);
  const annotations = { "trueup/sensitive": "true", "argocd.argoproj.io/sync-wave": "1" };
  await site.run([configMap("creds", "old", { namespace, annotations })]);
  await replace(configMap("creds", "canary-4711", { namespace }), { manager: "kubectl-replace" });
  const found = await status(await site.connection(), { stack: site.stack });
  expect(actions(found)).toEqual(["update creds"]);
  expect(JSON.stringify(found)).not.toContain("canary-4711");
});

test.concurrent("an ignore rule does not pick an item by its value", async () => {
  const site = await Site.fresh();
  const web = (value) =>
    workload("Deployment", "web", {}, { replicas: 0 }, { env: [{ name: "LEVEL", value }] });
  const ignore = [{ path: "spec.template.spec.containers[*].env[DEBUG]" }];
  for (const value of ["INFO", "DEBUG"]) await site.run([web(value)], { ignore });
  const { containers } = (await get(site.at("web", "Deployment"))).spec.template.spec;
  expect(containers[0].env).toEqual([{ name: "LEVEL", value: "DEBUG" }]);
});

test.concurrent("a prune that the server was not asked about is unverified", async () => {
  const site = await twoRevisions();
  const { changes } = await site.plan(good.slice(0, 1), { dryRun: "client" });
  expect(changes).toMatchObject([{ action: "delete", unverified: expect.any(String) }]);
});

test.concurrent("a first run that can create its namespace but no record says that it has begun", async () => {
  const user = await limitedUser(await freshNamespace());
  await grant(user, [
    { apiGroups: [""], resources: ["namespaces"], verbs: ["*"] },
    { apiGroups: [""], resources: ["secrets"], verbs: ["get"] },
  ]);
  const site = new Site(uniqueName(), "s", await connectAs(user));
  const { plan } = await failure(site.run([namespaceNamed(site.namespace)]));
  expect(plan.changes).toMatchObject([{ kind: "Namespace", state: "failed" }]);
});

test.concurrent("one sync does not delete what another of its targets wants", async () => {
  const site = await twoRevisions();
  const targets = {
    old: { stack: site.stack, sources: ["old.yaml"] },
    next: { stack: `${site.namespace}/next`, sources: ["next.yaml"], allow: ["takeover"] },
  };
  const cwd = files({ "trueup.yaml": { version: 1, targets }, "old.yaml": good[0], "next.yaml": good[1] });
  const sync = (...names) => trueup(["sync", "--yes", ...names], { cwd });
  const { uid } = (await get(site.at("added"))).metadata;
  expect(await sync()).toMatchObject({ code: 1, stderr: expect.stringContaining("Run next alone first") });
  expect([(await sync("next")).code, (await sync()).code]).toEqual([0, 0]);
  expect((await get(site.at("added"))).metadata.uid).toBe(uid);
});

test.concurrent("another stack's history is not read with the only target's settings", async () => {
  const site = await twoRevisions();
  const cwd = files({
    "trueup.yaml": { version: 1, targets: { web: { stack: "shop/web", sources: ["k8s"], context: "prod" } } },
  });
  expect(
    (await trueup(["history", "--stack", site.stack, "-o", "json"], { cwd })).json.revisions,
  ).toHaveLength(2);
});

test.concurrent("a recreate looks again for claims just before its delete", async () => {
  const site = await Site.fresh();
  const store = (serviceName) => workload("StatefulSet", "db", {}, { replicas: 0, serviceName });
  await site.run([store("one")]);
  const plan = await site.plan([store("two")], { allow: ["recreate"] });
  const old = await get(site.at("db", "StatefulSet"));
  await create(claim("late", { namespace: site.namespace, ...ownedBy(old) }));
  expect((await failure(execute(plan, { unattended: true }))).code).toBe("blocked");
  expect((await get(old)).metadata.uid).toBe(old.metadata.uid);
});

test.concurrent("eject gives no label to a Namespace that holds a kept object", async () => {
  const [site, namespace] = await Promise.all([Site.fresh(), freshNamespace()]);
  await site.run([namespaceNamed(namespace)]);
  await create(configMap("kept", "1", { namespace, annotations: { "trueup/keep": "true" } }));
  await execute(await planEject(await site.connection(), { stack: site.stack }), { unattended: true });
  expect(isMarked(await get(namespaceNamed(namespace)))).toBe(false);
});

test.concurrent("a plan that was made as a dry-run is not carried out", async () => {
  const site = await Site.fresh();
  expect((await failure(site.run([configMap("a")], { dryRun: "server" }))).code).toBe("input");
  expect(await site.values()).toEqual({});
});

test.concurrent("a missing namespace is reported once, with what to do", async () => {
  const site = await Site.fresh();
  const { problems } = await failure(
    site.plan(["a", "b"].map((name) => configMap(name, "1", { namespace: "not-there" }))),
  );
  expect(problems.map(({ message }) => message)).toEqual([expect.stringContaining("Create it, or add it")]);
});

test.concurrent("a bare --stack that fits a target means that target's stack", async () => {
  const site = await twoRevisions();
  const cwd = files({
    "trueup.yaml": { version: 1, targets: { web: { stack: site.stack, sources: ["a.yaml"] } } },
    "a.yaml": good,
  });
  const { json } = await trueup(["plan", "--stack", site.name, "-o", "json"], { cwd });
  expect(JSON.stringify(json)).toContain(`"stack":"${site.stack}"`);
});
