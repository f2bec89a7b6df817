import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { openPlan } from "../../../src/commands/plan-file.js";
import type { PlanOptions } from "../../../src/core/plan/options.js";
import { auditedTrueup, files, trueup } from "../../support/cli.js";
import {
  create,
  freshNamespace,
  get,
  type Loose,
  limitedUser,
  patch,
  patchStatus,
  remove,
  usePrivatePlane,
} from "../../support/cluster.js";
import { execute, resumePlan, savePlan } from "../../support/engine.js";
import { startProxy } from "../../support/proxy.js";
import { actions, configMap, connectAs, failure, manifestsOf, Site, secret, service } from "./support.js";

const balancer = (port: number) =>
  service("web", {}, { type: "LoadBalancer", allocateLoadBalancerNodePorts: false, ports: [{ port }] });
const before = [configMap("changed"), configMap("same"), configMap("pruned"), balancer(80)];
const after = [configMap("changed", "2"), configMap("same"), configMap("created"), balancer(81)];
const PLANNED = ["create created", "delete pruned", "update changed", "update web"];

async function saved(site: Site, objects: Loose[], options?: PlanOptions) {
  const text = await savePlan(await site.plan(objects, options), { sources: [] });
  return async (by = site, sources = objects) => {
    const reread = async () => manifestsOf(sources);
    const plan = await resumePlan(await by.connection(), openPlan(text, "plan"), reread, {
      lockTimeoutMs: 0,
    });
    return execute(plan, { unattended: true });
  };
}

async function deployed(objects = before): Promise<Site> {
  const site = await Site.fresh();
  await site.run(objects);
  return site;
}

async function planFile(site: Site, objects: Loose[]): Promise<string> {
  const folder = files({ "all.yaml": objects });
  const file = join(folder, "saved.plan");
  expect(
    (await trueup(["plan", "-f", join(folder, "all.yaml"), "--stack", site.stack, "--out", file])).code,
  ).toBe(0);
  return file;
}

const churn = (site: Site, hostname: string) =>
  patchStatus(site.at("web", "Service"), { loadBalancer: { ingress: [{ hostname }] } });

test.concurrent("the command refuses a plan after a hand edit of the cluster or the file, and runs it once", async () => {
  const site = await deployed();
  const file = await planFile(site, after);
  const refuses = async (why: string, path = file) => {
    const { code, stderr, writes } = await auditedTrueup(["run", path]);
    expect([code, stderr, writes]).toEqual([3, expect.stringContaining(why), []]);
  };
  const text = readFileSync(file, "utf8");
  writeFileSync(`${file}.edited`, text.replaceAll('"value": "1"', '"value": "9"'));
  await refuses("was edited", `${file}.edited`);
  await patch(site.at("changed"), { data: { value: "by hand" } }, { manager: "kubectl-edit" });
  await refuses(`ConfigMap ${site.namespace}/changed has changed`);
  await patch(site.at("changed"), { data: { value: "1" } }, { manager: "kubectl-edit" });

  writeFileSync(file, `\ufeff${text.replaceAll("\n", "\r\n")}`);
  expect((await trueup(["run", file])).code).toBe(0);
  expect(await site.values()).toEqual({ changed: "2", same: "1", created: "1" });
  await refuses("another run");
});

test.concurrent.for<[string, (site: Site) => Promise<unknown>]>([
  ["an unchanged member is edited", (site) => patch(site.at("same"), { data: { value: "x" } })],
  ["an unchanged member is deleted", (site) => remove(site.at("same"))],
  ["an object to create appears", ({ namespace }) => create(configMap("created", "1", { namespace }))],
  [
    "an object to prune is to be kept",
    (site) => patch(site.at("pruned"), { metadata: { labels: { "trueup/keep": "true" } } }),
  ],
  [
    "another run changes what the plan leaves alone",
    (site) => site.run([...before, configMap("more")]).then(() => site.run(before)),
  ],
])("a plan is stale once %s", async ([, meddle]) => {
  const site = await deployed();
  const run = await saved(site, after);
  await meddle(site);
  const values = await site.values();
  expect((await failure(run())).code).toBe("stale");
  expect(await site.values()).toEqual(values);
});

test.concurrent("a plan survives status churn, unrelated objects, and a user with other rights", async () => {
  const site = await deployed();
  const run = await saved(site, after);
  await churn(site, "one.invalid");
  await create(configMap("unrelated", "1", { namespace: site.namespace }));
  expect(actions(await run(site.over(await connectAs(await limitedUser(site.namespace)))))).toEqual(PLANNED);
});

test.concurrent("Secret values are read again, and a plan is stale if other keys would change", async () => {
  const db = (user: string, password: string, more = {}) => secret("db", { user, password, ...more });
  const site = await deployed([db("me", "old")]);
  const run = await saved(site, [db("me", "new")]);
  for (const sources of [
    [db("you", "new")],
    [db("me", "old")],
    [db("me", "new", { extra: "x" })],
    [configMap("a")],
  ])
    expect((await failure(run(site, sources))).code).toBe("stale");
  await run();
  expect((await get(site.at("db", "Secret"))).data).toEqual({ user: btoa("me"), password: btoa("new") });
});

test.concurrent("between a prompt and the write, an edit makes the plan stale and status churn does not", async () => {
  const site = await deployed();
  const plan = await site.plan(after);
  await patch(site.at("same"), { data: { value: "x" } });
  expect((await failure(execute(plan))).plan).toMatchObject({
    outcome: "stopped",
    errors: [{ code: "stale" }],
  });
  await patch(site.at("same"), { data: { value: "1" } });
  await churn(site, "one.invalid");
  expect(actions(await execute(plan))).toEqual(PLANNED);
});

test("on a 409, an edit makes the plan stale and status churn does not", async () => {
  const site = await deployed([balancer(80)]);
  const meddlings = [
    () => churn(site, "one.invalid"),
    () =>
      patch(
        site.at("web", "Service"),
        { spec: { sessionAffinity: "ClientIP" } },
        { manager: "kubectl-edit" },
      ),
  ];
  let next: (() => Promise<unknown>) | undefined;
  const proxy = await startProxy(async ({ write, path }) => {
    if (write && path.includes("/services/")) await next?.();
    if (write && path.includes("/services/")) next = undefined;
    return "pass";
  });
  const through = site.over(await connectAs(proxy));
  next = meddlings[0];
  expect((await through.run([balancer(81)])).outcome).toBe("applied");
  next = meddlings[1];
  expect((await failure(through.run([balancer(82)]))).plan).toMatchObject({
    outcome: "stopped",
    errors: [{ code: "stale" }],
  });
  expect((await get(site.at("web", "Service"))).spec).toMatchObject({
    sessionAffinity: "ClientIP",
    ports: [{ port: 81 }],
  });
});

describe("on another cluster", () => {
  let site: Site;
  let file: string;
  beforeAll(async () => {
    site = new Site(await freshNamespace());
    file = await planFile(site, [configMap("a")]);
  });
  usePrivatePlane({ controllerManager: false });

  test("a plan is refused, though it would do the same there", async () => {
    await create({ apiVersion: "v1", kind: "Namespace", metadata: { name: site.namespace } });
    const { code, stderr, writes } = await auditedTrueup(["run", file]);
    expect([code, stderr, writes]).toEqual([3, expect.stringContaining("another cluster"), []]);
  });
});
