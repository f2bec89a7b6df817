import { expect, test } from "vitest";
import { adminUser, auditedRequests, create, eventually, list } from "../../support/cluster.js";
import { configMap, connectAs, Site, service } from "../safety/support.js";
import { app, effects, inNamespace, MODES, object, reasonOf } from "./support.js";

const selecting = (name: string, selector: object) => service(name, {}, { selector });
const ingress = (name: string, to: string, port: object) =>
  object("networking.k8s.io/v1", "Ingress", name, {
    spec: { defaultBackend: { service: { name: to, port } } },
  });

test.concurrent.for(MODES)("a Service that loses all its pods has no backend: %s", async (mode) => {
  const site = await Site.fresh();
  const all = (edited: boolean) => [
    ...(edited
      ? [app("green", { labels: { tier: "moved" } })]
      : [app("gone"), app("blue", { labels: { tier: "moved" } })]),
    app("web", { labels: { version: edited ? "2" : "1" } }),
    app("db", { kind: "StatefulSet", container: { image: `${edited}` } }),
    app("stopped", { spec: { replicas: edited ? 0 : 1 } }),
    selecting("typo", { app: edited ? "wbe" : "web" }),
    selecting("pinned", { app: "web", version: "1" }),
    service("stopped"),
    // The near misses.
    selecting("follows", { app: "web", version: edited ? "2" : "1" }),
    selecting("moved", { tier: "moved" }),
    selecting("empty", { app: edited ? "nothing" : "nobody" }),
    selecting("to-foreign", { app: edited ? "foreign" : "web" }),
    selecting("to-one", edited ? { "statefulset.kubernetes.io/pod-name": "db-0" } : { app: "db" }),
  ];
  expect((await site.run(all(false), { mode })).effects).toEqual([]);
  for (const each of [app("foreign"), selecting("theirs", { app: "gone" })])
    await create(inNamespace(site.namespace, each));
  await eventually(async () => (await list({ kind: "Pod", namespace: site.namespace })).length === 6);

  const plan = await site.plan(all(true), { mode });
  expect(effects(plan, "no-backend")).toEqual([
    "Service/pinned",
    "Service/stopped",
    "Service/theirs",
    "Service/typo",
  ]);
  expect(reasonOf(plan, "no-backend", "typo")).toBe("it selects pods now, and its new selector matches none");
});

test.concurrent.for(MODES)("a route whose Service or port goes has no backend: %s", async (mode) => {
  const site = await Site.fresh();
  const web = (port: number) => service("web", {}, { ports: [{ name: "http", port }] });
  const routes = [ingress("by-number", "web", { number: 80 }), ingress("by-name", "web", { name: "http" })];
  await site.run([web(80), ...routes], { mode });
  await create(inNamespace(site.namespace, ingress("theirs", "web", { number: 80 })));

  const moved = await site.plan([web(81), ...routes], { mode });
  expect(effects(moved)).toEqual(["no-backend Ingress/by-number", "no-backend Ingress/theirs"]);
  expect(reasonOf(moved, "no-backend", "theirs")).toBe("its Service web no longer has port 80");
  const followed = await site.plan([web(81), ingress("by-number", "web", { number: 81 }), routes[1]], {
    mode,
  });
  expect(effects(followed)).toEqual(["no-backend Ingress/theirs"]);

  const gone = await site.plan(routes, { mode, allow: ["in-use"] });
  expect(effects(gone)).toEqual(
    ["by-name", "by-number", "theirs"].map((name) => `no-backend Ingress/${name}`),
  );
});

test.concurrent("effects cost no request unless a change needs it, and then one for each kind", async () => {
  const site = await Site.fresh();
  const names = ["a", "b", "c"];
  const all = (value: string, label = "1") =>
    names.flatMap((name) => [
      configMap(name, value),
      service(name, { labels: { label } }),
      app(name, {
        container: { envFrom: [{ configMapRef: { name } }], resources: { limits: { cpu: "1000m" } } },
      }),
    ]);
  await site.run(all("1"));
  const extraRequests = async (objects: object[], options = {}) => {
    const user = await adminUser();
    await site.over(await connectAs(user)).plan(objects, options);
    const requests = await auditedRequests(user);
    return requests
      .filter(
        ({ verb, resource }) =>
          resource === "pods" || (verb === "list" && !/autoscalers|scaledobjects/.test(resource)),
      )
      .map(({ verb, resource }) => `${verb} ${resource}`)
      .sort();
  };
  const stackless = { stack: undefined, namespace: site.namespace };
  expect(
    await Promise.all([
      extraRequests(all("1")),
      extraRequests(all("1"), { refresh: true }),
      extraRequests(all("1"), stackless),
      extraRequests(all("1", "2")),
      extraRequests(all("2")),
    ]),
  ).toEqual([[], [], [], [], ["list daemonsets", "list deployments", "list statefulsets"]]);
});
