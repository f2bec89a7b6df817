import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "vitest";
import { openPlan } from "../../../src/commands/plan-file.js";
import { fromRoot } from "../../../tools/paths.js";
import { files, trueup } from "../../support/cli.js";
import { auditedRequests, get, patch, uniqueName } from "../../support/cluster.js";
import { execute, resumePlan, savePlan } from "../../support/engine.js";
import { actions, blocks, configMap, failure, isMarked, namespaceNamed, Site } from "../safety/support.js";
import { install } from "./support.js";

const example = (name: string) => readFileSync(fromRoot(`examples/previews/${name}`), "utf8");
const namespaceOf = (name: string) => get({ kind: "Namespace", name });
const CREATE = { createNamespace: true };

test.concurrent("the example's commands take a pull request from its preview to the merge and the preview's removal", async ({
  expect,
  onTestFinished,
}) => {
  const shop = uniqueName("shop");
  const cwd = files({
    "trueup.yaml": example("trueup.yaml").replaceAll("shop", shop),
    "k8s/web.yaml": example("k8s/web.yaml"),
  });
  const [deployRoles, planRoles, preview, plan, run, remove] = [
    ...example("README.md").matchAll(/^trueup ([^|\n]+)/gm),
  ].map(([, words]) => words.trim().split(" "));
  const env = { TRUEUP_VAR_API_TOKEN: "canary-of-the-api" };
  const succeed = async (args: string[], options = {}) => {
    const { code, stdout, stderr } = await trueup(args, { cwd, env, ...options });
    expect(code, stderr).toBe(0);
    expect(stdout + stderr).not.toMatch(/canary|warning/);
    return stdout;
  };
  const web = async (namespace: string) => {
    const found = await get({ kind: "Deployment", namespace, name: "web" });
    return found && `${found.spec.replicas} of ${found.spec.template.spec.containers[0].image}`;
  };

  const deployer = await install(await succeed(deployRoles), onTestFinished);
  const [planner] = await Promise.all([
    succeed(planRoles).then((printed) => install(printed, onTestFinished)),
    succeed(["sync", "prod", "--yes"], { as: deployer }),
    succeed(preview),
    succeed(["sync", "preview", "--var", "PR=45", "--yes"]),
  ]);
  expect(await web(`${shop}-pr-44`)).toBe("1 of example.com/web:3f2a1c");

  expect(await succeed(plan, { as: planner })).toContain("example.com/web:3f2a1c");
  expect(readFileSync(join(cwd, "prod.plan"), "utf8")).not.toMatch(/canary|unverified/);
  expect((await auditedRequests(planner)).filter(({ write }) => write)).toEqual([]);
  expect(await web(shop)).toBe("3 of example.com/web:1.0");

  await succeed(run, { as: deployer });
  expect(await web(shop)).toBe("3 of example.com/web:3f2a1c");

  await succeed(remove, { env: {} });
  expect(await namespaceOf(`${shop}-pr-44`)).toBeUndefined();
  expect(await web(`${shop}-pr-45`)).toBe("1 of example.com/web:1.0");
  expect(await web(shop)).toBe("3 of example.com/web:3f2a1c");
});

test.concurrent("delete refuses flags that leave in doubt which stack is meant", async ({ expect }) => {
  const config = example("trueup.yaml").replace("REPLICAS: { default: 3 }", "PR: {}");
  const cwd = files({ "trueup.yaml": config });
  for (const [args, cause] of [
    ["--target preview", "the variable PR is required"],
    ["--target prod --var PR=44", "nothing uses --var PR"],
    ["--target preview --var PR=44 --stack shop/web", "neither --stack"],
    ["--stack shop/web --var PR=44", "only with --target"],
  ]) {
    const { code, stderr } = await trueup(["delete", "--yes", ...args.split(" ")], { cwd });
    expect([code, stderr]).toEqual([1, expect.stringContaining(cause)]);
  }
});

test.concurrent("a created namespace stays a member, and lifts no guard", async ({ expect }) => {
  const site = new Site(uniqueName("created"));
  const labelled = { labels: { tier: "web" } };
  const objects = [configMap("a", "1", labelled), configMap("b", "1", labelled)];
  expect(actions(await site.plan([], CREATE))).toEqual([]);
  const planned = await site.plan(objects, { ...CREATE, selector: "tier=web" });
  const saved = openPlan(await savePlan(planned, { sources: [] }), "plan");
  await execute(await resumePlan(await site.connection(), saved), { unattended: true });
  expect(await site.members()).toEqual(["a", "b", site.namespace]);
  expect(actions(await site.plan(objects, CREATE))).toEqual([]);
  expect(blocks(await site.plan([configMap("other")], CREATE))).toEqual(["mass-delete a", "mass-delete b"]);
  expect(blocks(await site.plan([], CREATE))).toContain("empty a");
  expect(actions(await site.plan(objects))).toEqual([`untrack ${site.namespace}`]);

  const stated = await site.plan([...objects, namespaceNamed(site.namespace, labelled)], CREATE);
  expect(actions(stated)).toEqual([`update ${site.namespace}`]);

  // Someone has taken the namespace out of the stack.
  await patch({ kind: "Namespace", name: site.namespace }, { metadata: { labels: null, annotations: null } });
  expect(actions(await site.plan(objects, CREATE))).toEqual([`untrack ${site.namespace}`]);
});

test.concurrent("an existing namespace is left alone, and a missing one is an error without the option", async ({
  expect,
}) => {
  const site = await Site.fresh();
  expect(actions(await site.run([configMap("a")], CREATE))).toEqual(["create a"]);
  expect(actions(await site.delete())).toEqual(["delete a"]);
  expect(isMarked(await namespaceOf(site.namespace))).toBe(false);
  expect((await failure(new Site(uniqueName()).plan([configMap("a")]))).message).toContain("not found");
});
