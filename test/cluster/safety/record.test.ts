import { createHash, randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { Client } from "../../../src/cluster/client.js";
import { parseStack } from "../../../src/core/objects/marks.js";
import { encodeIndex, readRecord, writeRecord } from "../../../src/inventory/stack-record.js";
import { auditedTrueup, trueup } from "../../support/cli.js";
import { create, freshNamespace, get, patch, remove } from "../../support/cluster.js";
import { startProxy } from "../../support/proxy.js";
import { actions, configMap, connectAs, failure, packed, Site, secret, workload } from "./support.js";

test.concurrent("the record is an ApplySet parent, and marks stay out of selectors and templates", async () => {
  const [site, other] = [await Site.fresh(), await freshNamespace()];
  const web = workload("Deployment", "web", {}, { replicas: 0 });
  await site.run([web, configMap("far", "1", { namespace: other })]);
  const id = `applyset-${createHash("sha256").update(`trueup.s.${site.namespace}.Secret.`).digest("base64url")}-v1`;
  expect((await get(site.record)).metadata).toMatchObject({
    labels: { "applyset.kubernetes.io/id": id },
    annotations: {
      "applyset.kubernetes.io/tooling": "trueup/v1",
      "applyset.kubernetes.io/contains-group-kinds": "ConfigMap,Deployment.apps",
      "applyset.kubernetes.io/additional-namespaces": other,
    },
  });
  const { metadata, spec } = await get(site.at("web", "Deployment"));
  expect(metadata.labels).toEqual({ "applyset.kubernetes.io/part-of": id });
  expect(metadata.annotations["trueup/member"]).toBe(`${site.stack}:apps/Deployment/${site.namespace}/web`);
  expect([spec.selector, spec.template.metadata.labels]).toEqual([web.spec.selector, { app: "web" }]);
});

test.concurrent("someone else's Secret with the record's name is never touched", async () => {
  const site = await Site.fresh();
  const theirs = await create(secret("trueup.s", { a: "b" }, { namespace: site.namespace }));
  for (const work of [() => site.run([configMap("a")]), () => site.delete()])
    expect((await failure(work())).message).toContain("is not a stack's record");
  expect([await site.secrets(), await site.values()]).toEqual([[theirs], {}]);
});

test.concurrent("a damaged record stops the run and is never read as empty; the advice recovers it", async () => {
  const site = await Site.fresh();
  await site.run([configMap("a"), configMap("b")]);
  const index = await site.index();
  const withMember = (name: string) => packed({ ...index, members: [{ ...index.members[0], name }] });
  const damages = [
    { index: null },
    { index: btoa("not gzip") },
    { index: packed(index).slice(0, 40) },
    { index: packed({}) },
    { index: packed({ ...index, members: [null] }) },
    { index: withMember("a/status") },
    { index: withMember("..") },
    { index: null, spill: btoa('{"id":"ab","parts":1}') },
  ];
  for (const data of damages) {
    await patch(site.record, { data });
    expect((await failure(site.plan([configMap("a")]))).message).toContain("is damaged");
  }
  const { code, stderr, writes } = await auditedTrueup(site.args([configMap("a")]));
  expect([code, writes]).toEqual([1, []]);
  expect(stderr).toContain(`kubectl delete secret -n ${site.namespace} trueup.s`);

  await remove(site.record);
  expect(actions(await site.run([configMap("a"), configMap("b")]))).toEqual(["update a", "update b"]);
  expect(actions(await site.run([configMap("a")]))).toEqual(["delete b"]);
});

test.concurrent("a record from a newer trueup stops the run", async () => {
  const site = await Site.fresh();
  await site.run([configMap("a")]);
  const record = await patch(site.record, { metadata: { annotations: { "trueup/format": "99" } } });
  for (const work of [() => site.run([configMap("b")]), () => site.delete()])
    expect((await failure(work())).message).toContain("Upgrade trueup");
  expect(await get(site.record)).toEqual(record);
});

test.concurrent("a record of 10,000 members spills into more Secrets, and goes through a run and a delete", async () => {
  const site = await Site.fresh();
  const { namespace } = site;
  await site.run([configMap("a"), configMap("b")]);
  const client = new Client(await site.connection(), { writable: true });
  const stack = parseStack(site.stack, "");
  const record = await readRecord(client, stack);
  // Names that do not compress. Their objects do not exist, which spares the server.
  const names = Array.from({ length: 9998 }, () => randomBytes(100).toString("hex"));
  const members = [
    ...record.index.members,
    ...names.map((name) => ({ group: "", kind: "ConfigMap", namespace, name })),
  ];
  await writeRecord(
    client,
    stack,
    record.secret,
    await encodeIndex(client, stack, { ...record.index, members }),
  );

  await site.run([configMap("a", "2"), configMap("c")], { prune: false });
  const { index, spill } = await readRecord(client, stack);
  expect([index.members.length, spill?.parts, Object.keys((await get(site.record)).data)]).toEqual([
    10_001,
    2,
    ["spill"],
  ]);
  const history = index.revisions.reduce((sum, { content }) => sum + (content?.parts ?? 0), 0);
  expect(await site.secrets()).toHaveLength(1 + 2 + history);

  expect(actions(await site.delete())).toEqual(["delete a", "delete b", "delete c"]);
  expect([await site.values(), await site.secrets()]).toEqual([{}, []]);
});

test("a list that fails is unknown, never empty", async () => {
  const site = await Site.fresh();
  const objects = Array.from({ length: 22 }, (_, index) => configMap(`m${index}`));
  await site.run(objects);
  const proxy = await startProxy(({ method, path }) =>
    method === "GET" && path.endsWith("configmaps") ? { status: 500 } : "pass",
  );
  expect((await failure(site.over(await connectAs(proxy)).run(objects.slice(1)))).code).toBe("server");
  expect(proxy.requests.filter(({ write }) => write)).toEqual([]);

  // A first page, then its token expires; the new list is throttled and meets a gateway error.
  let lists = 0;
  const faults = [
    { status: 200, body: { kind: "ConfigMapList", items: [], metadata: { continue: "old" } } },
    { status: 410 },
    { status: 429, headers: { "retry-after": "1" } },
    { status: 503 },
  ];
  proxy.hook = ({ query, path }) =>
    path.endsWith("configmaps") && query.has("labelSelector") ? faults[lists++] : "pass";
  const { code, json } = await trueup(site.args(objects.slice(1), "-o", "json"), { as: proxy });
  expect([code, actions(json), lists]).toEqual([0, ["delete m0"], faults.length + 1]);
});

test.concurrent("a warning from the server is shown once", async () => {
  const site = await Site.fresh();
  await patch(
    { kind: "Namespace", name: site.namespace },
    { metadata: { labels: { "pod-security.kubernetes.io/warn": "baseline" } } },
  );
  const objects = ["a", "b"].map((name) => workload("Deployment", name, {}, { replicas: 0 }));
  for (const each of objects) each.spec.template.spec.hostNetwork = true;
  const { code, stdout, stderr } = await trueup(site.args(objects));
  expect([code, (stdout + stderr).match(/would violate PodSecurity/g)?.length]).toEqual([0, 1]);
});
