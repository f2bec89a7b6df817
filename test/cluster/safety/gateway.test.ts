// What stands in front of the API server can answer in its place. No such answer proves that an object is gone.

import { expect, test } from "vitest";
import { create, eventually, get, limitedUser, list, remove } from "../../support/cluster.js";
import { execute } from "../../support/engine.js";
import { startProxy } from "../../support/proxy.js";
import { actions, configMap, connectAs, customKind, failure, Site } from "./support.js";

const PLAIN_404 = { status: 404, headers: { "content-type": "text/plain" }, body: "404 page not found" };
const JSON_404 = { status: 404, body: { message: "no route matched" } };
const EMPTY_200 = { status: 200, body: "{}" };
const IN_ITS_PLACE = /gateway or proxy/;

async function behindProxy(objects) {
  const site = await Site.fresh();
  await site.run(objects);
  const proxy = await startProxy();
  return { site, proxy, proxied: site.over(await connectAs(proxy)) };
}

async function servedKind() {
  const kind = customKind();
  await create(kind.crd);
  await eventually(() => list({ ...kind.gadget("any"), namespace: "default" }));
  return kind;
}

test("a member stays in the stack when a gateway answers its delete, its read or discovery", async () => {
  const { site, proxy, proxied } = await behindProxy([configMap("a"), configMap("old")]);
  const requests = [
    ({ method, path, write }) => method === "DELETE" && write && path.endsWith("/old"),
    ({ method, path }) => method === "GET" && path.endsWith("/old"),
    ({ path }) => path === "/api",
  ];
  for (const verdict of [PLAIN_404, JSON_404, EMPTY_200]) {
    for (const isHit of requests) {
      proxy.hook = (request) => (isHit(request) ? verdict : "pass");
      expect((await failure(proxied.run([configMap("a")]))).message).toMatch(IN_ITS_PLACE);
      expect(await site.members()).toEqual(["a", "old"]);
    }
  }
  await site.run([configMap("a")]);
  expect(await site.values()).toEqual({ a: "1" });
});

test("a gateway's 200 is neither a write nor an empty list, and its 404 to a list leaves the gets", async () => {
  const many = Array.from({ length: 21 }, (_, index) => configMap(`c${index}`));
  const { site, proxy, proxied } = await behindProxy(many);
  proxy.hook = ({ path }) => (path.endsWith("/configmaps") ? EMPTY_200 : "pass");
  expect((await failure(proxied.run(many.slice(1)))).message).toMatch(IN_ITS_PLACE);
  expect(await site.members()).toHaveLength(21);
  proxy.hook = ({ path, write }) => (write && path.endsWith("/new") ? EMPTY_200 : "pass");
  expect((await failure(proxied.run([...many, configMap("new")]))).message).toMatch(IN_ITS_PLACE);
  proxy.hook = ({ path }) => (path.endsWith("/configmaps") ? PLAIN_404 : "pass");
  expect(actions(await proxied.run(many.slice(1)))).toEqual(["delete c0"]);
});

test("a gateway's 404 does not end a stack whose record is still there", async () => {
  const { site, proxy, proxied } = await behindProxy([configMap("a")]);
  proxy.hook = ({ method, path, write }) =>
    method === "DELETE" && write && path.endsWith("trueup.s") ? PLAIN_404 : "pass";
  expect((await failure(proxied.delete())).message).toMatch(IN_ITS_PLACE);
  expect(await get(site.record)).toBeDefined();
});

test("a gateway's answers do not end the wait for a delete that a finalizer holds", async () => {
  const { site, proxy, proxied } = await behindProxy([
    configMap("a"),
    configMap("old", "1", { finalizers: ["example.com/hold"] }),
  ]);
  for (const [verdict, isHit] of [
    [EMPTY_200, ({ query }) => query.has("watch")],
    [EMPTY_200, ({ path }) => path.endsWith("/configmaps")],
    [PLAIN_404, ({ path }) => path.includes("/configmaps")],
  ]) {
    const planned = await proxied.plan([configMap("a")]);
    proxy.hook = (request) => (request.method === "GET" && isHit(request) ? verdict : "pass");
    const { message } = await failure(execute(planned, { unattended: true, timeoutMs: 300 }));
    expect([message, await site.members()]).toEqual([expect.stringContaining("is not gone"), ["a", "old"]]);
    proxy.hook = () => "pass";
  }
});

test("the API server's own 404 proves a member gone, also the plain one for a kind that has gone", async () => {
  const { crd, gadget } = await servedKind();
  const stay = [configMap("a"), configMap("b")];
  const { site, proxy, proxied } = await behindProxy([...stay, configMap("old"), gadget("g")]);
  proxy.hook = async ({ method, path, write }) => {
    if (method !== "DELETE" || !write) return;
    if (path.endsWith("/old")) await remove(site.at("old"));
    if (!path.endsWith("/g")) return;
    await remove(crd);
    await eventually(async () => !(await get(crd)));
  };
  await proxied.run(stay);
  expect(await site.members()).toEqual(["a", "b"]);
});

test("only a kind that is known not to be an aggregated API's gets a dry-run delete", async () => {
  const { crd, gadget } = await servedKind();
  const { group } = crd.spec;
  const { site, proxy, proxied } = await behindProxy([configMap("a"), gadget("g")]);
  const apiService = await eventually(
    async () => (await get({ kind: "APIService", name: `v1.${group}` })) ?? false,
  );
  const deletes = ({ requests }) =>
    requests
      .splice(0)
      .filter(({ method, path }) => method === "DELETE" && path.includes(group))
      .map(({ dryRun }) => dryRun);

  await proxied.plan([configMap("a")]);
  expect(deletes(proxy)).toEqual([true]);

  // A user who may not read APIServices cannot tell, and still hears of a missing right before any write.
  const reader = await limitedUser(site.namespace, [
    { apiGroups: [""], resources: ["*"], verbs: ["*"] },
    { apiGroups: [group], resources: ["gadgets"], verbs: ["get", "list"] },
  ]);
  const limited = await startProxy(undefined, { as: reader });
  const refusal = await failure(site.over(await connectAs(limited)).plan([configMap("a")]));
  expect(refusal.message).toContain('cannot delete resource "gadgets"');
  expect(deletes(limited)).toEqual([]);

  const spec = { ...apiService.spec, service: { namespace: "default", name: "backend" } };
  proxy.hook = ({ path }) =>
    path.endsWith(`/apiservices/v1.${group}`) ? { status: 200, body: { ...apiService, spec } } : "pass";
  expect(actions(await proxied.run([configMap("a")]))).toEqual(["delete g"]);
  expect(deletes(proxy)).toEqual([false]);
  expect(await list({ ...gadget("g"), namespace: site.namespace })).toEqual([]);
  await remove(crd);
});

test.each(["before", "after"])(
  "a resource that only takes creates is passed over for the one that stores the kind, %s which it is listed",
  async (order) => {
    const { site, proxy, proxied } = await behindProxy([configMap("a"), configMap("old")]);
    const stored = {
      name: "configmaps",
      kind: "ConfigMap",
      namespaced: true,
      verbs: ["create", "delete", "get", "list", "patch", "update"],
    };
    const both = [{ ...stored, name: "processedconfigmaps", verbs: ["create"] }, stored];
    const answers = {
      "/api": { kind: "APIVersions", versions: ["v1"] },
      "/api/v1": { kind: "APIResourceList", resources: order === "before" ? both : both.toReversed() },
    };
    proxy.hook = ({ path }) => (answers[path] ? { status: 200, body: answers[path] } : "pass");
    await proxied.run([configMap("a", "2")]);
    expect(await site.values()).toEqual({ a: "2" });
  },
);
