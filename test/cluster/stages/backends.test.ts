// The API server calls a backend of the stack, and gets no answer.

import { readFileSync } from "node:fs";
import { loadAll } from "js-yaml";
import { describe, expect, test, vi } from "vitest";
import { servingCertificate } from "../../../tools/control-plane/certificates.js";
import { caseFile } from "../../support/cli.js";
import { api, create, eventually, get, patch, plane, remove } from "../../support/cluster.js";
import { argoHook, hooksOf } from "../hooks/support.js";
import { blocks, configMap, failure, service, workload } from "../safety/support.js";
import { backend, FORCE, MODES, order, Stack, unverified, wave, withDeadWebhook } from "./support.js";

vi.setConfig({ maxConcurrency: 12 });

describe.concurrent.each(MODES)("%s", (mode) => {
  test.concurrent("dead-webhook: v2 updates the backend and times out, and v3 succeeds", async ({
    onTestFinished,
  }) => {
    const stack = await Stack.fresh(mode, onTestFinished);
    const version = (n) =>
      loadAll(
        readFileSync(caseFile("dead-webhook", `v${n}.yaml`), "utf8").replaceAll("shop", stack.namespace),
      );
    const hook = version(1)[3];
    onTestFinished(async () => (await get(hook)) && remove(hook));
    await stack.run(version(1));
    const path = `/api/v1/namespaces/${stack.namespace}/configmaps?dryRun=All`;
    await eventually(() => failure(api("POST", path, { metadata: { name: "a" } })));

    const command = `kubectl delete validatingwebhookconfiguration ${stack.namespace}`;
    const unrepaired = await failure(stack.run([version(2)[0], ...version(1).slice(1)]));
    expect([unrepaired.code, unrepaired.message]).toEqual(["server", expect.stringContaining(command)]);

    const error = await failure(stack.run(version(2), {}, { timeoutMs: 500 }));
    expect(error.code).toBe("not-ready");
    expect(error.message).toMatch(new RegExp(`Deployment \\S+/backend is not ready: .*${command}`, "s"));
    expect(error.plan.changes.map(({ name, state }) => `${name} ${state}`)).toEqual([
      "backend done",
      "settings skipped",
    ]);
    expect(order(await stack.run(version(3)))).toEqual([`delete ${stack.namespace}`, "update settings"]);
    expect((await stack.get("settings")).data).toEqual({ k: "3" });
  });

  test.concurrent("the repair goes ahead of its wave, and a prune that the webhook checks waits for it", async ({
    onTestFinished,
  }) => {
    const operations = ["CREATE", "UPDATE", "DELETE"];
    const { stack, hook } = await withDeadWebhook(mode, onTestFinished, ["configmaps"], [configMap("gone")], {
      operations,
    });
    const next = [backend(2, wave(1)), configMap("settings", "2"), hook];
    expect(unverified(await stack.plan(next, FORCE))).toEqual(["settings", "gone"]);
    expect(order(await stack.run(next, FORCE))).toEqual(["update backend", "update settings", "delete gone"]);
    expect(await stack.site.values()).toEqual({ settings: "2" });
  });

  test.concurrent("a backend behind a Service comes back, and the run goes on", async ({
    onTestFinished,
  }) => {
    const stack = await Stack.fresh(mode, onTestFinished);
    const { namespace } = stack;
    const serving = await servingCertificate(plane().authority, `backend.${namespace}.svc`);
    const hook = await stack.webhook(["configmaps"], () => undefined, { serving });
    const { url, caBundle } = hook.webhooks[0].clientConfig;
    hook.webhooks[0].clientConfig = { caBundle, service: { namespace, name: "backend", port: 80 } };
    const bystander = workload("Deployment", "bystander", wave(1), { replicas: 0 });
    const version = (tag) => [
      backend(tag, wave(1)),
      service("backend"),
      configMap("settings", `${tag}`),
      hook,
    ];
    await stack.run(version(0));
    await stack.loaded();
    expect((await failure(stack.plan([...version(0).with(2, version(2)[2]), bystander]))).code).toBe(
      "server",
    );

    const running = stack.run(version(2));
    await eventually(async () => (await stack.get("backend", "Deployment")).metadata.generation === 2);
    expect(await stack.site.values()).toEqual({ settings: "0" });
    // Only as a name does a loopback address pass the validation of an EndpointSlice.
    await create({
      apiVersion: "discovery.k8s.io/v1",
      kind: "EndpointSlice",
      metadata: { name: "loopback", namespace, labels: { "kubernetes.io/service-name": "backend" } },
      addressType: "FQDN",
      ports: [{ port: Number(new URL(url).port) }],
      endpoints: [{ addresses: ["127.0.0.1"], conditions: { ready: true } }],
    });
    expect(order(await running)).toEqual(["update backend", "update settings"]);
    expect(await stack.site.values()).toEqual({ settings: "2" });
  });

  test.concurrent("hooks wait for the repair, or for the webhook to go, and no longer than the timeout", async ({
    onTestFinished,
  }) => {
    const hooks = [configMap("pre", "1", argoHook("PreSync")), configMap("post", "1", argoHook("PostSync"))];
    const operations = ["CREATE", "UPDATE", "DELETE"];
    const { stack, hook } = await withDeadWebhook(mode, onTestFinished, ["configmaps"], hooks, {
      operations,
    });
    const version = (tag, ...more) => [backend(tag), configMap("settings"), ...hooks, ...more];
    const inTheWay = expect.stringContaining(
      `kubectl delete validatingwebhookconfiguration ${hook.metadata.name}`,
    );
    const unrepaired = await failure(stack.plan(version(1, hook, service("other")), FORCE));
    expect([unrepaired.code, unrepaired.message]).toEqual(["server", inTheWay]);
    const useless = version(1, hook).with(0, backend(1, { labels: { a: "b" } }));
    const late = await failure(stack.run(useless, FORCE, { timeoutMs: 100 }));
    expect([late.code, late.message]).toEqual(["not-ready", inTheWay]);

    const repaired = await stack.run(version(2, hook), FORCE);
    expect(hooksOf(repaired)).toEqual(["PreSync pre done", "PostSync post done"]);
    expect(repaired.warnings[0].message).toMatch(/the hook ConfigMap \S+ is unverified: .*backend first/);
    await stack.breakBackend();
    const removed = await stack.run(version(1), FORCE);
    expect([hooksOf(removed), await get(hook)]).toEqual([hooksOf(repaired), undefined]);
  });

  test.concurrent("a webhook that answers is pruned last, and first only with consent if it says no", async ({
    onTestFinished,
  }) => {
    const stack = await Stack.fresh(mode, onTestFinished);
    const hook = await stack.webhook(["configmaps"], ({ data }) => data?.value === "bad" && "no");
    const { name } = hook.metadata;
    await stack.run([configMap("settings"), hook]);
    await stack.loaded();
    expect(order(await stack.plan([configMap("settings", "2")]))).toEqual([
      "update settings",
      `delete ${name}`,
    ]);
    expect(blocks(await stack.plan([configMap("settings", "bad")]))).toEqual([`delete-first ${name}`]);
    await stack.run([configMap("settings", "bad")], { allow: ["delete-first"] });
    expect(await stack.site.values()).toEqual({ settings: "bad" });
  });

  test.concurrent("a webhook over the record is written once its backend is ready, and any other at once", async ({
    onTestFinished,
  }) => {
    const stack = await Stack.fresh(mode, onTestFinished);
    const hook = await stack.webhook(["*"], () => undefined);
    const base = [backend(0, {}, 1), service("backend")];
    const spared = await stack.webhook(["*"], () => "down");
    spared.webhooks[0].objectSelector = { matchLabels: { inject: "yes" } };
    await stack.run([...base, spared]);
    const error = await failure(stack.run([...base, spared, hook], {}, { timeoutMs: 300 }));
    expect([error.code, await get(hook), await stack.site.lock()]).toEqual([
      "not-ready",
      undefined,
      undefined,
    ]);
    await stack.backendComes();
    expect(order(await stack.run([...base, spared, hook]))).toEqual([`create ${hook.metadata.name}`]);
  });

  test.concurrent("a dead webhook over the record is repaired before the lock", async ({
    onTestFinished,
  }) => {
    const { stack, hook } = await withDeadWebhook(mode, onTestFinished, ["secrets", "configmaps"]);
    const done = await stack.run([backend(2), configMap("settings", "2"), hook], FORCE);
    expect([order(done), done.revision]).toEqual([["update backend", "update settings"], 2]);
  });

  test.concurrent("a dead webhook over everything does not stop the stack's delete", async ({
    onTestFinished,
  }) => {
    const { stack, hook } = await withDeadWebhook(mode, onTestFinished, ["*"], [], { operations: ["*"] });
    expect(order(await stack.site.delete())[0]).toBe(`delete ${hook.metadata.name}`);
    expect([await stack.site.values(), await stack.site.secrets()]).toEqual([{}, []]);
  });

  test.concurrent("a webhook that refuses its backend's pods makes way too, unless the repair starts none", async ({
    onTestFinished,
  }) => {
    const { stack, hook } = await withDeadWebhook(mode, onTestFinished, ["pods", "configmaps"]);
    const { name } = hook.metadata;
    const version = (replicas) => [backend(2, {}, replicas), configMap("settings", "2"), hook];
    expect(blocks(await stack.plan(version(0), FORCE))).toEqual([]);
    expect(blocks(await stack.plan(version(1), FORCE))).toEqual([`delete-first ${name}`]);
    const running = stack.run(version(1), { ...FORCE, allow: ["delete-first"] });
    await eventually(
      async () => (await stack.backendComes()) && (await stack.site.values()).settings === "2",
    );
    expect(order(await running)).toEqual(["update backend", `recreate ${name}`, "update settings"]);
  });

  test.concurrent("an edit of the webhook that lets the repair through is followed by the repair", async ({
    onTestFinished,
  }) => {
    const { stack, hook } = await withDeadWebhook(mode, onTestFinished, ["deployments", "configmaps"]);
    const edited = {
      ...hook,
      webhooks: [
        {
          ...hook.webhooks[0],
          matchConditions: [{ name: "spared", expression: 'request.name != "backend"' }],
        },
      ],
    };
    const done = await stack.run([backend(2), configMap("settings", "2"), edited], FORCE);
    expect(order(done)).toEqual([`update ${hook.metadata.name}`, "update backend", "update settings"]);
  });

  test.concurrent("a webhook that refuses its own repair makes way with consent, and comes back", async ({
    onTestFinished,
  }) => {
    const { stack, hook } = await withDeadWebhook(mode, onTestFinished, ["*"]);
    const { name } = hook.metadata;
    await patch(hook, { metadata: { annotations: { injected: "yes" } } }, { manager: "injector" });
    const next = [backend(2, {}, 1), configMap("settings", "2"), hook];
    expect(blocks(await stack.plan(next, FORCE))).toEqual([`delete-first ${name}`]);
    const running = stack.run(next, { ...FORCE, allow: ["delete-first"] });
    await eventually(
      async () => (await stack.backendComes()) && (await stack.site.values()).settings === "2",
    );
    expect(order(await running)).toEqual(["update backend", `recreate ${name}`, "update settings"]);
    expect((await get(hook)).metadata.annotations.injected).toBe("yes");
    expect((await stack.plan(next)).changes).toEqual([]);
  });
});
