// The server names one refusal, so a webhook that is down hides whatever else is wrong.

import { describe, expect, test } from "vitest";
import { create, get, remove } from "../../support/cluster.js";
import { blocks, configMap, customKind, failure, service } from "../safety/support.js";
import { backend, FORCE, ingress, MODES, order, Stack, unverified, withDeadWebhook } from "./support.js";

const MUTATING = { kind: "Mutating" };

describe.concurrent.each(MODES)("%s", (mode) => {
  test.concurrent("a schema error behind a dead mutating webhook writes nothing", async ({
    onTestFinished,
  }) => {
    const stack = await Stack.fresh(mode, onTestFinished);
    const { crd, gadget } = customKind();
    const withColors = (...colors) => {
      const properties = { color: { type: "string", enum: colors }, size: { type: "integer", minimum: 1 } };
      const spec = { type: "object", required: ["size"], properties };
      const schema = { openAPIV3Schema: { type: "object", properties: { spec } } };
      return { ...crd, spec: { ...crd.spec, versions: [{ ...crd.spec.versions[0], schema }] } };
    };
    const priority = (value) => ({
      apiVersion: "scheduling.k8s.io/v1",
      kind: "PriorityClass",
      metadata: { name: stack.namespace, labels: { checked: stack.namespace } },
      value,
    });
    onTestFinished(async () => (await get(crd)) && remove(crd));
    const hook = await stack.ownWebhook(["configmaps", "gadgets"], MUTATING);
    const [namespaced] = hook.webhooks;
    hook.webhooks.push({
      ...namespaced,
      name: `wide.${namespaced.name}`,
      objectSelector: { matchLabels: priority(0).metadata.labels },
      rules: [{ ...namespaced.rules[0], resources: ["priorityclasses"], scope: "Cluster" }],
    });
    const red = { ...gadget("a"), spec: { color: "red", size: 1 } };
    await stack.run([backend(0), withColors("red"), red, hook]);
    await stack.loaded();
    await stack.breakBackend();

    const repair = [backend(2), hook];
    const invalid = [
      { ...configMap("settings"), data: { "not a key": "1" } },
      { ...red, spec: { color: "blue", size: 0 } },
      priority(2_000_000_000),
    ];
    const { message } = await failure(stack.run([...repair, withColors("red"), ...invalid], FORCE));
    for (const fault of [
      "a valid config key",
      'spec.color: Unsupported value: "blue"',
      "spec.size: ",
      "maximum allowed",
    ])
      expect(message).toContain(fault);
    expect((await stack.get("backend", "Deployment")).spec.template.spec.containers[0].image).toBe(
      "backend:1",
    );

    // The run's own CRD counts, a value may stay as it is, and the webhook may supply the size.
    const valid = [
      { ...red, spec: { color: "red", size: 2 } },
      { ...gadget("b"), spec: { color: "blue" } },
      priority(1),
    ];
    expect(unverified(await stack.plan([...repair, withColors("blue"), ...valid], FORCE)).sort()).toEqual(
      ["a", "b", stack.namespace].sort(),
    );
  });

  test.concurrent("an address that moves and --allow unverified count behind a dead webhook, and any other refusal says to run again", async ({
    onTestFinished,
  }) => {
    const { stack, hook } = await withDeadWebhook(
      mode,
      onTestFinished,
      ["services"],
      [service("old")],
      MUTATING,
    );
    const wanting = await stack.webhook(
      ["services"],
      async ({ metadata: { name } }) => name !== "new" && !(await stack.get(name, "Ingress")) && "no Ingress",
    );
    await create(wanting);
    const { clusterIP } = (await stack.get("old", "Service")).spec;
    const next = [
      backend(2),
      configMap("settings"),
      hook,
      service("new", {}, { clusterIP }),
      service("a"),
      ingress("a", "a.example.com"),
    ];
    expect(blocks(await stack.plan(next, FORCE))).toEqual(["delete-first old"]);
    const done = await stack.run(next, { ...FORCE, allow: ["delete-first", "unverified=Service/a"] });
    expect(order(done).join()).toMatch(/update backend,.*delete old,create new,.*create a$/);

    await stack.breakBackend();
    const { message } = await failure(stack.run([...next, service("b")], FORCE));
    expect(message).toMatch(/no Ingress\. The backend that was down hid this refusal\. Run again/);
  });
});
