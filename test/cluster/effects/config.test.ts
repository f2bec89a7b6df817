import { expect, test } from "vitest";
import { openPlan } from "../../../src/commands/plan-file.js";
import { create, get, patch } from "../../support/cluster.js";
import { execute, resumePlan, savePlan } from "../../support/engine.js";
import { actions, manifestsOf, Site, secret, service } from "../safety/support.js";
import { app, effects, inNamespace, MODES, object, reasonOf } from "./support.js";

const settings = (data: object) => object("v1", "ConfigMap", "settings", { data });
const keyRef = (type: string, name: string, key: string, optional?: boolean) => ({
  env: [{ name: "X", valueFrom: { [`${type}KeyRef`]: { name, key, optional } } }],
});
const wholly = { envFrom: [{ configMapRef: { name: "settings" } }] };
const mounting = (name: string, subPath?: string) =>
  app(name, {
    container: { volumeMounts: [{ name: "v", mountPath: "/v", subPath }] },
    pod: { volumes: [{ name: "v", configMap: { name: "settings" } }] },
  });

test.concurrent.for(MODES)(
  "stale config is found, and restartStale rolls just those workloads: %s",
  async (mode) => {
    const site = await Site.fresh();
    const all = (version: string) => [
      settings({ moving: version, still: "1" }),
      secret("db", { password: `swordfish-${version}` }),
      app("whole", { container: wholly }),
      app("password", { kind: "StatefulSet", container: keyRef("secret", "db", "password") }),
      mounting("file", "moving"),
      app("manual", {
        kind: "StatefulSet",
        container: wholly,
        spec: { updateStrategy: { type: "OnDelete" } },
      }),
      // The near misses.
      app("other-key", { container: keyRef("configMap", "settings", "still") }),
      mounting("other-file", "still"),
      mounting("folder"),
      app("rolled", { container: { ...wholly, image: version } }),
      app("idle", { container: wholly, spec: { replicas: 0 } }),
      app("reloaded", {
        container: wholly,
        metadata: { annotations: { "reloader.stakater.com/auto": "true" } },
      }),
    ];
    expect((await site.run(all("1"), { mode })).effects).toEqual([]);
    await create(inNamespace(site.namespace, app("foreign", { container: wholly })));

    const rollable = ["Deployment/file", "Deployment/whole", "StatefulSet/password"];
    const left = ["Deployment/foreign", "StatefulSet/manual"];
    const shown = await site.plan(all("2"), { mode });
    expect(effects(shown, "stale-config")).toEqual([...rollable, ...left].sort());
    expect(reasonOf(shown, "stale-config", "password")).toBe(
      "its pods keep the old values of Secret db; --restart-stale replaces them",
    );

    // A reviewed plan is made again before it runs, and has to come out the same.
    const connection = await site.connection();
    const text = await savePlan(await site.plan(all("2"), { mode, restartStale: true }), { sources: [] });
    expect(text).not.toContain("swordfish");
    const saved = openPlan(text, "a.plan");
    expect(saved.formatVersion).toBe(2);
    const done = await execute(await resumePlan(connection, saved, async () => manifestsOf(all("2"))));
    expect(actions(done)).toEqual(
      ["db", "file", "password", "rolled", "settings", "whole"].map((name) => `update ${name}`),
    );
    expect(effects(done, "stale-config")).toEqual(left);
    expect(effects(done, "restart")).toEqual([...rollable, "Deployment/rolled"].sort());

    const template = async () => (await get(site.at("whole", "Deployment"))).spec.template;
    expect((await template()).metadata.annotations).toEqual({ "trueup/restarts": "1" });
    for (const more of [
      {},
      { refresh: true },
      { refresh: true, restartStale: true },
      { refresh: true, exact: true },
    ])
      expect(await site.plan(all("2"), { mode, ...more })).toMatchObject({
        changes: [],
        effects: [],
        kept: [],
      });

    // Another change to the workload neither drops the count nor replaces the pods.
    const scaled = all("2").map((each) =>
      each.metadata.name === "whole" ? app("whole", { container: wholly, spec: { replicas: 2 } }) : each,
    );
    expect((await site.run(scaled, { mode })).effects).toEqual([]);
    expect((await template()).metadata.annotations).toEqual({ "trueup/restarts": "1" });
    await site.run(all("3"), { mode, restartStale: true });
    expect((await template()).metadata.annotations).toEqual({ "trueup/restarts": "2" });
  },
);

test.concurrent("a restart that comes before its config, by waves, is no cure", async () => {
  const site = await Site.fresh();
  const late = { annotations: { "argocd.argoproj.io/sync-wave": "1" } };
  const all = (value: string) => [
    object("v1", "ConfigMap", "settings", { data: { value } }, late),
    app("web", { container: wholly }),
  ];
  for (const each of all("1")) await create(inNamespace(site.namespace, each));
  const plan = await site.plan(all("2"), { restartStale: true });
  expect(effects(plan)).toEqual(["stale-config Deployment/web"]);
  expect(plan.effects[0].reason).toContain("it is written before its config");
});

test.concurrent.for(MODES)(
  "a missing object or key is found, in the files or outside them: %s",
  async (mode) => {
    const site = await Site.fresh();
    await create(inNamespace(site.namespace, secret("theirs", { user: "hunter2" })));
    const backend = (name: string, number: number) => ({
      spec: { defaultBackend: { service: { name, port: { number } } } },
    });
    const ingress = (name: string, body: object, metadata = {}) =>
      object("networking.k8s.io/v1", "Ingress", name, body, metadata);
    const withTls = { spec: { ...backend("web", 80).spec, tls: [{ secretName: "issued" }] } };
    const fine = [
      settings({ a: "1", b: "1" }),
      service("web"),
      app("reads-b", { container: keyRef("configMap", "settings", "b") }),
      app("outside", { container: keyRef("secret", "theirs", "user") }),
      app("optional", {
        container: keyRef("secret", "none", "user", true),
        pod: { imagePullSecrets: [{ name: "none" }] },
      }),
      app("defaults", {
        container: keyRef("configMap", "kube-root-ca.crt", "ca.crt"),
        pod: { serviceAccountName: "default" },
      }),
      ingress("certified", withTls, { annotations: { "cert-manager.io/issuer": "ca" } }),
    ];
    const broken = [
      app("no-secret", { container: keyRef("secret", "none", "user") }),
      app("no-key", { container: keyRef("secret", "theirs", "password") }),
      app("no-account", { pod: { serviceAccountName: "nobody" } }),
      ingress("no-port", backend("web", 81)),
    ];
    const plan = await site.plan([...fine, ...broken], { mode });
    expect(
      Object.fromEntries(plan.effects.map(({ type, name, reason }) => [name, `${type}: ${reason}`])),
    ).toEqual({
      "no-secret": "missing-reference: Secret none does not exist",
      "no-key": "missing-reference: Secret theirs has no key password",
      "no-account": "missing-reference: ServiceAccount nobody does not exist",
      "no-port": "missing-reference: Service web has no port 81",
    });

    await site.run(fine, { mode });
    const withData = (data: object) => site.plan([settings(data), ...fine.slice(1)], { mode });
    expect(effects(await withData({ a: "1" }))).toEqual(["missing-reference Deployment/reads-b"]);
    expect(effects(await withData({ b: "1" }))).toEqual([]);

    // New pods need what has gone since the old ones started. A change that starts none does not.
    await patch(site.at("theirs", "Secret"), { data: { user: null, other: "eA==" } });
    const outside = (more: object) =>
      fine.with(3, app("outside", { container: keyRef("secret", "theirs", "user"), ...more }));
    expect(
      effects(await site.plan(outside({ labels: { new: "1" } }), { mode }), "missing-reference"),
    ).toEqual(["Deployment/outside"]);
    expect((await site.plan(outside({ metadata: { labels: { new: "1" } } }), { mode })).effects).toEqual([]);
  },
);
