// Other tests conclude "nothing was written" from these helpers, so they must be able to see a write.
import { expect, test } from "vitest";
import { send } from "../../../tools/control-plane/access.js";
import {
  adminUser,
  auditedRequests,
  create,
  eventually,
  freshNamespace,
  get,
  kubectl,
  limitedUser,
  list,
  patch,
  remove,
} from "../../support/cluster.js";
import { gate, startProxy } from "../../support/proxy.js";

const configMap = (namespace, name) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { namespace, name },
});
const collection = (namespace) => `/api/v1/namespaces/${namespace}/configmaps`;

test("the audit log and the proxy tell real writes from dry-runs as the server does", async () => {
  const namespace = await freshNamespace();
  const as = await adminUser();
  const proxy = await startProxy(undefined, { as });
  const body = configMap(namespace, "a");
  const path = collection(namespace);
  await send(proxy, "POST", `${path}?dryRun=All`, { body });
  await send(proxy, "POST", path, { body });
  await send(proxy, "DELETE", `${path}/a?dryRun=All`);
  await send(proxy, "DELETE", `${path}/a`, { body: { dryRun: ["All"] } });
  expect(await get(body)).toBeDefined();
  await send(proxy, "DELETE", `${path}/a?dryRun=All`, { body: { propagationPolicy: "Background" } });
  expect(await get(body)).toBeUndefined();
  await kubectl(["auth", "can-i", "get", "pods"], { as: proxy });

  const writes = [false, true, false, false, true];
  for (const requests of [await auditedRequests(as), proxy.requests]) {
    expect(requests.slice(0, 5).map((request) => request.write)).toEqual(writes);
    expect(requests.filter((request) => request.write)).toHaveLength(2);
  }
});

test("a limited user has its role in its namespace and nothing elsewhere", async () => {
  const namespace = await freshNamespace();
  const as = await limitedUser(namespace);
  await kubectl(["create", "configmap", "mine"], { as });
  expect(await list({ kind: "ConfigMap", namespace })).toContainEqual(
    expect.objectContaining({ metadata: expect.objectContaining({ name: "mine" }) }),
  );
  expect((await send(as, "GET", collection("default"))).status).toBe(403);
});

test("the controller manager collects what has lost its owner", async () => {
  const namespace = await freshNamespace();
  const owner = await create(configMap(namespace, "owner"));
  const owned = await create(configMap(namespace, "owned"));
  const ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "owner", uid: owner.metadata.uid }];
  await patch(owned, { metadata: { ownerReferences } });
  await remove(owner);
  await eventually(async () => expect(await get(owned)).toBeUndefined());
});

test.each([
  ["cut-before", false],
  ["cut-after", true],
])("the proxy's %s fails the request, and it is %s that the server stored it", async (verdict, stored) => {
  const namespace = await freshNamespace();
  const body = configMap(namespace, "a");
  const proxy = await startProxy(() => verdict);
  await expect(send(proxy, "POST", collection(namespace), { body })).rejects.toThrow("socket hang up");
  expect((await get(body)) !== undefined).toBe(stored);
});

test("the proxy holds a request until its gate opens, and can answer in the server's place", async () => {
  const namespace = await freshNamespace();
  const body = configMap(namespace, "a");
  const held = gate();
  const proxy = await startProxy(held.hold);
  const answer = send(proxy, "POST", collection(namespace), { body });
  await held.reached;
  expect(await get(body)).toBeUndefined();
  held.open();
  expect((await answer).status).toBe(201);

  proxy.hook = () => ({ status: 429 });
  expect((await send(proxy, "GET", "/version")).status).toBe(429);
});

test("the proxy streams a watch, which the audit log counts once", async () => {
  const namespace = await freshNamespace();
  const object = await create(configMap(namespace, "a"));
  const as = await adminUser();
  const proxy = await startProxy(undefined, { as });
  const waiting = kubectl(
    ["wait", "-n", namespace, "configmap/a", "--for=jsonpath={.data.go}=now", "--timeout=60s"],
    { as: proxy },
  );
  await eventually(() =>
    proxy.requests.some((request) => request.query.has("watch") && request.status === 200),
  );
  await patch(object, { data: { go: "now" } });
  expect((await waiting).stdout).toContain("condition met");
  expect((await auditedRequests(as)).filter((request) => request.verb === "watch")).toHaveLength(1);
});
