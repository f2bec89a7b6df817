// Slow admission and slow controllers. These tests mostly wait, so they all run at once.

import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { listen } from "../../tools/control-plane/loopback.js";
import {
  create,
  eventually,
  get,
  limitedUser,
  list,
  patchStatus,
  plane,
  remove,
  uniqueName,
} from "../support/cluster.js";
import { execute } from "../support/engine.js";
import { gate, startProxy } from "../support/proxy.js";
import { configMap, connectAs, customKind, failure, Site } from "./safety/support.js";

vi.setConfig({ maxConcurrency: 16 });

const inWaves = (...names) =>
  names.map((name, wave) =>
    configMap(name, "1", { annotations: { "argocd.argoproj.io/sync-wave": `${wave}` } }),
  );
const isRecord = ({ path, body }) => path.endsWith("trueup.s") || body.includes('"name":"trueup.s"');
const isRenewal = (request) => request.write && isRecord(request) && !request.body.includes('"data"');

async function behind(hook, { onTestFinished }) {
  const site = await Site.fresh();
  const proxy = await startProxy(hook, { onTestFinished });
  return { site, proxy, proxied: site.over(await connectAs(proxy)) };
}

test.concurrent("a run outlasts its lock's first life behind a fail-open webhook that takes 3 s", async (context) => {
  const site = await Site.fresh();
  const silent = createServer((socket) => socket.on("error", () => {}).resume());
  const webhook = {
    name: "slow.example.com",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    failurePolicy: "Ignore",
    timeoutSeconds: 3,
    clientConfig: { url: `https://127.0.0.1:${await listen(silent)}`, caBundle: btoa(plane().ca) },
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": site.namespace } },
    rules: [
      { apiGroups: [""], apiVersions: ["v1"], resources: ["configmaps", "secrets"], operations: ["*"] },
    ],
  };
  const configuration = await create({
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    metadata: { name: uniqueName() },
    webhooks: [webhook],
  });
  context.onTestFinished(async () => {
    await remove(configuration);
    silent.close();
  });
  await site.run(inWaves("a", "b", "c", "d"));
  expect([await site.values(), await site.lock()]).toEqual([{ a: "1", b: "1", c: "1", d: "1" }, undefined]);
});

test.concurrent.for(["from the start", "once it has the lock"])(
  "a run finishes when writes take 10 s each %s",
  async (when, context) => {
    const [atOnce, names] = when === "from the start" ? [0, ["a", "last"]] : [1, ["a", "b", "last"]];
    let [writes, slow] = [0, true];
    const { site, proxied } = await behind(async ({ write, path }) => {
      // Once the last write may leave, the rest would only make the test longer.
      slow &&= !(write && path.endsWith("/last"));
      if (write && writes++ >= atOnce && slow) await sleep(10_000);
    }, context);
    await proxied.run(inWaves(...names));
    expect([Object.keys(await site.values()), await site.lock()]).toEqual([names, undefined]);
  },
);

test.concurrent("a renewal that is never answered does not let the lock expire", async (context) => {
  const member = gate();
  let renewals = 0;
  const { site, proxied } = await behind((request) => {
    if (isRenewal(request) && renewals++ === 0) return new Promise(() => {});
    return request.write && request.path.endsWith("/a") ? member.hold() : "pass";
  }, context);
  const run = proxied.run(inWaves("a", "b"));
  await member.reached;
  const { expires } = await site.lock();
  await eventually(async () => (await site.lock()).expires > expires, 14_000);
  member.open();
  await run;
  expect(await site.values()).toEqual({ a: "1", b: "1" });
});

test.concurrent("no write leaves while a renewal is overdue, and none after another run has had the stack", async (context) => {
  const [member, renewal] = [gate(), gate()];
  const { site, proxy, proxied } = await behind((request) => {
    if (isRenewal(request)) return renewal.hold();
    return request.write && request.path.endsWith("/a") ? member.hold() : "pass";
  }, context);
  const outcome = failure(proxied.run(inWaves("a", "b")));
  await member.reached;
  await sleep(Date.parse((await site.lock()).expires) - Date.now());
  member.open();
  await eventually(async () => Boolean(await get(site.at("a"))));
  await execute(await site.plan([configMap("a"), configMap("next")], {}, 60_000), { unattended: true });
  renewal.open();
  expect((await outcome).message).toContain("lost the lock");
  expect(proxy.requests.filter(({ write, path }) => write && path.endsWith("/b"))).toEqual([]);
  expect(await site.values()).toEqual({ a: "1", next: "1" });
});

const OPEN = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
const withStatus = (status) => ({ schema: { openAPIV3Schema: { ...OPEN, properties: { status } } } });
const CONDITIONS = withStatus({ ...OPEN, properties: { conditions: { type: "array", items: OPEN } } });
const PHASE_COLUMN = {
  additionalPrinterColumns: [{ name: "Phase", type: "string", jsonPath: ".status.phase" }],
};

/** A stack that is about to gain a custom resource and lose a ConfigMap. */
async function withNewGadget(version, { onTestFinished }) {
  const { crd, gadget } = customKind();
  Object.assign(crd.spec.versions[0], { subresources: { status: {} }, ...version });
  await create(crd);
  onTestFinished(() => remove(crd));
  const site = await Site.fresh();
  const target = { ...gadget("g", { namespace: site.namespace }) };
  await eventually(() => list({ ...target, namespace: site.namespace }));
  await site.run([configMap("a"), configMap("old")]);
  const run = (as = site, timeoutMs = 60_000) =>
    as.run([configMap("a"), gadget("g")], {}, { wait: true, timeoutMs });
  return { site, run, target, group: crd.spec.group };
}

test.concurrent.for([
  ["schema", CONDITIONS],
  ["printer columns", PHASE_COLUMN],
])(
  "where the CRD's %s promise a status, a first one that is a failure prunes nothing",
  async ([, version], context) => {
    const { site, run, target } = await withNewGadget(version, context);
    const outcome = failure(run());
    await eventually(async () => Boolean(await get(target)));
    await sleep(1000);
    await patchStatus(target, {
      conditions: [{ type: "Stalled", status: "True", reason: "NoQuota" }],
      observedGeneration: 1,
    });
    expect(await outcome).toMatchObject({
      code: "not-ready",
      message: expect.stringContaining("failed: NoQuota"),
    });
    expect(await site.values()).toEqual({ a: "1", old: "1" });
  },
);

test.concurrent("a status that never comes is reported, and not waited for by later runs", async (context) => {
  const { site, run } = await withNewGadget(CONDITIONS, context);
  const { warnings } = await run();
  expect(warnings).toMatchObject([{ message: expect.stringContaining("/g got no status within 10s") }]);
  expect(await site.values()).toEqual({ a: "1" });
  // The server's clock is known to within a second.
  await sleep(1000);
  expect((await run(site, 0)).warnings).toEqual([]);
});

test.concurrent("a timeout that comes before the first status fails, also for a user who may not read the CRD", async (context) => {
  const { site, run, group } = await withNewGadget(CONDITIONS, context);
  const user = await limitedUser(site.namespace, [
    { apiGroups: [""], resources: ["*"], verbs: ["*"] },
    { apiGroups: [group], resources: ["*"], verbs: ["*"] },
  ]);
  const { message } = await failure(run(site.over(await connectAs(user)), 500));
  expect(message).toContain("is not ready after 0.5s: its controller has written no status yet");
  expect(await site.values()).toEqual({ a: "1", old: "1" });
});

test.concurrent("a custom resource whose CRD promises no status is ready at once", async (context) => {
  const { site, run } = await withNewGadget(
    withStatus({ ...OPEN, properties: { url: { type: "string" } } }),
    context,
  );
  expect((await run(site, 0)).warnings).toEqual([]);
  expect(await site.values()).toEqual({ a: "1" });
});
