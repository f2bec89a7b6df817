import { describe, expect, test } from "vitest";
import { caseFile, trueup } from "../../support/cli.js";
import { apply, create, get, kubectl, patch, remove, uniqueName } from "../../support/cluster.js";
import { execute, planAdopt } from "../../support/engine.js";
import { startProxy } from "../../support/proxy.js";
import { customKind, freshStack } from "../../support/samples.js";
import { actions, blocks, connectAs, failure, reasons, Site, secret } from "./support.js";

describe.concurrent("data-loss blocks an update", () => {
  test("that undoes kubectl scale and takes a claim along, while apply only warns", async () => {
    const { run, namespace } = await freshStack();
    const file = caseFile("scale-down-claims", "v1.yaml");
    const replicas = async () => (await get({ kind: "StatefulSet", namespace, name: "db" })).spec.replicas;
    await run("set", file);
    await kubectl(["-n", namespace, "scale", "statefulset/db", "--replicas=2"]);
    const { code, json } = await run("set", file);
    expect([code, blocks(json), await replicas()]).toEqual([3, ["data-loss db"], 2]);
    expect(reasons(json)).toMatch(new RegExp(`in PersistentVolumeClaim ${namespace}/data-db-1$`));
    const applied = await trueup(["apply", "-f", file, "-n", namespace]);
    expect([applied.code, applied.stderr, await replicas()]).toEqual([
      0,
      expect.stringContaining("data-db-1"),
      1,
    ]);
  });

  test("that ends a volume's retention, and passes the way back", async () => {
    const [site, name] = [await Site.fresh(), uniqueName("volume")];
    const spec = { capacity: { storage: "1Ki" }, accessModes: ["ReadOnlyMany"], hostPath: { path: "/none" } };
    const volume = (persistentVolumeReclaimPolicy: string) => ({
      apiVersion: "v1",
      kind: "PersistentVolume",
      metadata: { name },
      spec: { ...spec, persistentVolumeReclaimPolicy },
    });
    await site.run([volume("Retain")]);
    expect(blocks((await failure(site.run([volume("Delete")]))).plan)).toEqual([`data-loss ${name}`]);
    expect((await get(volume(""))).spec.persistentVolumeReclaimPolicy).toBe("Retain");
    await site.run([volume("Delete")], { allow: [`data-loss=pv/${name}`] });
    expect(actions(await site.run([volume("Retain")]))).toEqual([`update ${name}`]);
    await remove(volume(""));
  });

  test("that drops a field from a CRD while an object holds it, also one set after the plan", async (context) => {
    const [site, { definition, instance }] = [await Site.fresh(), customKind()];
    const crd = (...names: string[]) =>
      definition(Object.fromEntries(names.map((name) => [name, { type: "integer" }])));
    await site.run([crd("size", "disk", "unused"), instance("ours", { size: 1, disk: 2 })]);
    const theirs = { ...instance("theirs"), metadata: { name: "theirs", namespace: site.namespace } };
    await create(theirs);
    expect(blocks(await site.plan([crd("size", "disk"), instance("ours", { size: 1, disk: 2 })]))).toEqual(
      [],
    );

    const narrowed = [crd("size"), instance("ours")];
    const plan = await site.plan(narrowed);
    expect(blocks(plan)).toEqual([]);
    await patch(theirs, { spec: { disk: 7 } });
    const held = `stored fields: spec.disk of Widget ${site.namespace}/theirs`;
    expect((await failure(execute(plan, { unattended: true }))).message).toContain(held);
    expect(reasons(await site.plan(narrowed))).toMatch(new RegExp(`${held}$`));
    expect((await get(theirs)).spec.disk).toBe(7);

    const proxy = await startProxy(
      ({ path }) => (path.endsWith("/v1/widgets") ? { status: 403 } : "pass"),
      context,
    );
    const blind = site.over(await connectAs(proxy));
    expect(reasons(await blind.plan(narrowed))).toContain("could not be listed");
    expect(blocks(await blind.plan([crd("size", "disk", "unused", "new"), instance("ours")]))).toEqual([]);
    await remove(crd());
  });
});

describe.concurrent("a Secret's value", () => {
  const db = (values: object, metadata = {}) => secret("db", values, metadata);
  const password = async (site: Site) => atob((await get(site.at("db", "Secret"))).data.password);

  test("that was set by hand is neither overwritten nor removed, and ours is", async () => {
    const site = await Site.fresh();
    await site.run([db({ password: "one", old: "x" })]);
    await site.run([db({ password: "changeme" })]);
    const byHand = { stringData: { password: "s3cret", token: "t0ken", empty: "" } };
    await patch(site.at("db", "Secret"), byHand, { manager: "kubectl-edit" });
    const { plan } = await failure(site.run([db({ password: "changeme" })]));
    expect([blocks(plan), await password(site)]).toEqual([["data-loss db"], "s3cret"]);
    expect(reasons(plan)).toMatch(
      /: data.password \(set by kubectl-edit\), data.token \(set by kubectl-edit\)$/,
    );
    expect(blocks(await site.plan([db({ password: "changeme" })], { mode: "merge" }))).toEqual([
      "conflict db",
    ]);
    expect(blocks(await site.plan([db({ password: "s3cret", token: "t0ken" })]))).toEqual([]);
    await site.run([db({ password: "changeme" })], { allow: ["data-loss=secret/db"] });
    expect(await password(site)).toBe("changeme");
  });

  test("that was there before the stack is guarded until a file has stated it", async () => {
    const site = await Site.fresh();
    const { namespace } = site;
    await create(db({ password: "s3cret" }, { namespace, labels: { app: "db" } }), {
      manager: "kubectl-create",
    });
    const placeholder = [db({ password: "changeme" })];
    for (const options of [{}, { mode: "merge" as const }, { stack: undefined, namespace }])
      expect(blocks(await site.plan(placeholder, options))).toEqual(["data-loss db"]);

    const adoption = await planAdopt(await site.connection(), {
      stack: site.stack,
      from: { selector: "app=db" },
    });
    await execute(adoption, { unattended: true });
    expect(blocks(await site.plan(placeholder, { mode: "set" }))).toEqual(["data-loss db"]);
    await site.run([db({ password: "s3cret" })], { mode: "set" });
    await site.run([db({ password: "rotated" })]);
    expect(await password(site)).toBe("rotated");
  });

  test("that someone applied as stringData is theirs, and one restored from a backup is still ours", async () => {
    const site = await Site.fresh();
    await site.run([db({ password: "one" })]);
    await patch(site.at("db", "Secret"), { metadata: { managedFields: [{}] } });
    await site.run([db({ password: "two" })]);
    await apply(db({ password: "theirs" }, { namespace: site.namespace }), { manager: "vault" });
    expect(reasons(await site.plan([db({ password: "two" })]))).toContain("data.password (set by vault)");
  });
});
