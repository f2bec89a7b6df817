import { beforeAll, describe, expect, test } from "vitest";
import { create, limitedUser, patch, remove } from "../../support/cluster.js";
import { execute } from "../../support/engine.js";
import { autoscaler, customKind, deployment, FREE_FORM, object } from "./shapes.js";
import { MODES, newStack } from "./stack.js";

const web = (replicas, tag = 1, more = {}) =>
  deployment({ paused: true, replicas, container: { image: `web:${tag}` }, ...more });
const scale = (stack, target, replicas, manager = "kube-controller-manager") =>
  patch(stack.placed(target), { spec: { replicas } }, { manager, subresource: "scale" });
const countOf = async (stack, target = web()) => (await stack.live(target)).spec.replicas;
const warningsIn = ({ warnings }) => warnings.map(({ message }) => message).join("\n");

beforeAll(async () => {
  await customKind({ group: "keda.sh", kind: "ScaledObject", spec: FREE_FORM, versions: ["v1alpha1"] });
  return () => remove({ kind: "CustomResourceDefinition", name: "scaledobjects.keda.sh" });
});

describe.each(MODES)("%s", (mode) => {
  test("an HPA in the cluster keeps its count through changes, a drop and a recreate, until it goes", async () => {
    const stack = await newStack({ mode, exact: mode === "set", allow: ["recreate"] });
    await stack.sync(web(2));
    const hpa = await create(stack.placed(autoscaler()));
    await scale(stack, web(), 4);
    expect(warningsIn(await stack.sync(web(2, 2)))).toMatch(
      /replicas stays at 4, because HorizontalPodAutoscaler/,
    );
    const selector = { matchExpressions: [{ key: "app", operator: "Exists" }] };
    for (const next of [web(7, 2), web(null, 3), web(undefined, 3), web(2, 3, { selector })]) {
      await stack.sync(next);
      expect(await countOf(stack)).toBe(4);
    }
    await remove(hpa);
    await stack.sync(web(2, 3, { selector }), { forceConflicts: true });
    expect(await countOf(stack)).toBe(2);
  });

  test("an HPA that arrives as replicas leaves scales nothing down, and one that leaves hands the count back", async () => {
    const stack = await newStack({ mode });
    await stack.sync(web(3));
    await stack.sync([web(), autoscaler()]);
    expect(await countOf(stack)).toBe(3);
    await stack.sync([web(undefined, 2), autoscaler()]);
    expect(await countOf(stack)).toBe(3);
    await stack.sync(web(2, 2));
    expect(await countOf(stack)).toBe(2);
  });

  test("an HPA for another kind of the same name holds nothing", async () => {
    const stack = await newStack({ mode });
    await stack.sync([web(1), autoscaler({ kind: "StatefulSet" })]);
    await stack.sync([web(2), autoscaler({ kind: "StatefulSet" })]);
    expect(await countOf(stack)).toBe(2);
  });

  test("a ScaledObject's zero stays", async () => {
    const stack = await newStack({ mode });
    await stack.sync(web(2));
    await create(
      stack.placed(object("keda.sh/v1alpha1", "ScaledObject", { spec: { scaleTargetRef: { name: "web" } } })),
    );
    await scale(stack, web(), 0, "keda");
    expect(warningsIn(await stack.sync(web(2, 2)))).toMatch(/stays at 0, because ScaledObject/);
    expect(await countOf(stack)).toBe(0);
  });

  test.each(["replicas", "size"])("a custom resource keeps the count that it has in %s", async (count) => {
    const widget = await customKind({ count });
    const stack = await newStack({ mode, exact: mode === "set" });
    const hpa = autoscaler({ apiVersion: widget().apiVersion, kind: "Widget" });
    await stack.sync([widget({ [count]: 2 }), hpa]);
    await scale(stack, widget(), 4);
    for (const spec of [{ [count]: 2, note: "new" }, {}]) {
      await stack.sync([widget(spec), hpa]);
      expect((await stack.live(widget())).spec[count]).toBe(4);
    }
  });

  test("scaling between the plan and the write is kept, and makes no plan stale", async () => {
    const stack = await newStack({ mode });
    await stack.sync([web(2), autoscaler()]);
    const shown = await stack.plan([web(2, 2), autoscaler()]);
    await scale(stack, web(), 5);
    await execute(shown);
    expect(await countOf(stack)).toBe(5);
  });

  test("a user who may list HPAs but not ScaledObjects can state a count that nobody owns", async () => {
    const stack = await newStack({ mode });
    const as = await limitedUser(stack.namespace, "edit");
    await stack.sync(web(), { as });
    await stack.sync(web(3), { as });
    expect(await countOf(stack)).toBe(3);
  });

  test("a user who may not list autoscalers overwrites no scaled count, and can still set an unscaled one", async () => {
    const stack = await newStack({ mode });
    const as = await limitedUser(stack.namespace, [
      { apiGroups: ["", "apps"], resources: ["secrets", "deployments"], verbs: ["*"] },
    ]);
    await stack.sync(web(1), { as });
    await stack.sync(web(2), { as });
    expect(await countOf(stack)).toBe(2);
    await create(stack.placed(autoscaler()));
    await scale(stack, web(), 4);
    expect(warningsIn(await stack.sync(web(2, 2), { as }))).toMatch(/stays at 4.*may not list/);
    await stack.sync(web(2, 3), { as });
    expect(await countOf(stack)).toBe(4);
  });
});
