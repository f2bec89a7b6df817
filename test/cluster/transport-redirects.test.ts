import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/cluster/connect.js";
import { adminUser, limitedUser, plane } from "../support/cluster.js";
import { startProxy } from "../support/proxy.js";
import { actions, configMap, connectAs, failure, Site } from "./safety/support.js";

const VERSION = { method: "GET", path: "/version" } as const;
const to = (location, status = 307) => ({ status, headers: { location } });

async function open({ kubeconfig }) {
  const connection = await connect({ kubeconfig }, { env: {}, cwd: "/", interactive: false });
  onTestFinished(() => connection.close());
  return connection;
}

test("a run goes through redirects within the origin, and one that drops the query makes no dry-run real", async () => {
  const site = await Site.fresh();
  await site.run([configMap("a"), configMap("old")]);
  const hook = ({ method, path, query }) =>
    query.has("moved") ? "pass" : to(`${path}?moved=1`, method === "GET" ? 302 : 308);
  const proxy = await startProxy(hook, { as: await limitedUser(site.namespace) });
  const proxied = site.over(await connectAs(proxy));
  expect(actions(await proxied.plan([configMap("a", "2")]))).toEqual(["delete old", "update a"]);
  expect(await site.values()).toEqual({ a: "1", old: "1" });
  await proxied.run([configMap("a", "2")]);
  expect(await site.values()).toEqual({ a: "2" });
});

test.each([301, 302, 303])("a %i, which would turn a delete into a GET, fails the run", async (status) => {
  const site = await Site.fresh();
  await site.run([configMap("a"), configMap("old")]);
  const proxy = await startProxy(({ write, path }) =>
    write && path.endsWith("/old") ? to(path, status) : "pass",
  );
  const { message } = await failure(site.over(await connectAs(proxy)).run([configMap("a")]));
  expect(message).toContain(`it redirects a DELETE with ${status}`);
  expect(await site.members()).toEqual(["a", "old"]);
});

test("another origin gets no token, and cannot send the request back with one", async () => {
  const as = await limitedUser("default");
  const proxy = await startProxy(undefined, { as });
  const other = await startProxy(() => to(`${proxy.server}/back`), { as });
  proxy.hook = ({ path }) =>
    path === "/back" ? { status: 200, body: "back" } : to(`${other.server}${path}`);
  expect((await (await open(proxy)).send(VERSION)).body).toBe("back");
  const sent = [...proxy.requests, ...other.requests].map(({ headers }) => "authorization" in headers);
  expect(sent).toEqual([true, false, false]);
});

test("another origin gets no client certificate", async () => {
  const as = await adminUser();
  const proxy = await startProxy(({ url }) => to(`${plane().server}${url}`), { as });
  const request = { method: "GET", path: "/api/v1/namespaces/default" } as const;
  expect((await (await open(as)).send(request)).status).toBe(200);
  const outcome = await (await open(proxy)).send(request).then(
    ({ body }) => body,
    ({ message }) => message,
  );
  expect(outcome).toMatch(/system:anonymous|without credentials/);
});

test("redirects end after ten requests, and never lead to plain http", async () => {
  const proxy = await startProxy(({ url }) => to(url));
  const connection = await open(proxy);
  await expect(connection.send(VERSION)).rejects.toThrow("still redirects after 10 requests");
  expect(proxy.requests).toHaveLength(10);
  proxy.hook = () => to(proxy.server.replace("https", "http"));
  await expect(connection.send(VERSION)).rejects.toThrow("it redirects from https to http");
});
