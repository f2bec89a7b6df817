import { describe, expect, test } from "vitest";
import { auditedTrueup } from "../../support/cli.js";
import {
  create,
  eventually,
  freshNamespace,
  get,
  list,
  patchStatus,
  remove,
  uniqueName,
} from "../../support/cluster.js";
import { execute, planRollback } from "../../support/engine.js";
import { actions, blocks, configMap, failure, Site, secret } from "./support.js";

const rollback = async (site: Site, options = {}) =>
  planRollback(await site.connection(), { stack: site.stack, unattended: false, ...options });
const stays = configMap("stays");

describe.concurrent("a rollback", () => {
  test("needs consent to delete secret values that history does not hold", async () => {
    const [site, namespace] = [await Site.fresh(), await freshNamespace()];
    await site.run([stays]);
    await site.run([
      stays,
      secret("home", { k: "v" }),
      secret("away", { k: "v" }, { namespace }),
      configMap("sensitive", "1", { namespace, annotations: { "trueup/sensitive": "yes" } }),
      secret("blank", {}, { namespace }),
      configMap("plain", "1", { namespace }),
    ]);
    expect(blocks(await rollback(site, { allow: ["mass-delete"] }))).toEqual([
      "data-loss away",
      "data-loss sensitive",
    ]);
    expect(blocks(await site.plan([stays], { allow: ["mass-delete"] }))).toEqual([]);
  });

  test("stops before its first write while a Secret that it cannot restore is missing", async () => {
    const [site, before, after] = [await Site.fresh(), await freshNamespace(), await freshNamespace()];
    const db = (namespace: string) => secret("db", { k: "v" }, { namespace });
    await site.run([configMap("a", "1"), db(before)]);
    await site.run([configMap("a", "2"), db(after)]);
    const allow = ["data-loss", "history"];
    const flags = allow.flatMap((guard) => ["--allow", guard]);
    const { code, stderr, writes } = await auditedTrueup([
      "rollback",
      "--stack",
      site.stack,
      "--yes",
      ...flags,
    ]);
    expect([code, writes, stderr]).toEqual([
      3,
      [],
      expect.stringContaining(`Secret ${before}/db is missing`),
    ]);
    await create(db(before));
    expect(actions(await execute(await rollback(site, { allow }), { unattended: true }))).toEqual([
      "delete db",
      "update a",
    ]);
  });

  test("with nobody to review it deletes neither RBAC nor anything outside the record's namespace", async () => {
    const [site, namespace, name] = [await Site.fresh(), await freshNamespace(), uniqueName("role")];
    const role = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: { name } };
    await site.run([stays]);
    await site.run([stays, role, configMap("home"), configMap("away", "1", { namespace })]);
    const { plan } = await failure(execute(await rollback(site, { unattended: true }), { unattended: true }));
    expect(blocks(plan)).toEqual(["history away", `history ${name}`]);
    expect([blocks(await rollback(site)), await get(role)]).toEqual([[], expect.anything()]);
    await remove(role);
  });

  test("does not run an old Job again, under its own name or in place of a finished one", async () => {
    const site = await Site.fresh();
    const job = (name: string, image: string, suspend = false) => ({
      apiVersion: "batch/v1",
      kind: "Job",
      metadata: { name },
      spec: { suspend, template: { spec: { restartPolicy: "Never", containers: [{ name: "a", image }] } } },
    });
    const finish = () =>
      eventually(async () => {
        for (const pod of await list({ kind: "Pod", namespace: site.namespace }, "job-name=migrate"))
          await patchStatus(pod, { phase: "Succeeded" });
        return Boolean((await get(site.at("migrate", "Job"))).status.completionTime);
      });
    const same = job("same", "one");
    await site.run([same, job("migrate", "one"), job("migrate-1", "one"), job("held", "one", true)]);
    await finish();
    await site.run([same, job("migrate", "two")]);
    await finish();
    expect(blocks(await rollback(site))).toEqual(["recreate migrate", "recreate migrate-1"]);
    expect(blocks(await rollback(site, { allow: ["recreate"] }))).toEqual([]);
  });
});
