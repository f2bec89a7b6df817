import { expect, test } from "vitest";
import { create, eventually, get, list, patch, patchStatus, remove } from "../../support/cluster.js";
import { execute, planRollback } from "../../support/engine.js";
import { admissionPolicy } from "../../support/policies.js";
import { startProxy } from "../../support/proxy.js";
import {
  addClaim,
  claimsOf,
  database,
  managersOf,
  podsOf,
  runningDatabase,
  sizeOf,
  storageClass,
  untilAdopted,
} from "./databases.js";
import { actions, blocks, configMap, connectAs, failure, packed, Site, unpacked } from "./support.js";

test.concurrent.for(["set", "merge"] as const)("%s grows every claim, and no pod restarts", async (mode) => {
  const policy = { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete" } };
  const { site, className, set } = await runningDatabase(policy);
  await addClaim(site, className, "data-db-7", "1Gi");
  await addClaim(site, className, "data-db-8", "5Gi");
  await addClaim(site, className, "data-db-old-0", "1Gi");
  const [pods, claims, before] = [await podsOf(site), await claimsOf(site), await get(set)];

  const next = database(className, "2Gi", { ...policy, minReadySeconds: 5 });
  const planned = await site.plan([next], { mode });
  expect(planned.changes.map(({ action, name }) => `${action} ${name}`)).toEqual([
    ...["update data-db-0", "update data-db-1", "update data-db-7", "recreate db"],
  ]);
  expect(planned.changes[3].fields.map(({ path, after }) => [path, after])).toEqual([
    ["spec.minReadySeconds", 5],
    ["spec.volumeClaimTemplates[0].spec.resources.requests.storage", "2Gi"],
  ]);
  expect(planned.effects).toEqual([]);
  await execute(planned);

  const after = await untilAdopted(site);
  expect([sizeOf(after), after.spec.replicas, after.spec.template]).toEqual(["2Gi", 2, before.spec.template]);
  expect(managersOf(after)).toEqual(managersOf(before));
  expect(await podsOf(site)).toEqual(pods);
  const grown = await claimsOf(site);
  expect(grown.map(({ uid }) => uid)).toEqual(claims.map(({ uid }) => uid));
  expect(grown.map(({ size }) => size)).toEqual(["2Gi", "2Gi", "2Gi", "5Gi", "1Gi"]);
  expect([await site.members(), (await site.plan([next], { mode })).changes]).toEqual([["db"], []]);

  const back = await planRollback(await site.connection(), { stack: site.stack, unattended: false });
  expect(back.changes).toMatchObject([
    { action: "update", fields: [{ path: "spec.replicas" }, { path: "spec.minReadySeconds" }] },
  ]);
  expect(back.warnings).toMatchObject([{ message: expect.stringContaining("keeps its larger size") }]);
});

test.concurrent("a smaller size and a class that cannot expand are errors, and a growth keeps its guards", async () => {
  const policy = { persistentVolumeClaimRetentionPolicy: { whenScaled: "Delete" } };
  const { site, className } = await runningDatabase(policy);
  const sized = (size, spec = {}) => database(className, size, { ...policy, ...spec });
  await expect(site.plan([sized("512Mi")], { allow: ["recreate"] })).rejects.toThrow(
    "cannot shrink from 1Gi to 512Mi",
  );
  expect((await site.plan([sized("1024Mi")])).changes).toEqual([]);
  expect(
    (await site.plan([sized("2Gi")], { ignore: [{ path: "spec.volumeClaimTemplates" }] })).changes,
  ).toEqual([]);
  expect(blocks(await site.plan([sized("2Gi", { replicas: 1 })]))).toEqual(["data-loss db"]);
  expect(blocks(await site.plan([sized("2Gi", { serviceName: "other" })]))).toEqual(["recreate db"]);

  await patch(storageClass(className), { allowVolumeExpansion: false });
  await eventually(() =>
    site.plan([sized("2Gi")]).then(
      () => false,
      (error) => expect(error.message).toMatch(/data-db-0: .*must support resize/),
    ),
  );
  await site.run([sized("2Gi"), storageClass(className)]);
  expect((await claimsOf(site)).map(({ size }) => size)).toEqual(["2Gi", "2Gi"]);
});

test.concurrent.for(["set", "merge"] as const)(
  "%s keeps a template that somebody else has enlarged",
  async (mode) => {
    const site = await Site.fresh();
    const sized = (size: string, spec = {}) => [database("none", size, { replicas: 0, ...spec })];
    await site.run(sized("2Gi"), { mode });
    const { metadata, spec, ...rest } = await get(site.at("db", "StatefulSet"));
    await remove(site.at("db", "StatefulSet"));
    spec.volumeClaimTemplates[0].spec.resources.requests.storage = "5Gi";
    await create({
      ...rest,
      spec,
      metadata: { ...metadata, uid: undefined, resourceVersion: undefined, managedFields: undefined },
    });

    for (const minReadySeconds of [3, 7]) {
      const { warnings } = await site.run(sized("2Gi", { minReadySeconds }), { mode });
      expect(warnings).toMatchObject([{ message: expect.stringContaining("keeps its larger size") }]);
    }
    const after = await get(site.at("db", "StatefulSet"));
    expect([sizeOf(after), after.spec.minReadySeconds]).toEqual(["5Gi", 7]);
    await expect(site.plan(sized("1Gi"), { mode })).rejects.toThrow("cannot shrink");
  },
);

test.concurrent("an undo puts the old StatefulSet back around its pods, and names the claims that stay", async () => {
  const { site, className, set } = await runningDatabase();
  const [pods, before] = [await podsOf(site), await get(set)];
  // The wait fails at once, so the undo begins while the controller is adopting the pods.
  const readiness = [
    { kind: "StatefulSet", ready: "condition=Never", failed: "jsonpath={.spec.serviceName}=db" },
  ];
  const { plan } = await failure(
    site.run([database(className, "2Gi")], { rollbackOnFailure: true, readiness }),
  );
  expect(plan.changes.map(({ irreversible }) => irreversible)).toEqual([
    ...Array(2).fill("a claim cannot shrink again"),
    undefined,
  ]);
  expect([plan.undo.outcome, actions(plan.undo), plan.undo.left.length]).toEqual([
    "applied",
    ["recreate db"],
    2,
  ]);
  const after = await untilAdopted(site);
  expect([after.spec, managersOf(after), await podsOf(site)]).toEqual([
    before.spec,
    managersOf(before),
    pods,
  ]);
  expect((await site.plan([database(className, "1Gi")])).changes).toEqual([]);
});

test.concurrent("a growth neither ends nor begins while there are pods to adopt, but does while one cannot be made", async ({
  onTestFinished,
}) => {
  const { site, className, set } = await runningDatabase();
  const pods = await podsOf(site);
  const grow = (size, more = {}, spec = {}) => site.run([database(className, size, spec)], {}, more);
  const admit = await admissionPolicy(
    { namespace: site.namespace, resource: "pods", operations: ["UPDATE"] },
    [{ expression: "!has(object.metadata.ownerReferences)" }],
  );
  onTestFinished(admit);
  await eventually(() => expect(patch(site.at("db-0", "Pod"), {})).rejects.toThrow("denied"));
  const abort = new AbortController();
  const onEvent = ({ detail }) => /has no owner|has not observed it/.test(detail) && abort.abort();
  expect((await failure(grow("2Gi", { signal: abort.signal, onEvent }))).code).toBe("interrupted");
  expect(sizeOf(await get(set))).toBe("2Gi");
  const { uid } = (await get(set)).metadata;
  expect((await failure(grow("3Gi", { timeoutMs: 0 }))).message).toContain("db has not adopted its pods");
  expect((await get(set)).metadata).toMatchObject({ uid });
  expect((await get(set)).metadata.deletionTimestamp).toBeUndefined();

  const hard = { pods: "2" };
  await create({
    apiVersion: "v1",
    kind: "ResourceQuota",
    metadata: { name: "two", namespace: site.namespace },
    spec: { hard },
  });
  await addClaim(site, className, "data-db-2", "2Gi");
  await admit();
  await grow("3Gi", {}, { replicas: 3 });
  await grow("4Gi", {}, { replicas: 3 });
  expect([sizeOf(await untilAdopted(site)), await podsOf(site)]).toEqual(["4Gi", pods]);
});

test.concurrent("a StatefulSet that deletes its claims owns none when it is deleted, and keeps its policy", async ({
  onTestFinished,
}) => {
  const policy = { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete" } };
  const { site, className, set } = await runningDatabase(policy);
  const owners = async () =>
    (await list({ kind: "PersistentVolumeClaim", namespace: site.namespace })).flatMap(
      ({ metadata }) => metadata.ownerReferences?.map(({ uid }) => uid) ?? [],
    );
  const before = await get(set);
  const [claims, { uid }] = [await claimsOf(site), before.metadata];
  for (const name of ["db-0", "db-1"])
    await patchStatus(site.at(name, "Pod"), {
      phase: "Running",
      conditions: [{ type: "Ready", status: "True" }],
    });
  await eventually(async () => expect(await owners()).toEqual([uid, uid]));

  const atDelete = [];
  const proxy = await startProxy(
    async ({ write, method, path }) => {
      if (write && method === "DELETE" && path.endsWith("/db") && atDelete.push(await owners()) === 1)
        return { status: 403 };
    },
    { onTestFinished },
  );
  const grow = () =>
    site.over(connection).run([database(className, "2Gi", policy)], {
      rollbackOnFailure: true,
      retry: true,
      readiness: [{ kind: "StatefulSet", ready: "jsonpath={.spec.serviceName}=db" }],
    });
  const connection = await connectAs(proxy);
  expect(actions((await failure(grow())).plan.undo)).toEqual(["update db"]);
  const undone = await get(set);
  expect([undone.metadata.uid, undone.spec, managersOf(undone)]).toEqual([
    uid,
    before.spec,
    managersOf(before),
  ]);

  await grow();
  const after = await get(set);
  expect([atDelete.flat(), after.spec.persistentVolumeClaimRetentionPolicy.whenDeleted]).toEqual([
    [],
    "Delete",
  ]);
  await eventually(async () => expect(await owners()).toEqual(Array(2).fill(after.metadata.uid)));
  expect(await claimsOf(site)).toEqual(claims.map((each) => ({ ...each, size: "2Gi" })));
});

test.concurrent("a half-recreated StatefulSet gets its managers back, also if its status moves during the plan", async ({
  onTestFinished,
}) => {
  const { site, className, set } = await runningDatabase();
  const [before, next] = [await get(set), [database(className, "2Gi")]];
  const proxy = await startProxy(
    ({ write, method, path }) =>
      write && method === "PATCH" && path.endsWith("/db") ? { status: 403 } : "pass",
    { onTestFinished },
  );
  const over = site.over(await connectAs(proxy));
  await failure(over.run(next));
  let moved = false;
  proxy.hook = async ({ dryRun, path }) => {
    if (moved || !dryRun || !path.endsWith("/db")) return;
    moved = true;
    await patchStatus(set, { conditions: [{ type: "Moved", status: "True" }] });
  };
  await over.run(next);
  expect([moved, managersOf(await untilAdopted(site))]).toEqual([true, managersOf(before)]);
});

test.concurrent("the pods of a StatefulSet that a failed growth left deleted are pruned when it leaves the files", async ({
  onTestFinished,
}) => {
  const { site, className } = await runningDatabase();
  // A pod of an older revision lacks a label that the template has now.
  await patch(
    site.at("db", "StatefulSet"),
    {
      spec: {
        updateStrategy: { type: "OnDelete", rollingUpdate: null },
        template: { metadata: { labels: { version: "2" } } },
      },
    },
    { manager: "reloader" },
  );
  const refuse = ({ write, method, path }) =>
    write && method === "POST" && path.endsWith("/statefulsets") ? { status: 403 } : "pass";
  await failure(
    site
      .over(await connectAs(await startProxy(refuse, { onTestFinished })))
      .run([database(className, "2Gi")]),
  );
  const paths = async () =>
    (await site.plan([database(className, "2Gi")])).changes[0].fields.map(({ path }) => path);
  expect(await paths()).toEqual([
    "spec.replicas",
    expect.stringContaining("labels"),
    expect.stringContaining("annotations"),
    "spec.updateStrategy.type",
    expect.stringContaining("storage"),
  ]);
  const copy = await get(site.at("trueup-statefulset.db", "Secret"));
  const edited = unpacked(copy.data.object);
  Object.assign(edited.object.spec.template.spec, { hostPID: true, dnsPolicy: "Default" });
  await patch(copy, { data: { object: packed(edited) } });
  expect(await paths()).toEqual(
    expect.arrayContaining(["spec.template.spec.hostPID", "spec.template.spec.dnsPolicy"]),
  );
  expect(actions(await site.run([configMap("a")]))).toEqual([
    "create a",
    "delete db-0",
    "delete db-1",
    "delete trueup-statefulset.db",
  ]);
  expect([await podsOf(site), (await claimsOf(site)).length]).toEqual([[], 2]);
});

const whenDeleted = (value) => ({ persistentVolumeClaimRetentionPolicy: { whenDeleted: value } });
const policyOf = ({ spec }) => spec.persistentVolumeClaimRetentionPolicy.whenDeleted;

test.concurrent.for([
  ["merge", "kubectl-patch", "Delete"],
  ["set", "operator", "Delete"],
  ["set", "kubectl-patch", "Retain"],
] as const)(
  "%s finishes a growth that stopped at Retain, and the Delete that %s had set ends as %s",
  async ([mode, manager, expected], { onTestFinished }) => {
    const { site, className, set } = await runningDatabase();
    await patch(set, { spec: whenDeleted("Delete") }, { manager });
    const next = [database(className, "2Gi")];
    const proxy = await startProxy(
      ({ write, method, path }) =>
        write && method === "DELETE" && path.endsWith("/db") ? { status: 403 } : "pass",
      { onTestFinished },
    );
    await failure(site.over(await connectAs(proxy)).run(next, { mode }));
    expect(policyOf(await get(set))).toBe("Retain");

    const { changes } = await site.run(next, { mode });
    const shown = changes[0].fields.find(({ path }) => path.endsWith("whenDeleted"))?.after ?? "Retain";
    expect([shown, policyOf(await get(set))]).toEqual([expected, expected]);
    expect((await site.plan(next, { mode })).changes).toEqual([]);
  },
);

test.concurrent("a Retain that somebody else sets during a growth stops it, and outlasts its undo", async ({
  onTestFinished,
}) => {
  const { site, className, set } = await runningDatabase(whenDeleted("Delete"));
  const proxy = await startProxy(
    async ({ write, method, path }) => {
      if (write && method === "PATCH" && path.endsWith("/trueup-statefulset.db"))
        await patch(set, { spec: whenDeleted("Retain") }, { manager: "kubectl-patch" });
    },
    { onTestFinished },
  );
  const next = [database(className, "2Gi", whenDeleted("Delete"))];
  const { code } = await failure(site.over(await connectAs(proxy)).run(next, { rollbackOnFailure: true }));
  expect([code, policyOf(await get(set))]).toEqual(["stale", "Retain"]);
});

test.concurrent("a policy that refuses Retain stops a growth before any claim grows", async ({
  onTestFinished,
}) => {
  const { site, className, set } = await runningDatabase(whenDeleted("Delete"));
  const admit = await admissionPolicy(
    { namespace: site.namespace, group: "apps", resource: "statefulsets", operations: ["UPDATE"] },
    [{ expression: "object.spec.persistentVolumeClaimRetentionPolicy.whenDeleted == 'Delete'" }],
  );
  onTestFinished(admit);
  const next = [database(className, "2Gi", whenDeleted("Delete"))];
  await eventually(() => expect(site.plan(next)).rejects.toThrow("denied"));
  await site.run([database(className, "1Gi", { ...whenDeleted("Delete"), minReadySeconds: 1 })]);
  expect(sizeOf(await get(set))).toBe("1Gi");
});
