// Values that stand outside the Secret, or the source, that makes them sensitive.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { owners } from "../../../src/commands/owners.js";
import { openPlan } from "../../../src/commands/plan-file.js";
import { status } from "../../../src/commands/status.js";
import { SYNC } from "../../../src/commands/sync.js";
import { prepare } from "../../../src/engine/plan.js";
import { files, trueup } from "../../support/cli.js";
import { freshNamespace, get, patch, remove } from "../../support/cluster.js";
import { execute, plan, planRollback, resumePlan, savePlan } from "../../support/engine.js";
import { actions, configMap, failure, manifestsOf, Site, secret, unpacked, workload } from "./support.js";

const [OLD, NEW] = ["first-pw-8xq", "second-pw-3zk"];
const ANY = /first-pw|second-pw|Zmlyc3QtcHct|c2Vjb25kLXB3/;
const history = async (site) =>
  JSON.stringify((await site.secrets()).flatMap(({ data }) => (data.part ? unpacked(data.part) : [])));

test.concurrent("a Secret's old and new value show in no plan, diff or plan file of its stack", async () => {
  const site = await Site.fresh();
  const version = (password, user, host = "db") => [
    secret("db", { password, user, database: "shop-orders" }),
    configMap("shop-orders", `pg://${password}@${host}`),
    configMap("basic", btoa(`me:${password}`)),
    configMap("user", user),
  ];
  await site.run(version(OLD, "seven77"));
  const cwd = files({ "all.yaml": version(NEW, "seven78") });
  const run = (...args) => trueup([...args, "-n", site.namespace], { cwd });
  const planning = ["plan", "-f", "all.yaml", "--stack", site.stack];
  const [text, markdown, json, diff] = await Promise.all([
    run(...planning),
    run(...planning, "-o", "markdown"),
    run(...planning, "-o", "json", "--out", "saved.plan"),
    run("diff", "-f", "all.yaml"),
  ]);
  for (const { stdout, stderr } of [text, markdown, json, diff]) {
    expect(stdout + stderr).not.toMatch(ANY);
    expect(stdout + stderr).not.toContain(btoa(`me:${NEW}`));
    expect(stdout).toMatch(/shop-orders/);
    expect(stdout).toMatch(/seven77.*seven78/s);
  }
  expect(text.stdout).toMatch(/shop-orders .*\n +data\.value +changed \(hidden\)/);
  expect(diff.stdout).toMatch(/^\+ +value: .*\*\*\* \(after\)/m);
  expect(readFileSync(join(cwd, "saved.plan"), "utf8")).not.toMatch(ANY);

  files({ "all.yaml": version(NEW, "seven78", "elsewhere") }, cwd);
  expect((await trueup(["run", "saved.plan"], { cwd })).stderr).toMatch(
    /shop-orders has other keys or fields/,
  );
  files({ "all.yaml": version(NEW, "seven78") }, cwd);
  expect((await trueup(["run", "saved.plan"], { cwd })).code).toBe(0);
  expect((await get(site.at("shop-orders"))).data.value).toBe(`pg://${NEW}@db`);
});

test.concurrent("the value of a Secret that is pruned or left out is hidden, in errors and events too", async () => {
  const site = await Site.fresh();
  const labels = { part: "app" };
  await site.run([secret("db", { password: OLD }), configMap("app", `a ${OLD}`, { labels })]);
  const next = configMap("app", `b ${OLD}`, { labels });
  for (const options of [{}, { prune: false }, { selector: "part=app" }]) {
    const { changes } = await site.plan([next], options);
    expect(changes[0].fields).toMatchObject([{ before: "a (hidden)", after: "b (hidden)", redacted: true }]);
  }
  const refused = workload("Deployment", "web", {}, {}, { imagePullPolicy: OLD });
  const error = await failure(site.plan([refused], { prune: false }));
  expect(error.message).toContain(`Deployment ${site.namespace}/web: `);
  expect(error.message).toContain('Unsupported value: "(hidden)": supported values: "Always"');
  const events = [];
  await site.run([next], {}, { onEvent: (event) => events.push(event) });
  expect(JSON.stringify(events)).toContain("b (hidden)");
  expect(JSON.stringify(events)).not.toMatch(ANY);
});

test.concurrent("history keeps no copy of another namespace's Secret, and status and rollback still work", async () => {
  const [site, namespace] = [await Site.fresh(), await freshNamespace()];
  const version = (level) => [
    secret("db", { password: OLD }, { namespace }),
    { ...configMap("app", "", { namespace }), data: { url: `pg://${OLD}@db`, level } },
  ];
  await site.run(version("info"));
  await site.run(version("debug"));
  expect(await history(site)).not.toMatch(ANY);
  const connection = await site.connection();
  expect((await status(connection, { stack: site.stack })).changes).toEqual([]);
  await execute(await planRollback(connection, { stack: site.stack, unattended: false }));
  expect((await get({ kind: "ConfigMap", namespace, name: "app" })).data).toEqual({
    url: `pg://${OLD}@db`,
    level: "info",
  });
});

test.concurrent("a copy goes back after the text around it changed, or its object was pruned", async () => {
  const [site, namespace] = [await Site.fresh(), await freshNamespace()];
  const version = (password, image, host, ...more) => [
    secret("db", { user: "postgres", password }, { namespace }),
    { ...configMap("app", "", { namespace }), data: { image, url: `pg://${password}@${host}` } },
    ...more,
  ];
  const data = async (name) => (await get({ kind: "ConfigMap", namespace, name })).data;
  const rollBack = async () =>
    execute(
      await planRollback(await site.connection(), { stack: site.stack, revision: 1, unattended: false }),
    );
  await site.run(version(OLD, "postgres:15", "one", configMap("gone", btoa(OLD), { namespace })));
  await site.run(version(OLD, "timescale:2", "two"));
  expect(await history(site)).not.toMatch(ANY);
  const shown = await rollBack();
  expect([shown.warnings.length, ANY.test(JSON.stringify(shown))]).toEqual([1, false]);
  expect(await data("app")).toEqual({ image: "postgres:15", url: `pg://${OLD}@one` });
  expect(await data("gone")).toEqual({ value: btoa(OLD) });

  // The Secret is now younger than the revision, so only a text that holds a value today may get it.
  await site.editIndex((index) => ({
    ...index,
    revisions: index.revisions.map((each) => ({ ...each, time: "2020-01-01T00:00:00Z" })),
  }));
  const kept = configMap("gone", btoa(NEW), { namespace });
  await site.run(version(NEW, "timescale:2", "two", kept));
  expect((await rollBack()).warnings.at(-1)?.message).toContain("/app is left as it is");
  await site.run(version(NEW, "postgres:16", "two", kept));
  await rollBack();
  expect(await data("app")).toEqual({ image: "postgres:15", url: `pg://${NEW}@one` });
});

test.concurrent("the index gives no way to test a guess at a copy, and still proves it unchanged", async () => {
  const [site, namespace] = [await Site.fresh(), await freshNamespace()];
  const version = (copy) => [
    secret("db", { a: OLD, b: NEW }, { namespace }),
    configMap("app", copy, { namespace }),
  ];
  const digest = async () => (await site.index()).members.find(({ name }) => name === "app").seen.manifest;
  await site.run(version(OLD));
  const first = await digest();
  await remove({ kind: "ConfigMap", namespace, name: "app" });
  await site.run(version(OLD));
  expect(await digest()).not.toBe(first);
  const options = { stack: site.stack };
  const again = await prepare(await site.connection(), {
    ...SYNC,
    manifests: manifestsOf(version(OLD)),
    options,
  });
  expect(again.objects.map(({ verification }) => verification.by)).toEqual(["record", "record"]);
  expect(actions(await site.plan(version(NEW)))).toEqual(["update app"]);
});

test.concurrent("values that a manifest names are hidden in every object, and in later commands", async () => {
  const site = await Site.fresh();
  const connection = await site.connection();
  const options = { stack: site.stack };
  const version = (value) => {
    const [source, other] = manifestsOf([configMap("source"), configMap("other", `key=${value}`)]);
    return [{ ...source, sensitiveValues: [value] }, other];
  };
  await execute(await plan(connection, version(OLD), options));
  const text = await savePlan(await plan(connection, version(NEW), options), { sources: [] });
  expect(text).not.toMatch(ANY);
  await execute(await resumePlan(connection, openPlan(text, "saved"), async () => version(NEW)));
  expect((await get(site.at("other"))).data.value).toBe(`key=${NEW}`);

  await patch(site.at("other"), { data: { value: `k=${NEW}` } });
  const later = await Promise.all([
    status(connection, options),
    planRollback(connection, { ...options, unattended: false }),
  ]);
  for (const { changes } of later) expect(changes.map(({ name }) => name)).toEqual(["other"]);
  expect(JSON.stringify(later)).not.toMatch(ANY);
});

test.concurrent.for(["its own", "another"])(
  "a value that only the last run named is hidden as the old value, in %s namespace",
  async (where) => {
    const site = await Site.fresh();
    const namespace = where === "another" ? await freshNamespace() : site.namespace;
    const connection = await site.connection();
    const [named] = manifestsOf([configMap("app", `key=${OLD}`, { namespace })]);
    await execute(await plan(connection, [{ ...named, sensitiveValues: [OLD] }], { stack: site.stack }));
    expect(ANY.test(await history(site))).toBe(where !== "another");
    const next = await site.plan([configMap("app", "none", { namespace })]);
    expect(next.changes[0].fields).toMatchObject([{ path: "data.value", sensitive: true }]);
    const owned = await owners(connection, "cm/app", { namespace });
    expect(JSON.stringify([next, owned])).not.toMatch(ANY);
  },
);
