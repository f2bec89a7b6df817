// Admission, or a controller that makes a kind, wants another object first.

import { describe, expect, test, vi } from "vitest";
import { create, eventually, get, remove } from "../../support/cluster.js";
import { configMap, customKind, failure, service } from "../safety/support.js";
import { ingress, MODES, order, Stack, unverified, wave } from "./support.js";

vi.setConfig({ maxConcurrency: 12 });

describe.concurrent.each(MODES)("%s", (mode) => {
  /** A Service is admitted once there is an Ingress of its name, which the usual order writes beside it. */
  async function wanting(onTestFinished) {
    const stack = await Stack.fresh(mode, onTestFinished);
    await stack.foreignWebhook(
      ["services"],
      async ({ metadata: { name } }) => !(await stack.get(name, "Ingress")) && "no Ingress",
    );
    return stack;
  }

  test.concurrent("depends-on or a later wave defers a denial, but not a schema error or a denial with nothing written before it", async ({
    onTestFinished,
  }) => {
    const stack = await wanting(onTestFinished);
    const annotations = {
      "config.kubernetes.io/depends-on": `networking.k8s.io/namespaces/${stack.namespace}/Ingress/a`,
    };
    const base = [ingress("a", "a.example.com"), ingress("b", "b.example.com")];
    const invalid = service("b", wave(1), { type: "Odd" });
    expect((await failure(stack.run([...base, invalid]))).message).toContain("spec.type");
    expect(await stack.names("Ingress")).toEqual([]);

    const all = [service("a", { annotations }), service("b", wave(1)), ...base];
    expect(unverified(await stack.run(all))).toEqual(["a", "b"]);
    expect(await stack.names("Service")).toEqual(["a", "b"]);
    expect((await failure(stack.plan([...all, service("c", wave(1))]))).message).toMatch(/no Ingress$/);
  });

  test.concurrent("without either, nothing is written and the error offers the flag that puts it last", async ({
    onTestFinished,
  }) => {
    const stack = await wanting(onTestFinished);
    const all = [service("a"), ingress("a", "a.example.com"), configMap("late", "1", wave(1))];
    const error = await failure(stack.run(all));
    expect([error.code, error.message]).toEqual([
      "server",
      expect.stringMatching(/--allow unverified=Service\/a$/),
    ]);
    expect([await stack.names("Ingress"), await stack.site.secrets()]).toEqual([[], []]);
    const done = await stack.run(all, { allow: ["unverified=Service/a"] });
    expect(done.changes.map(({ kind }) => kind)).toEqual(["Ingress", "ConfigMap", "Service"]);
    expect(
      (await failure(stack.plan([...all, service("b", {}, { type: "Odd" })], { allow: ["unverified"] })))
        .message,
    ).toContain("spec.type");
  });

  test.concurrent("someone else's webhook that stays down is named", async ({ onTestFinished }) => {
    const stack = await Stack.fresh(mode, onTestFinished);
    await stack.foreignWebhook(["services"], () => "down");
    const { message } = await failure(
      stack.run([configMap("a"), service("a", wave(1))], {}, { timeoutMs: 100 }),
    );
    expect(message).toMatch(/is in the way while its backend is down.*kubectl get/);
  });

  test.concurrent("a kind that a controller makes is waited for, and one with nothing before it is an error", async ({
    onTestFinished,
  }) => {
    const stack = await Stack.fresh(mode, onTestFinished);
    const { crd, gadget } = customKind();
    onTestFinished(async () => (await get(crd)) && remove(crd));
    const template = configMap("template");
    expect((await failure(stack.plan([template, gadget("a")]))).code).toBe("input");
    expect(
      (await failure(stack.plan([template, { ...configMap("a", "1", wave(1)), kind: "ConfigMpa" }]))).code,
    ).toBe("input");

    const all = [template, gadget("a", wave(1))];
    const error = await failure(stack.run(all, {}, { timeoutMs: 200 }));
    expect([error.code, error.message]).toEqual([
      "not-ready",
      expect.stringContaining("was to come with ConfigMap"),
    ]);
    const running = stack.run(all);
    await eventually(async () => Boolean(await stack.site.lock()));
    await create(crd);
    expect(unverified(await running)).toEqual(["a"]);
    // The file names no namespace, and only the new kind says that it needs one.
    expect((await stack.plan(all)).changes).toEqual([]);
    expect(order(await stack.run([template]))).toEqual(["delete a"]);
  });
});
