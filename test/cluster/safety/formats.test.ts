// What each version stored, which every later release must still use. Add fixtures; never change these.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { chartCluster } from "../../../src/commands/chart-cluster.js";
import { openPlan } from "../../../src/commands/plan-file.js";
import { status } from "../../../src/commands/status.js";
import { readManifests } from "../../../src/manifests/read.js";
import { apply, create, get, type Loose, list, patch, remove } from "../../support/cluster.js";
import { execute, plan, planRollback, resumePlan } from "../../support/engine.js";
import { isolated, withHelm } from "../../support/programs.js";
import { helmHook, hooksOf } from "../hooks/support.js";
import { database } from "./databases.js";
import { actions, configMap, manifestsOf, namespaceNamed, Site, secret, workload } from "./support.js";

const fixtures = (version: number) => new URL(`../../fixtures/formats/v${version}/`, import.meta.url);
const fixture = (name: string, version = 1) => readFileSync(new URL(name, fixtures(version)), "utf8");

async function forThisCluster(saved: Loose) {
  const clusterUid = (await get(namespaceNamed("kube-system"))).metadata.uid;
  return { ...saved, binding: { ...saved.binding, clusterUid } };
}

/** The fixtures fix their namespaces' names, and a control plane that is kept running has them from the last time. */
async function emptied(namespace: string): Promise<void> {
  await apply(namespaceNamed(namespace));
  const found = await Promise.all(["ConfigMap", "Secret"].map((kind) => list({ kind, namespace })));
  for (const each of found.flat()) if (each.metadata.name !== "kube-root-ca.crt") await remove(each);
}

async function restore(text: string): Promise<void> {
  const objects = JSON.parse(text);
  for (const namespace of new Set<string>(objects.map(({ metadata }: Loose) => metadata.namespace)))
    await emptied(namespace);
  for (const each of objects) {
    if (await get(each)) continue;
    // A create makes its sender the owner of every field, so a restore writes the owners back.
    await create(each);
    await patch(each, { metadata: { managedFields: each.metadata.managedFields } });
  }
}

test.concurrent("a version 2 stack keeps its rules and hidden values, and its plan file is carried out", async () => {
  await restore(fixture("stack.json", 2));
  const site = new Site("formats-v2", "app");
  const connection = await site.connection();
  const far = { namespace: "formats-v2-far" };
  const objects = [configMap("masked", "new"), configMap("near", "new"), configMap("far", "new", far)];
  const { changes } = await site.plan(objects);
  expect(changes.flatMap(({ fields }) => fields)).toMatchObject(objects.map(() => ({ sensitive: true })));

  const saved = openPlan(fixture("plan.json", 2), "plan.json");
  const rebound = await forThisCluster(saved);
  const reread = async () => manifestsOf([configMap("planned", "key=read again")]);
  await execute(await resumePlan(connection, rebound, reread));
  expect((await site.values()).planned).toBe("key=read again");
});

test.concurrent("version 2 refuses the input that it undid, and holds the copy of a StatefulSet", async () => {
  await restore(fixture("stack-undone.json", 2));
  const site = new Site("formats-undone", "app");
  const input = (password) => [
    configMap("a", "2"),
    secret("new", { password }),
    workload("Deployment", "web"),
  ];
  const plans = await Promise.all(["first", "second"].map((password) => site.plan(input(password))));
  expect(plans.map(({ outcome }) => outcome)).toEqual(["stopped", "planned"]);
  expect((await status(await site.connection(), { stack: site.stack })).last).toMatchObject({ undone: true });
  const { changes } = await site.plan([database("none", "1Gi")], {
    stack: undefined,
    namespace: site.namespace,
  });
  expect(changes).toMatchObject([{ action: "create", fields: [{ path: "spec.replicas", after: 0 }] }]);
});

test.concurrent("version 2 refuses a chart that it undid, although what the undo left makes it an upgrade", async () => {
  await restore(fixture("stack-undone-chart.json", 2));
  const site = new Site("formats-undone-chart", "app");
  const [connection, { stack, namespace }] = [await site.connection(), site];
  const { env } = isolated({ env: withHelm(4) });
  const outcome = async (set) => {
    const options = {
      cwd: fileURLToPath(fixtures(2)),
      env,
      namespace,
      cluster: chartCluster(connection, { stack }),
    };
    const { manifests } = await readManifests([{ helm: "./chart", release: "app", set }], options);
    expect(manifests.find(({ object }) => object.kind === "ConfigMap").object.data.upgrade).toBe("true");
    return (await plan(connection, manifests, { stack })).outcome;
  };
  expect(await Promise.all([{}, { value: "2" }].map(outcome))).toEqual(["stopped", "planned"]);
});

test.concurrent("a version 2 plan file with a hold, kept fields and a new generated value is carried out", async () => {
  const site = new Site("formats-v2-kept", "app");
  const at = { namespace: site.namespace };
  await emptied(site.namespace);
  const shared = configMap("shared", "1", { labels: { by: "both" } });
  await site.run([
    configMap("kept", "OldValueThatStays000"),
    configMap("renewed", "OldValueThatGoes0000"),
    shared,
    configMap("used"),
  ]);
  await apply(
    { ...shared, data: undefined, metadata: { ...shared.metadata, ...at } },
    { manager: "kube-controller-manager" },
  );
  await apply(
    workload("Deployment", "theirs", at, { replicas: 0 }, { envFrom: [{ configMapRef: { name: "used" } }] }),
  );

  const saved = await forThisCluster(openPlan(fixture("plan-kept.json", 2), "plan.json"));
  const uidOf = async (target) => (await get(target)).metadata.uid;
  const changes = [{ ...saved.plan.changes[0], uid: await uidOf(site.at("renewed")) }];
  const rebound = { ...saved, revision: `${await uidOf(site.record)}/1`, plan: { ...saved.plan, changes } };
  const done = await execute(await resumePlan(await site.connection(), rebound, async () => []));
  expect(done).toMatchObject({
    changes: [{ name: "renewed", state: "done", fields: [{ generated: true }] }],
    held: [{ name: "used", usedBy: [{ name: "theirs" }] }],
    kept: [
      { name: "shared", fields: [{ keptAs: "controller" }] },
      { name: "kept", fields: [{ generated: true }] },
    ],
  });
  expect(await site.values()).toEqual({
    kept: "OldValueThatStays000",
    renewed: changes[0].fields[0].after,
    shared: "1",
    used: "1",
  });
});

test.concurrent.for(["inline", "spilled"])(
  "a version 1 stack with its index %s is read, rolled back and pruned",
  async (form) => {
    await restore(fixture(`stack-${form}.json`));
    const site = new Site(`formats-${form}`, "app");
    const [connection, { stack }] = [await site.connection(), site];

    expect(await status(connection, { stack })).toMatchObject({
      mode: "merge",
      changes: [],
      last: { revision: 2 },
    });
    const back = await execute(await planRollback(connection, { stack, unattended: false }));
    expect([back.revision, await site.values()]).toEqual([3, { changed: "1", dropped: "1" }]);
    expect(actions(await site.run([configMap("changed")]))).toEqual(
      expect.arrayContaining(["delete dropped", "delete near"]),
    );
    await site.delete();
    expect([await site.values(), await site.secrets()]).toEqual([{}, []]);
  },
);

test.concurrent.for([1, 2])(
  "a version %i stack with hooks loses none, and runs them only for a change",
  async (version) => {
    await restore(fixture("stack-hooks.json", version));
    const site = new Site(`formats-hooks-v${version}`, "app");
    const hooks = Object.entries({
      init: "pre-install",
      migrate: "pre-install,pre-upgrade",
      drain: "pre-delete",
    });
    const files = (value: string) => [
      configMap("app", value),
      ...hooks.map(([name, events]) => configMap(name, "1", helmHook(events))),
    ];
    const before = await site.values();
    expect(await site.run(files("1"))).toMatchObject({ changes: [], hooks: [] });
    expect([await site.values(), await site.members()]).toEqual([before, ["app"]]);
    expect(hooksOf(await site.run(files("2")))).toEqual(["pre-upgrade migrate done"]);
    await execute(await planRollback(await site.connection(), { stack: site.stack, unattended: false }));
    expect(await site.values()).toEqual(before);
    expect(hooksOf(await site.delete())).toEqual(["pre-delete drain done"]);
    expect([await site.values(), await site.secrets()]).toEqual([{}, []]);
  },
);

test.concurrent("a version 2 plan file with variables, an image, a hook, effects and an undo is carried out", async () => {
  const site = new Site("formats-v2-keys", "app");
  await emptied(site.namespace);
  for (const each of await list({ kind: "CronJob", namespace: site.namespace })) await remove(each);
  const saved = openPlan(fixture("plan-pipeline.json", 2), "plan.json");
  expect(saved.origin).toMatchObject({
    variables: { TIER: { value: "large" }, TOKEN: { sensitive: true } },
    images: ["example.com/report:2"],
  });
  const rebound = await forThisCluster(saved);
  const app = configMap("app", "", { annotations: { "trueup/sensitive-fields": "data.value" } });
  const reread = async () => manifestsOf([{ ...app, data: { value: "read again", tier: "large" } }]);
  const resumed = await resumePlan(await site.connection(), rebound, reread);
  expect(saved.options).toMatchObject({
    failOn: ["downtime"],
    restartStale: true,
    rollbackOnFailure: true,
    readiness: [{ kind: "ConfigMap" }],
  });
  const done = await execute(resumed);
  expect([hooksOf(done), done.effects]).toMatchObject([
    ["pre-install migrate done"],
    [{ type: "missing-reference" }],
  ]);
  expect(await site.values()).toEqual({ app: "read again", migrate: "1" });
});

test.concurrent("a version 1 plan file is opened and carried out", async () => {
  const site = new Site("formats-plan", "app");
  await emptied(site.namespace);
  const saved = openPlan(fixture("plan.json"), "plan.json");
  const rebound = await forThisCluster(saved);
  const reread = async () => manifestsOf([secret("near", { password: "read again" })]);
  await execute(await resumePlan(await site.connection(), rebound, reread));
  expect(await site.values()).toEqual({ planned: "1" });
  expect((await get(site.at("near", "Secret"))).data).toEqual({ password: btoa("read again") });
});

test("a plan file from a newer trueup, a cut one and another file are told apart", () => {
  const text = fixture("plan.json");
  const open = (content: string) => () => openPlan(content, "x.plan");
  expect(open(text.replace('"formatVersion": 1', '"formatVersion": 3'))).toThrow("Upgrade trueup");
  for (const content of [text.slice(0, 500), "", "[]", fixture("stack-inline.json")])
    expect(open(content)).toThrow("x.plan is not a saved plan, or is damaged");
});
