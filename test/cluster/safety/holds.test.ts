import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { status } from "../../../src/commands/status.js";
import { caseFile, files, trueup } from "../../support/cli.js";
import {
  create,
  eventually,
  get,
  limitedUser,
  list,
  patch,
  patchStatus,
  remove,
  uniqueName,
} from "../../support/cluster.js";
import { execute, planRollback } from "../../support/engine.js";
import { startProxy } from "../../support/proxy.js";
import {
  actions,
  blocks,
  claim,
  configMap,
  connectAs,
  customKind,
  failure,
  isMarked,
  reasons,
  Site,
  secret,
  service,
  workload,
} from "./support.js";

const from = (name, more = {}) => ({ envFrom: [{ configMapRef: { name, ...more } }] });
const web = (config, spec = {}, more = {}) => workload("Deployment", "web", {}, spec, from(config, more));
const idle = { replicas: 0 };
const anchor = configMap("anchor");
const held = (plan) => plan.held.map(({ name, usedBy }) => `${name}: ${usedBy.map(({ kind }) => kind)}`);
const pods = (site) => list({ kind: "Pod", namespace: site.namespace });

async function theirPod(site, container, metadata = {}, spec = {}) {
  const pod = {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "theirs", namespace: site.namespace, ...metadata },
  };
  await eventually(() =>
    create({ ...pod, spec: { containers: [{ name: "c", image: "none", ...container }], ...spec } }),
  );
  return pod;
}

/** Stands in for the kubelet, once the pod of that config exists. */
async function makeReady(site, config) {
  await eventually(async () => {
    const pod = (await pods(site)).find(
      ({ spec }) => spec.containers[0].envFrom[0].configMapRef.name === config,
    );
    await patchStatus(
      { ...site.at(pod.metadata.name, "Pod") },
      { phase: "Running", conditions: [{ type: "Ready", status: "True" }] },
    );
  });
}

async function running(mode) {
  const site = await Site.fresh();
  await site.run([anchor, configMap("old"), web("old")], { mode });
  await makeReady(site, "old");
  return site;
}
const next = [anchor, configMap("new"), web("new")];

describe.for(["set", "merge"])("%s", (mode) => {
  test.concurrent("config-in-use: held under the old pod, and pruned by a later run", async () => {
    const site = await Site.fresh();
    const run = (verb, file, ...more) =>
      trueup([verb, "-f", "-", "--stack", site.stack, ...more], {
        stdin: readFileSync(caseFile("config-in-use", file), "utf8"),
      });
    await run(mode, "v1.yaml", "-y");
    await makeReady(site, "conf-aaa");
    const [{ metadata }] = await pods(site);
    const { code, json } = await run(mode, "v2.yaml", "-y", "-o", "json");
    const at = { apiVersion: "v1", namespace: site.namespace };
    expect([code, actions(json), json.held]).toEqual([
      0,
      ["create conf-bbb", "update web"],
      [{ ...at, kind: "ConfigMap", name: "conf-aaa", usedBy: [{ ...at, kind: "Pod", name: metadata.name }] }],
    ]);
    const again = await run("plan", "v2.yaml", "--detailed-exitcode");
    expect([again.code, again.stdout]).toEqual([
      0,
      expect.stringMatching(/Held.*\n.*conf-aaa +used by Pod /),
    ]);

    await makeReady(site, "conf-bbb");
    await eventually(async () => !(await get(site.at(metadata.name, "Pod"))));
    const last = await run(mode, "v2.yaml", "-y", "-o", "json");
    expect([actions(last.json), last.json.held, await site.members()]).toEqual([
      ["delete conf-aaa"],
      [],
      ["conf-bbb", "web"],
    ]);
  });

  test.concurrent("a desired workload holds what it needs and not what is optional, until --allow in-use", async () => {
    const site = await Site.fresh();
    const envFrom = [{ secretRef: { name: "needed" } }, { configMapRef: { name: "extra", optional: true } }];
    const user = workload("Deployment", "web", {}, idle, { envFrom });
    await site.run([secret("needed", { a: "b" }), configMap("extra"), user], { mode });
    const result = await site.run([user], { mode });
    expect([actions(result), held(result)]).toEqual([["delete extra"], ["needed: Deployment"]]);
    expect([isMarked(await get(site.at("needed", "Secret"))), await site.members()]).toEqual([
      true,
      ["needed", "web"],
    ]);
    const forced = await site.run([user], { mode, allow: ["in-use=secret/needed"] });
    expect([actions(forced), forced.held]).toEqual([["delete needed"], []]);
  });

  test.concurrent("someone's pod holds a member and blocks a delete, until it has finished", async () => {
    const site = await Site.fresh();
    await site.run([anchor, configMap("old")], { mode });
    const pod = await theirPod(site, from("old"));
    expect(held(await site.run([anchor], { mode }))).toEqual(["old: Pod"]);
    const { code, plan } = await failure(site.delete());
    expect([code, blocks(plan), reasons(plan)]).toEqual([
      "blocked",
      ["in-use old"],
      `it is used by Pod ${site.namespace}/theirs`,
    ]);
    await patchStatus(pod, { phase: "Succeeded" });
    expect(actions(await site.delete())).toEqual(["delete anchor", "delete old"]);
  });

  test.concurrent("a workload and its config leave together, pods and all", async () => {
    const result = await (await running(mode)).run([anchor], { mode });
    expect([result.changes.map(({ name }) => name), result.held]).toEqual([["web", "old"], []]);
  });

  test.concurrent("with --wait, the old config goes in the same run, after the old pod", async () => {
    const site = await running(mode);
    const old = site.at((await pods(site))[0].metadata.name, "Pod");
    await patch(old, { metadata: { finalizers: ["example.com/slow"] } });
    let isWaitingForPod = false;
    const onEvent = ({ detail }) => {
      isWaitingForPod ||= Boolean(detail?.startsWith("Pod "));
    };
    const done = site.run(next, { mode }, { wait: true, onEvent });
    await makeReady(site, "new");
    await eventually(() => isWaitingForPod);
    expect(await get(site.at("old"))).toBeDefined();
    await patch(old, { metadata: { finalizers: null } });
    const result = await done;
    expect([actions(result), result.held, await get(site.at("old"))]).toEqual([
      ["create new", "delete old", "update web"],
      [],
      undefined,
    ]);
  });
});

test.concurrent("a user that appears during the wait holds the member after all", async () => {
  const site = await running("set");
  const done = site.run(next, {}, { wait: true });
  await eventually(() => get(site.at("new")).then(Boolean));
  await theirPod(site, from("old"));
  await makeReady(site, "new");
  const result = await done;
  expect([actions(result), held(result), result.summary.delete]).toEqual([
    ["create new", "update web"],
    ["old: Pod"],
    0,
  ]);
  expect(await site.members()).toContain("old");
});

test.concurrent("a saved plan shows the hold, and run --wait prunes it", async () => {
  const site = await running("set");
  const out = join(files(), "saved.plan");
  const args = [
    "plan",
    "-f",
    files({ "all.yaml": next }),
    "--stack",
    site.stack,
    "--out",
    out,
    "-o",
    "markdown",
  ];
  expect((await trueup(args)).stdout).toMatch(/\*\*Held.*ConfigMap \S+old +used by Pod/s);
  expect(JSON.parse(readFileSync(out, "utf8")).formatVersion).toBe(2);
  const done = trueup(["run", out, "--wait", "-o", "json"]);
  await makeReady(site, "new");
  const { code, json } = await done;
  expect([code, actions(json)]).toEqual([0, ["create new", "delete old", "update web"]]);
});

test.concurrent("status shows a held member without drift, and no revision brings it back", async () => {
  const site = await Site.fresh();
  const [connection, options] = [await site.connection(), { stack: site.stack }];
  await site.run([anchor, configMap("old")]);
  const pod = await theirPod(site, from("old"));
  await site.run([anchor]);
  const now = await status(connection, options);
  expect([held(now), now.members.map(({ name, drifted }) => [name, drifted])]).toEqual([
    ["old: Pod"],
    [
      ["anchor", false],
      ["old", false],
    ],
  ]);
  const { metadata } = await get(site.record);
  await site.run([anchor]);
  expect((await get(site.record)).metadata.resourceVersion).toBe(metadata.resourceVersion);

  await site.run([configMap("anchor", "2")]);
  await site.run([configMap("anchor", "3"), configMap("old")]);
  const back = async () =>
    execute(await planRollback(connection, { ...options, revision: 2, unattended: true }), {
      unattended: true,
    });
  expect(held(await back())).toEqual(["old: Pod"]);
  await remove(pod);
  expect([actions(await back()), await site.values()]).toEqual([["delete old"], { anchor: "2" }]);
});

test.concurrent("a held claim needs no consent yet, and a hold does not hide another application's files", async () => {
  const site = await Site.fresh();
  await site.run([anchor, claim("store")]);
  await theirPod(site, {}, {}, { volumes: [{ name: "v", persistentVolumeClaim: { claimName: "store" } }] });
  const plan = await site.plan([anchor]);
  expect([plan.outcome, held(plan)]).toEqual(["planned", ["store: Pod"]]);
  expect(blocks(await site.plan([configMap("other")]))).toEqual(["mass-delete anchor"]);
});

test.concurrent("a cluster-scoped member is held from any namespace", async () => {
  const [site, other, name] = [await Site.fresh(), await Site.fresh(), uniqueName("held")];
  const apiVersion = "rbac.authorization.k8s.io/v1";
  await site.run([anchor, { apiVersion, kind: "ClusterRole", metadata: { name } }]);
  const binding = {
    apiVersion,
    kind: "RoleBinding",
    metadata: { name, namespace: other.namespace },
    roleRef: { kind: "ClusterRole", name },
  };
  await create(binding);
  expect(held(await site.run([anchor]))).toEqual([`${name}: RoleBinding`]);
  await remove(binding);
  expect(actions(await site.run([anchor]))).toEqual([`delete ${name}`]);
});

test.concurrent("without the right to list users, the plan says so and goes on", async () => {
  const site = await Site.fresh();
  const user = await limitedUser(site.namespace, [
    { apiGroups: [""], resources: ["configmaps", "secrets", "persistentvolumeclaims"], verbs: ["*"] },
  ]);
  const limited = site.over(await connectAs(user));
  await limited.run([anchor, configMap("old")]);
  const result = await limited.run([anchor]);
  expect([actions(result), result.warnings]).toEqual([
    ["delete old"],
    [{ message: expect.stringMatching(/^could not list pods, .*deployments.apps.* in namespace /) }],
  ]);
});

test.concurrent("users are listed once for each kind and only for a prune, and a list that fails stops the plan", async ({
  onTestFinished,
}) => {
  const site = await Site.fresh();
  const proxy = await startProxy(undefined, { onTestFinished });
  const watched = site.over(await connectAs(proxy));
  const all = [anchor, configMap("a"), configMap("b"), configMap("c")];
  const lists = (plural) => proxy.requests.filter(({ path }) => path.endsWith(`/${plural}`)).length;
  await site.run(all);
  await watched.run(all);
  expect([lists("pods"), lists("cronjobs")]).toEqual([0, 0]);
  await watched.plan([anchor]);
  expect([lists("pods"), lists("cronjobs"), lists("ingresses")]).toEqual([1, 1, 0]);
  proxy.hook = ({ path }) => (path.endsWith("/pods") ? { status: 400, body: "broken" } : "pass");
  expect((await failure(watched.plan([anchor]))).message).toContain("broken");
});

test.concurrent("apply --prune deletes what is in use, as kubectl does", async () => {
  const site = await Site.fresh();
  const labelled = (each) => ({ ...each, metadata: { ...each.metadata, labels: { set: "a" } } });
  const apply = (...objects) =>
    trueup([
      "apply",
      "-n",
      site.namespace,
      "-f",
      files({ "all.yaml": objects.map(labelled) }),
      "--prune",
      "-l",
      "set=a",
    ]);
  await apply(configMap("old"), web("old", idle));
  expect((await apply(web("old", idle))).stdout).toContain("configmap/old pruned");
});

test.concurrent("someone's custom resource holds what its pod template names, although it cannot scale", async ({
  onTestFinished,
}) => {
  const site = await Site.fresh();
  const { crd, gadget } = customKind();
  await create(crd);
  onTestFinished(async () => void (await remove(crd)));
  const { template } = web("old").spec;
  await eventually(() => create({ ...gadget("theirs", { namespace: site.namespace }), spec: { template } }));
  await site.run([anchor, configMap("old"), configMap("free")]);
  await eventually(async () => {
    const plan = await site.plan([anchor]);
    expect([actions(plan), held(plan)]).toEqual([["delete free"], ["old: Gadget"]]);
  });
});

test.concurrent("a pruned account costs only the list of its own pods, and a Service one list of Ingresses", async ({
  onTestFinished,
}) => {
  const site = await Site.fresh();
  const proxy = await startProxy(undefined, { onTestFinished });
  await site.run([
    anchor,
    service("web"),
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "a" } },
  ]);
  await theirPod(site, {}, {}, { serviceAccountName: "a" });
  expect(held(await site.over(await connectAs(proxy)).plan([anchor]))).toEqual(["a: Pod"]);
  const lists = (plural) => proxy.requests.filter(({ path }) => path.endsWith(`/${plural}`));
  expect(lists("pods").map(({ url }) => decodeURIComponent(url))).toEqual([
    expect.stringContaining("spec.serviceAccountName=a"),
  ]);
  expect(lists("ingresses")).toHaveLength(1);
});
