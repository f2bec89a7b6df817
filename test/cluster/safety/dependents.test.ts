import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { create, get, grant, limitedUser, list, patch, remove } from "../../support/cluster.js";
import { execute } from "../../support/engine.js";
import { startProxy } from "../../support/proxy.js";
import {
  actions,
  blocks,
  claim,
  configMap,
  connectAs,
  customKind,
  endpoints,
  failure,
  frozen,
  isMarked,
  ownedBy,
  reasons,
  Site,
  secret,
  selectorless,
  service,
  workload,
} from "./support.js";

const stays = configMap("stays");
const keep = { annotations: { "trueup/keep": "true" } };
const { crd, gadget } = customKind();
beforeAll(async () => void (await (await Site.fresh()).run([crd])));
afterAll(() => remove(crd));

async function siteWithGadgets(...names: string[]) {
  const site = await Site.fresh();
  const { namespace } = site;
  await site.run([stays, ...names.map((name) => gadget(name))]);
  const below = async (name: string) => ({ namespace, ...ownedBy(await get(gadget(name, { namespace }))) });
  return { site, namespace, below };
}

describe.concurrent("pruning a custom resource", () => {
  test("untracks the owner of a kept object, at any depth, and deletes one whose dependents may go", async () => {
    const { site, namespace, below } = await siteWithGadgets("direct", "deep", "plain", "shared");
    await create(secret("kept", {}, { ...(await below("direct")), ...keep }));
    const middle = await create(configMap("middle", "1", await below("deep")));
    await create(secret("far", {}, { namespace, ...ownedBy(middle), ...keep }));
    await create(secret("cache", {}, await below("plain")));
    const both = [await below("shared"), ownedBy(await get(site.at("stays")))];
    const ownerReferences = both.flatMap((each) => each.ownerReferences);
    await create(secret("twice", {}, { namespace, ownerReferences, ...keep }));

    const plan = await site.run([stays]);
    expect(actions(plan)).toEqual(["delete plain", "delete shared", "untrack deep", "untrack direct"]);
    expect(plan.changes.find(({ name }) => name === "deep")?.reason).toBe(
      `still owns Secret ${namespace}/far`,
    );
    expect(isMarked(await get(gadget("direct", { namespace })))).toBe(false);
    expect(await get(site.at("kept", "Secret"))).toBeDefined();
  });

  test("is blocked by another stack's member, also one that it comes to own after the plan", async () => {
    const { site, namespace, below } = await siteWithGadgets("owner");
    await new Site(namespace, "other").run([configMap("theirs")]);
    const plan = await site.plan([stays]);
    await patch(site.at("theirs"), { metadata: await below("owner") });
    const named = `ConfigMap ${namespace}/theirs (stack ${namespace}/other)`;
    expect((await failure(execute(plan, { unattended: true }))).message).toContain(named);
    expect(blocks(await site.plan([stays]))).toEqual(["cascade owner"]);
    expect(await site.values()).toHaveProperty("theirs");
    expect(blocks(await site.plan([stays], { allow: ["cascade=gadget/owner"] }))).toEqual([]);
  });

  test("needs no right to list every kind, but is blocked by a list that fails", async (context) => {
    const { site, namespace } = await siteWithGadgets("owner");
    const user = await limitedUser(namespace);
    await grant(user, [{ apiGroups: [crd.spec.group], resources: ["*"], verbs: ["*"] }], namespace);
    expect(blocks(await site.over(await connectAs(user)).plan([stays]))).toEqual([]);
    const proxy = await startProxy(
      ({ path }) => (path.endsWith("/services") ? { status: 400 } : "pass"),
      context,
    );
    expect(reasons(await site.over(await connectAs(proxy)).plan([stays]))).toMatch(
      /could not list services$/,
    );
  });

  test("with its CRD spares what its objects own", async () => {
    const [site, own] = [await Site.fresh(), customKind()];
    const { namespace } = site;
    await site.run([stays, own.crd]);
    const owner = await create(own.gadget("theirs", { namespace }));
    await create(secret("kept", {}, { namespace, ...ownedBy(owner), ...keep }));
    expect(actions(await site.plan([stays], { allow: ["cascade"] }))).toEqual([
      `untrack ${own.crd.metadata.name}`,
    ]);
    await remove(own.crd);
  });
});

test.concurrent("a built-in kind is pruned without listing other kinds, and spares a kept claim", async (context) => {
  const site = await Site.fresh();
  const web = (image: string) => workload("StatefulSet", "web", {}, { replicas: 0, serviceName: image });
  await site.run([stays, configMap("old"), web("a")]);
  const owner = await get(site.at("web", "StatefulSet"));
  await create(claim("kept", { namespace: site.namespace, ...ownedBy(owner), ...keep }));
  const proxy = await startProxy(undefined, context);
  const allow = ["data-loss", "recreate"];
  expect(actions(await site.over(await connectAs(proxy)).plan([stays], { allow }))).toEqual([
    "delete old",
    "untrack web",
  ]);
  // The first few objects of a custom kind are read for the sake of the ConfigMap, which one of them may use.
  const lists = proxy.requests.filter(({ query }) => query.get("limit") !== "10");
  expect(lists.filter(({ path }) => /\/(services|gadgets)$/.test(path))).toEqual([]);
  expect((await failure(site.plan([stays, web("b")], { allow }))).message).toContain(
    "owns PersistentVolumeClaim",
  );
});

test.concurrent("a built-in kind spares a kept Secret and another stack's ConfigMap that it owns", async () => {
  const site = await Site.fresh();
  const { namespace } = site;
  await site.run([stays, configMap("a"), configMap("b"), configMap("c")]);
  const below = async (name: string) => ({ namespace, ...ownedBy(await get(site.at(name))) });
  await create(secret("kept", {}, { ...(await below("a")), ...keep }));
  await new Site(namespace, "other").run([configMap("theirs")]);
  await patch(site.at("theirs"), { metadata: await below("b") });
  await create(secret("cache", {}, await below("c")));
  const plan = await site.plan([stays]);
  expect([actions(plan), blocks(plan)]).toEqual([["delete b", "delete c", "untrack a"], ["cascade b"]]);
});

test.concurrent("a Service is not recreated where that would lose Endpoints that no controller makes again", async () => {
  const site = await Site.fresh();
  const { namespace } = site;
  const names = ["stated", "added", "by-hand", "operated", "pruned", "none"];
  await site.run([
    ...names.map((name) => selectorless(name)),
    service("selecting"),
    endpoints("stated"),
    endpoints("pruned"),
  ]);
  await create(endpoints("by-hand", { namespace }), { manager: "kubectl-create" });
  await create(endpoints("operated", { namespace }), { manager: "operator" });

  const headless = { clusterIP: "None" };
  const next = [...names.map((name) => selectorless(name, headless)), service("selecting", {}, headless)];
  const allow = ["recreate"];
  const { problems } = await failure(
    site.plan([...next, endpoints("stated"), endpoints("added")], { allow }),
  );
  expect(
    problems.map(({ message }) => /would delete Endpoints \S+\/(\S+)/.exec(message)?.[1]).sort(),
  ).toEqual(["added", "by-hand", "stated"]);

  await remove(endpoints("by-hand", { namespace }));
  await site.run(next, { allow });
  expect((await get(site.at("stated", "Service"))).spec.clusterIP).toBe("None");
});

test.concurrent("a pruned Service does not take along Endpoints that are to stay", async () => {
  const site = await Site.fresh();
  const { namespace } = site;
  const names = ["stated", "added", "kept", "theirs", "operated", "pruned"];
  await site.run([
    stays,
    ...names.map((name) => selectorless(name)),
    endpoints("stated"),
    endpoints("pruned"),
  ]);
  await create(endpoints("kept", { namespace, ...keep }));
  await create(endpoints("operated", { namespace }), { manager: "operator" });
  await new Site(namespace, "other").run([endpoints("theirs")]);

  const next = [stays, endpoints("stated"), endpoints("added")];
  const plan = await site.plan(next, { allow: ["mass-delete"] });
  expect([actions(plan), blocks(plan)]).toEqual([
    [
      ...["create added", "delete operated", "delete pruned", "delete pruned", "delete theirs"],
      ...["untrack added", "untrack kept", "untrack stated"],
    ],
    ["cascade theirs"],
  ]);
  await site.run(next, { allow: ["mass-delete", "cascade"] });
  const left = await list({ kind: "Endpoints", namespace });
  expect(left.map(({ metadata }) => metadata.name)).toEqual(["added", "kept", "stated"]);
});

test.concurrent("a recreate of another kind is refused for Endpoints of its own name that it owns", async () => {
  const site = await Site.fresh();
  await site.run([frozen("a", "1"), endpoints("a")]);
  await patch(
    site.at("a", "Endpoints"),
    { metadata: ownedBy(await get(site.at("a"))) },
    { manager: "operator" },
  );
  const { message } = await failure(site.plan([frozen("a", "2"), endpoints("a")], { allow: ["recreate"] }));
  expect(message).toContain("it owns Endpoints");
});
