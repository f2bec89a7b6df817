// Runs that have to stop because of what they find: each leaves the cluster as it was.

import { describe, expect, test } from "vitest";
import { status } from "../../../src/commands/status.js";
import { api, apply, create, get, patch, remove, uniqueName } from "../../support/cluster.js";
import { execute, planAdopt, planRollback } from "../../support/engine.js";
import { startProxy } from "../../support/proxy.js";
import { customKind } from "../../support/samples.js";
import {
  actions,
  configMap,
  connectAs,
  failure,
  isMarked,
  namespaceNamed,
  packed,
  Site,
  workload,
} from "./support.js";

/** A connection on which discovery reports a group as it does one whose APIService is down. */
async function withUnavailable(group: string) {
  const proxy = await startProxy(async ({ path, headers }) => {
    if (path !== "/apis") return "pass";
    const body = await api("GET", path, undefined, { accept: String(headers.accept) });
    const item = body.items.find(({ metadata }) => metadata.name === group);
    item.versions = item.versions.map(({ version }) => ({ version, freshness: "Stale" }));
    return { status: 200, body };
  });
  return connectAs(proxy);
}

test("an unverified change that turns out to be blocked is not made, and nothing is pruned", async () => {
  const site = await Site.fresh();
  const { definition, instance } = customKind();
  const widget = (spec) => ({ ...instance("w", spec), metadata: { name: "w", namespace: site.namespace } });
  await site.run([definition(), widget({ size: 1 }), configMap("old")], { mode: "merge" });
  const next = [
    definition({ size: { type: "integer" }, colour: { type: "string" } }),
    widget({ size: 2, colour: "red" }),
  ];
  const plan = await site.plan(next);
  expect(plan.changes[1]).toMatchObject({ name: "w", unverified: "needs its CRD first", blockedBy: [] });

  await apply(widget({ size: 5 }), { manager: "resizer", force: true });
  const error = await failure(execute(plan, { unattended: true }));
  expect([error.code, error.message]).toEqual([
    "stale",
    expect.stringContaining("it is blocked: spec.size belongs to resizer"),
  ]);
  expect((await get(widget({}))).spec).toEqual({ size: 5 });
  expect([await site.values(), await site.lock()]).toEqual([{ old: "1" }, undefined]);

  await site.run(next, { forceConflicts: true });
  expect([(await get(widget({}))).spec, await site.values()]).toEqual([{ size: 2, colour: "red" }, {}]);
  await remove(definition());
});

test("a member whose API group is unavailable stops the prune, and stays in the record", async () => {
  const site = await Site.fresh();
  await site.run([configMap("a"), workload("Deployment", "web", {}, { replicas: 0 })]);
  const degraded = site.over(await withUnavailable("apps"));
  const message = `Deployment ${site.namespace}/web cannot be pruned while its API group apps is unavailable`;
  for (const run of [() => degraded.run([configMap("a", "2")]), () => degraded.delete()])
    expect((await failure(run())).message).toContain(message);
  expect(await site.values()).toEqual({ a: "1" });

  await degraded.run([configMap("a", "2")], { prune: false });
  expect([await site.values(), await site.members()]).toEqual([{ a: "2" }, ["a", "web"]]);
  expect(actions(await site.run([configMap("a", "2")]))).toEqual(["delete web"]);
});

test("a keep marker that appears inside a Namespace after the plan stops the Namespace's delete", async () => {
  const [site, name] = [await Site.fresh(), uniqueName("kept")];
  await site.run([configMap("stays"), namespaceNamed(name)]);
  const inside = await create(configMap("inside", "1", { namespace: name }));
  const plan = await site.plan([configMap("stays")], { allow: ["cascade"] });
  expect(actions(plan)).toEqual([`delete ${name}`]);

  await patch(inside, { metadata: { annotations: { "trueup/keep": "true" } } });
  const error = await failure(execute(plan, { unattended: true }));
  expect([error.code, error.message]).toEqual([
    "blocked",
    expect.stringContaining(`it holds ConfigMap ${name}/inside, which is marked to be kept`),
  ]);
  expect((await get(namespaceNamed(name))).metadata.deletionTimestamp).toBeUndefined();
  expect(actions(await site.run([configMap("stays")], { allow: ["cascade"] }))).toEqual([`untrack ${name}`]);
});

test("a dependency on a later wave writes nothing, and one on an earlier wave is fine", async () => {
  const site = await Site.fresh();
  const dependsOn = { "config.kubernetes.io/depends-on": `/namespaces/${site.namespace}/ConfigMap/b` };
  const input = (wave: string) => [
    configMap("a", "1", { annotations: dependsOn }),
    configMap("b", "1", { annotations: { "argocd.argoproj.io/sync-wave": wave } }),
  ];
  expect((await failure(site.run(input("1")))).problems).toEqual([
    {
      message: expect.stringContaining(`wave 0 but depends on ConfigMap ${site.namespace}/b in wave 1`),
      source: { file: "all.yaml", line: 1 },
    },
  ]);
  expect([await site.values(), await site.secrets()]).toEqual([{}, []]);
  expect((await site.run(input("-1"))).changes.map(({ name }) => name)).toEqual(["b", "a"]);
});

test("history that is missing, damaged or newer stops rollback and status, and the advice repairs it", async () => {
  const site = await Site.fresh();
  await site.run([configMap("a")]);
  await site.run([configMap("a", "2"), configMap("b")]);
  const [connection, options] = [await site.connection(), { stack: site.stack, unattended: false }];
  const parts = (await site.secrets()).filter(({ data }) => data.part);
  const storing = (part: string) => (secret) => patch(secret, { data: { part } });
  const faults = [
    [storing(packed({ formatVersion: 99, options: {}, manifests: [] })), "stored by a newer trueup"],
    [storing(packed({ formatVersion: 1, options: {} })), "missing or damaged"],
    [storing(packed({ formatVersion: 1, options: {}, manifests: [{ object: {} }] })), "missing or damaged"],
    [storing(parts[0].data.part.slice(0, 40)), "missing or damaged"],
    [remove, "missing or damaged"],
  ] as const;
  for (const [damage, said] of faults) {
    await Promise.all(parts.map((part) => damage(part)));
    const errors = [
      await failure(planRollback(connection, options)),
      await failure(status(connection, options)),
    ];
    expect(errors).toMatchObject(
      errors.map(() => ({ code: "record", message: expect.stringContaining(said) })),
    );
  }
  expect(await site.values()).toEqual({ a: "2", b: "1" });

  expect((await failure(status(connection, options))).message).toContain("--refresh");
  await site.run([configMap("a", "2"), configMap("b")], { refresh: true });
  expect((await status(connection, options)).summary.unchanged).toBe(2);
});

describe("adopt", () => {
  /** A release as Helm stores it, with one live ConfigMap. */
  async function released() {
    const site = await Site.fresh();
    const { namespace } = site;
    const annotations = { "meta.helm.sh/release-name": "web", "meta.helm.sh/release-namespace": namespace };
    await create(configMap("a", "1", { namespace, annotations }), { manager: "helm" });
    const revision = (
      version: number,
      state: string,
      release = packed({ manifest: JSON.stringify(configMap("a")) }),
    ) =>
      apply({
        apiVersion: "v1",
        kind: "Secret",
        type: "helm.sh/release.v1",
        metadata: {
          namespace,
          name: `sh.helm.release.v1.web.v${version}`,
          labels: { owner: "helm", name: "web", version: String(version), status: state },
        },
        data: { release: btoa(release) },
      });
    await revision(9, "deployed");
    const plan = async (connection?) =>
      planAdopt(connection ?? (await site.connection()), { stack: site.stack, from: { helmRelease: "web" } });
    return { site, revision, plan };
  }

  test("refuses a Helm release that is pending or cannot be read", async () => {
    const { site, revision, plan } = await released();
    for (const state of ["pending-install", "pending-upgrade", "pending-rollback", "uninstalling"]) {
      await revision(10, state);
      expect((await failure(plan())).message).toContain(`Helm release ${site.namespace}/web is ${state}`);
    }
    const unreadable = [btoa("no gzip"), packed({ manifest: "password: [hunter2" }), packed("no release")];
    for (const release of unreadable) {
      await revision(10, "deployed", release);
      expect((await failure(plan())).message).toBe(
        `Secret ${site.namespace}/sh.helm.release.v1.web.v10 is not a Helm revision that can be read`,
      );
    }
    await revision(10, "deployed", packed({ manifest: JSON.stringify(workload("Deployment", "web")) }));
    expect((await failure(plan(await withUnavailable("apps")))).message).toContain("apps is unavailable");
    expect([isMarked(await get(site.at("a"))), (await site.secrets()).length]).toEqual([false, 2]);

    await revision(10, "failed");
    await execute(await plan(), { unattended: true });
    expect(await site.members()).toEqual(["a"]);
  });

  test.for([
    ["edited", "change data.value", (target) => patch(target, { data: { value: "2" } }), { a: "2" }],
    ["deleted", "create it", remove, {}],
  ] as const)(
    "refuses to disturb an object that is %s while it plans",
    async ([, what, meanwhile, values]) => {
      const { site, plan } = await released();
      let pending = true;
      const proxy = await startProxy(async ({ dryRun, path }) => {
        if (!pending || !dryRun || !path.includes("/configmaps/")) return;
        pending = false;
        await meanwhile(site.at("a"));
      });
      const error = await failure(plan(await connectAs(proxy)));
      expect([error.code, error.message]).toEqual([
        "stale",
        expect.stringContaining(`adopting it would ${what}`),
      ]);
      expect([await site.values(), proxy.requests.filter(({ write }) => write)]).toEqual([values, []]);
    },
  );
});
