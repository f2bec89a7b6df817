import { describe, expect, test } from "vitest";
import {
  create,
  eventually,
  freshNamespace,
  get,
  grant,
  limitedUser,
  list,
  patch,
  patchStatus,
  uniqueName,
} from "../../support/cluster.js";
import { execute } from "../../support/engine.js";
import {
  actions,
  blocks,
  claim,
  claimSpec,
  configMap,
  connectAs,
  customKind,
  failure,
  frozen,
  namespaceNamed,
  ownedBy,
  reasons,
  Site,
  service,
  workload,
} from "./support.js";

const stays = configMap("stays");
const some = (count: number) => Array.from({ length: count }, (_, index) => configMap(`m${index}`));
const PVC = "PersistentVolumeClaim";

async function siteWith(objects: object[]): Promise<Site> {
  const site = await Site.fresh();
  await site.run(objects);
  return site;
}

describe.concurrent("empty", () => {
  test("blocks input without objects, and the flag lets it prune", async () => {
    const site = await siteWith(some(2));
    const error = await failure(site.run([]));
    expect([error.code, blocks(error.plan)]).toEqual(["blocked", ["empty m0", "empty m1"]]);
    expect(await site.values()).toEqual({ m0: "1", m1: "1" });
    await site.run([], { allow: ["empty"] });
    expect(await site.values()).toEqual({});
  });

  test("passes one object, and no objects for a stack without members", async () => {
    expect(blocks(await (await siteWith(some(2))).plan(some(1)))).toEqual([]);
    expect((await (await Site.fresh()).run([])).outcome).toBe("applied");
  });
});

describe.concurrent("mass-delete", () => {
  test("blocks five deletes that are more than half, and the flag lets them go", async () => {
    const site = await siteWith(some(9));
    expect(reasons(await site.plan(some(4)))).toContain("5 of 9 objects would be deleted");
    await site.run(some(4), { allow: ["mass-delete"] });
    expect(Object.keys(await site.values())).toHaveLength(4);
  });

  test("passes exactly half, and four of five", async () => {
    expect(blocks(await (await siteWith(some(10))).plan(some(5)))).toEqual([]);
    expect(blocks(await (await siteWith(some(5))).plan(some(1)))).toEqual([]);
  });

  test("--max-deletes replaces the limit, in both directions and for delete too", async () => {
    const site = await siteWith(some(9));
    expect(blocks(await site.plan(some(1), { maxDeletes: 8 }))).toEqual([]);
    expect(blocks(await site.plan(some(1), { maxDeletes: 7 }))).toHaveLength(8);
    expect(blocks(await site.plan(some(8), { maxDeletes: 0 }))).toEqual(["mass-delete m8"]);
    expect((await failure(site.delete({ maxDeletes: 3 }))).code).toBe("blocked");
  });

  test("delete implies empty and mass-delete, but no other guard", async () => {
    const site = await siteWith([...some(6), claim("store")]);
    expect(blocks((await failure(site.delete())).plan)).toEqual(["data-loss store"]);
    await site.delete({ allow: ["data-loss"] });
    expect([await site.values(), await site.secrets()]).toEqual([{}, []]);
  });
});

describe.concurrent("data-loss", () => {
  const statefulSet = (whenDeleted: string) =>
    workload(
      "StatefulSet",
      "db",
      {},
      {
        replicas: 0,
        persistentVolumeClaimRetentionPolicy: { whenDeleted },
        volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claimSpec }],
      },
    );

  test("blocks a claim and a volume, and a scoped flag lets only its object go", async () => {
    const name = uniqueName("volume");
    const spec = { capacity: { storage: "1Ki" }, accessModes: ["ReadOnlyMany"], hostPath: { path: "/none" } };
    const volume = { apiVersion: "v1", kind: "PersistentVolume", metadata: { name }, spec };
    const site = await siteWith([stays, claim("a"), claim("b"), volume]);
    expect(blocks(await site.plan([stays]))).toEqual(["data-loss a", "data-loss b", `data-loss ${name}`]);
    const allow = ["data-loss=pvc/a", `data-loss=PersistentVolume/${name}`];
    expect(blocks(await site.plan([stays], { allow }))).toEqual(["data-loss b"]);
    await site.run([stays, claim("b")], { allow });
    expect([await get(site.at("a", PVC)), await get(volume)]).toEqual([undefined, undefined]);
  });

  test("a flag that fits two objects is an error, and each printed flag fits one", async () => {
    const other = await freshNamespace();
    const site = await siteWith([stays, claim("a"), claim("a", { namespace: other })]);
    const error = await failure(site.plan([stays], { allow: [`data-loss=${PVC}/a`] }));
    expect([error.code, error.message]).toEqual([
      "input",
      expect.stringContaining(`data-loss=${PVC}/${other}/a`),
    ]);
    const flags = (await site.plan([stays])).changes.map(({ blockedBy }) => blockedBy[0]?.allow ?? "");
    expect(blocks(await site.plan([stays], { allow: flags.slice(1) }))).toHaveLength(1);
    expect(blocks(await site.plan([stays], { allow: flags }))).toEqual([]);
  });

  test("follows a claim up through owners that are no members", async () => {
    const site = await siteWith([stays, configMap("root"), configMap("bystander")]);
    const { namespace } = site;
    const middle = await create(
      configMap("middle", "1", { namespace, ...ownedBy(await get(site.at("root"))) }),
    );
    await create(claim("deep", { namespace, ...ownedBy(middle) }));
    const plan = await site.plan([stays]);
    expect([blocks(plan), reasons(plan)]).toEqual([
      ["data-loss root"],
      expect.stringContaining(`${namespace}/deep`),
    ]);
  });

  test("blocks a StatefulSet whose policy deletes its claims, and passes one that retains them", async () => {
    expect(blocks(await (await siteWith([stays, statefulSet("Delete")])).plan([stays]))).toEqual([
      "data-loss db",
    ]);
    const site = await siteWith([stays, statefulSet("Retain")]);
    await create(claim("data-db-0", { namespace: site.namespace, labels: { app: "db" } }));
    expect(actions(await site.run([stays]))).toEqual(["delete db"]);
    expect((await get(site.at("data-db-0", PVC))).metadata.deletionTimestamp).toBeUndefined();
  });

  test("blocks a recreate of a claim, and of a StatefulSet that takes its claims along", async () => {
    const site = await siteWith([claim("a"), statefulSet("Delete")]);
    const renamed = statefulSet("Delete");
    renamed.spec.serviceName = "other";
    const changed = [claim("a", {}, { accessModes: ["ReadWriteMany"] }), renamed];
    expect(blocks(await site.plan(changed, { allow: ["recreate"] }))).toEqual([
      "data-loss a",
      "data-loss db",
    ]);
  });

  test("blocks a Namespace or CRD with a claim behind it, also when cascade is allowed", async () => {
    const [name, { crd, gadget }] = [uniqueName("data"), customKind()];
    const site = await siteWith([stays, namespaceNamed(name), crd]);
    await create(claim("theirs", { namespace: name }));
    const owner = await create(gadget("database", { namespace: site.namespace }));
    await create(claim("operators", { namespace: site.namespace, ...ownedBy(owner) }));
    expect(blocks(await site.plan([stays], { allow: ["cascade"] }))).toEqual([
      `data-loss ${name}`,
      `data-loss ${crd.metadata.name}`,
    ]);
  });

  test("looks again before the delete", async () => {
    const site = await siteWith([stays, workload("Deployment", "web", {}, { replicas: 0 })]);
    const plan = await site.plan([stays]);
    await create(
      claim("late", { namespace: site.namespace, ...ownedBy(await get(site.at("web", "Deployment"))) }),
    );
    const error = await failure(execute(plan, { unattended: true }));
    expect([error.code, error.message]).toEqual(["blocked", expect.stringContaining("/late")]);
    expect(await get(site.at("web", "Deployment"))).toBeDefined();
  });

  test("blocks a workload where claims cannot be listed, but not a ConfigMap", async () => {
    const site = await siteWith([
      stays,
      configMap("old"),
      workload("Deployment", "web", {}, { replicas: 0 }),
    ]);
    const resources = ["secrets", "configmaps", "deployments"];
    const user = await limitedUser(site.namespace, [{ apiGroups: ["", "apps"], resources, verbs: ["*"] }]);
    const plan = await site.over(await connectAs(user)).plan([stays]);
    expect([blocks(plan), reasons(plan)]).toEqual([
      ["data-loss web"],
      expect.stringContaining("persistentvolumeclaims"),
    ]);
  });
});

describe.concurrent("cascade", () => {
  test("blocks a Namespace that holds someone else's object, and the flag lets it go", async () => {
    const name = uniqueName("shared");
    const site = await siteWith([stays, namespaceNamed(name)]);
    await create(configMap("theirs", "1", { namespace: name }));
    const plan = await site.plan([stays]);
    expect([blocks(plan), reasons(plan)]).toEqual([
      [`cascade ${name}`],
      expect.stringContaining(`${name}/theirs`),
    ]);
    await site.run([stays], { allow: [`cascade=ns/${name}`] });
    expect(await get({ kind: "Namespace", name })).toBeUndefined();
  });

  test("passes what a namespace makes for itself and what members own", async () => {
    const namespace = uniqueName("own");
    const inside = [workload("Deployment", "web", { namespace }), service("web", { namespace })];
    const site = await siteWith([stays, namespaceNamed(namespace), ...inside]);
    for (const kind of ["Pod", "Endpoints", "EndpointSlice", "Event", "ConfigMap", "ServiceAccount"])
      await eventually(async () => (await list({ kind, namespace })).length > 0);
    await site.run([stays]);
    expect(await get({ kind: "Namespace", name: namespace })).toBeUndefined();
  });

  test("passes instances that members own through another object, and blocks one with a living owner", async () => {
    const { crd, gadget } = customKind();
    const site = await siteWith([stays, crd, gadget("ours"), configMap("root")]);
    const { namespace } = site;
    const middle = await create(
      configMap("middle", "1", { namespace, ...ownedBy(await get(site.at("root"))) }),
    );
    await create(gadget("grandchild", { namespace, ...ownedBy(middle) }));
    expect(blocks(await site.plan([stays]))).toEqual([]);
    expect(reasons(await site.plan([stays, configMap("root")]))).toMatch(/not ours: Gadget \S+grandchild$/);
  });

  test("counts another stack's record and members, even under a name that every namespace has", async () => {
    const name = uniqueName("shared");
    const site = await siteWith([stays, namespaceNamed(name)]);
    await eventually(async () =>
      Boolean(await get({ kind: "ServiceAccount", namespace: name, name: "default" })),
    );
    await new Site(name).run([{ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "default" } }]);
    const text = reasons(await site.plan([stays]));
    expect(text).toContain(`Secret ${name}/trueup.s`);
    expect(text).toContain(`ServiceAccount ${name}/default`);
  });

  test("blocks a Namespace whose contents cannot be listed", async () => {
    const name = uniqueName("dark");
    const site = await siteWith([stays, namespaceNamed(name)]);
    const user = await limitedUser(site.namespace);
    await grant(user, [{ apiGroups: [""], resources: ["namespaces"], verbs: ["get", "delete"] }]);
    const plan = await site.over(await connectAs(user)).plan([stays], { allow: ["data-loss"] });
    expect([blocks(plan), reasons(plan)]).toEqual([
      [`cascade ${name}`],
      expect.stringContaining("could not list"),
    ]);
  });

  test("looks again just before the delete", async () => {
    const [name, { crd, gadget }] = [uniqueName("late"), customKind()];
    const site = await siteWith([stays, namespaceNamed(name), crd]);
    const plan = await site.plan([stays]);
    await create(configMap("newcomer", "1", { namespace: name }));
    await create(gadget("latecomer", { namespace: site.namespace }));
    const error = await failure(execute(plan, { unattended: true }));
    expect([error.code, error.plan.outcome]).toEqual(["blocked", "stopped"]);
    expect(error.message).toContain("/newcomer");
    expect(error.message).toContain("/latecomer");
    for (const each of [namespaceNamed(name), crd])
      expect((await get(each)).metadata.deletionTimestamp).toBeUndefined();
    expect(await site.lock()).toBeUndefined();
  });
});

describe.concurrent("recreate", () => {
  const job = (image: string) => ({
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name: "once" },
    spec: { template: { spec: { restartPolicy: "Never", containers: [{ name: "a", image }] } } },
  });

  test("blocks a change to an immutable field, and the flag replaces the object", async () => {
    const site = await siteWith([frozen("a", "1")]);
    const before = await get(site.at("a"));
    expect(blocks(await site.plan([frozen("a", "2")]))).toEqual(["recreate a"]);
    await site.run([frozen("a", "2")], { allow: ["recreate=ConfigMap/a"] });
    const after = await get(site.at("a"));
    expect([after.data.value, after.metadata.uid === before.metadata.uid]).toEqual(["2", false]);
  });

  test("passes a finished Job, but not a running one", async () => {
    const site = await siteWith([job("one")]);
    expect(blocks(await site.plan([job("two")]))).toEqual(["recreate once"]);
    const [pod] = await eventually(async () => {
      const pods = await list({ kind: "Pod", namespace: site.namespace });
      expect(pods).toHaveLength(1);
      return pods;
    });
    await patchStatus(pod, { phase: "Succeeded" });
    await eventually(async () => Boolean((await get(site.at("once", "Job"))).status.completionTime));
    expect(actions(await site.run([job("two")]))).toEqual(["recreate once"]);
  });

  test("never deletes for an invalid object, a kept one or a CRD, whatever is allowed", async () => {
    const { crd } = customKind();
    const keep = { annotations: { "trueup/keep": "true" } };
    const site = await siteWith([frozen("a", "1"), frozen("kept", "1", keep), crd]);
    const changed = [
      frozen("a", "2", { labels: { "not a key": "x" } }),
      frozen("kept", "2", keep),
      { ...crd, spec: { ...crd.spec, scope: "Cluster" } },
    ];
    const error = await failure(site.run(changed, { allow: ["recreate", "cascade", "data-loss"] }));
    expect([error.code, error.problems.length]).toEqual(["server", 3]);
    expect(await site.values()).toEqual({ a: "1", kept: "1" });
  });
});

describe.concurrent("takeover", () => {
  const CLAIMS = {
    helm: { annotations: { "meta.helm.sh/release-name": "theirs" } },
    flux: { labels: { "kustomize.toolkit.fluxcd.io/name": "theirs" } },
    argo: { annotations: { "argocd.argoproj.io/tracking-id": "theirs:/ConfigMap:x/argo" } },
    kapp: { labels: { "kapp.k14s.io/app": "theirs" } },
    kpt: { annotations: { "config.k8s.io/owning-inventory": "theirs" } },
  };

  async function claims(site: Site): Promise<[string, object][]> {
    const owner = await create(configMap("theirs", "1", { namespace: site.namespace }));
    return Object.entries({ ...CLAIMS, controller: ownedBy(owner, true) });
  }

  test("blocks what another tool or a controller claims, with or without a stack, and the flag takes it", async () => {
    const site = await Site.fresh();
    const { namespace } = site;
    const all = await claims(site);
    for (const [name, marks] of all) await create(configMap(name, "1", { namespace, ...marks }));
    const wanted = all.map(([name]) => configMap(name, "2"));
    for (const options of [{}, { stack: undefined, namespace }]) {
      const plan = await site.plan(wanted, options);
      expect(blocks(plan)).toEqual(all.map(([name]) => `takeover ${name}`).sort());
      expect(reasons(plan).match(/theirs/g)).toHaveLength(all.length);
    }
    await site.run(wanted, { allow: ["takeover"] });
    expect(await site.members()).toHaveLength(all.length);
    expect((await site.plan(wanted)).changes).toEqual([]);
  });

  test("adopts what nobody claims, and what carries only the manifest's own marker", async () => {
    const site = await Site.fresh();
    const { namespace } = site;
    const wanted = [
      configMap("plain", "1", { namespace }),
      configMap("rendered", "1", { namespace, labels: { "app.kubernetes.io/managed-by": "Helm" } }),
      configMap("stated", "1", { namespace, ...CLAIMS.flux }),
    ];
    for (const each of wanted) await create(each);
    expect((await site.run(wanted)).changes.map(({ reason }) => reason)).toEqual(Array(3).fill("adopted"));
    expect(actions(await site.run([stays], { allow: ["mass-delete"] }))).toEqual([
      "create stays",
      "delete plain",
      "delete rendered",
      "delete stated",
    ]);
  });

  test("a member that was taken over since is untracked, not pruned", async () => {
    const site = await Site.fresh();
    const all = await claims(site);
    await site.run([stays, configMap("stack"), ...all.map(([name]) => configMap(name))]);
    for (const [name, metadata] of all) await patch(site.at(name), { metadata });
    await new Site(site.namespace, "b").run([configMap("stack")], { allow: ["takeover"] });
    const taken = await get(site.at("stack"));

    const plan = await site.run([stays]);
    expect([plan.summary.untrack, plan.summary.delete]).toEqual([all.length + 1, 0]);
    expect(Object.keys(await site.values())).toHaveLength(all.length + 3);
    expect([await site.members(), await get(site.at("stack"))]).toEqual([["stays"], taken]);
  });
});
