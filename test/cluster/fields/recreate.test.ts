import { describe, expect, test } from "vitest";
import { create, eventually, patch, patchStatus } from "../../support/cluster.js";
import { execute } from "../../support/engine.js";
import { configMap, customKind, job, mainOf, object, secret, service, template, workload } from "./shapes.js";
import { actionsIn, guardsIn, MODES, newStack, pathsIn } from "./stack.js";

const frozen = (value, metadata) => ({ ...configMap({ value }, metadata), immutable: true });
const suspended = (parts) => job({ suspend: true, ...parts });
const binding = (name) =>
  object("rbac.authorization.k8s.io/v1", "RoleBinding", {
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name },
  });
const pod = (container) => object("v1", "Pod", { spec: template(container).spec });
const env = [{ name: "A", value: "1" }];

const IMMUTABLE = {
  "a frozen ConfigMap's data": [frozen("1"), frozen("2"), ["data.value"]],
  "a Secret's type": [
    secret({ stringData: { a: "fake" } }),
    secret({ type: "example.com/other", stringData: { a: "fake" } }),
    ["type"],
  ],
  "a binding's role": [binding("view"), binding("edit"), ["roleRef.name"]],
  "a Job's dropped variable": [
    suspended({ container: { env } }),
    suspended(),
    ["spec.template.spec.containers[main].env[A]"],
  ],
  "a Pod's dropped variable": [pod({ env }), pod(), ["spec.containers[main].env[A]"]],
  "a Service that turns headless": [service(), service({ clusterIP: "None" }), ["spec.clusterIP"]],
  "a Service that is headless no more": [service({ clusterIP: "None" }), service(), ["spec.clusterIP"]],
  "a StatefulSet's dropped policy": [
    workload("StatefulSet", { replicas: 0, podManagementPolicy: "Parallel" }),
    workload("StatefulSet", { replicas: 0 }),
    ["spec.podManagementPolicy"],
  ],
};

async function finish(target) {
  const now = target.status.startTime;
  const conditions = ["SuccessCriteriaMet", "Complete"].map((type) => ({
    type,
    status: "True",
    lastTransitionTime: now,
  }));
  await patchStatus(
    target,
    { startTime: now, completionTime: now, conditions },
    { manager: "kube-controller-manager" },
  );
}

describe.each(MODES)("%s", (mode) => {
  test("an empty map that is immutable, and never stored, is no change", async () => {
    const stack = await newStack({ mode });
    const name = `empty-${stack.namespace}`;
    const version = (take) =>
      [
        { ...frozen("1"), binaryData: {} },
        secret({ data: {}, immutable: true }),
        object(
          "storage.k8s.io/v1",
          "StorageClass",
          { provisioner: "example.com/none", parameters: {} },
          name,
        ),
      ].map((each) => ({ ...each, metadata: { ...each.metadata, labels: { take } } }));
    await stack.sync(version("1"));
    const made = await stack.sync(version("2"));
    expect(made.changes.map(({ action }) => action)).toEqual(["update", "update", "update"]);
  });

  test.each(Object.keys(IMMUTABLE))("%s is a recreate, behind its guard", async (name) => {
    const [first, next, paths] = IMMUTABLE[name];
    const stack = await newStack({ mode });
    await stack.sync(first);
    const blocked = await stack.plan(next);
    expect([actionsIn(blocked), guardsIn(blocked), pathsIn(blocked)]).toEqual([
      [`recreate ${next.kind}`],
      ["recreate"],
      paths,
    ]);
    await stack.sync(next, { allow: ["recreate"] });
  });

  test("a field that a CEL rule fixes is a recreate", async () => {
    const widget = await customKind();
    const stack = await newStack({ mode, allow: ["recreate"] });
    await stack.sync(widget({ fixed: "a" }));
    expect((await stack.sync(widget({ fixed: "b" }))).changes).toMatchObject([
      { action: "recreate", reason: "spec.fixed cannot be changed" },
    ]);
  });

  test("an immutable change beside an invalid one is an error", async () => {
    const stack = await newStack({ mode, allow: ["recreate"] });
    await stack.sync(frozen("1"));
    await expect(stack.plan(frozen("2", { labels: { a: "not valid" } }))).rejects.toThrow(/not valid/);
    await expect(stack.plan({ ...frozen("2"), unknown: 1 })).rejects.toThrow(/unknown/);
  });

  test("a node port or an address that another Service holds is an error, not a recreate", async () => {
    const stack = await newStack({ mode, allow: ["recreate"] });
    const { spec } = await create(
      stack.placed({ ...service({ type: "NodePort" }), metadata: { name: "other" } }),
    );
    await stack.sync(service({ type: "NodePort" }));
    const ports = [{ port: 80, nodePort: spec.ports[0].nodePort }];
    await expect(stack.plan(service({ type: "NodePort", ports }))).rejects.toThrow(/already allocated/);
    await expect(stack.plan(service({ type: "NodePort", clusterIP: spec.clusterIP }))).rejects.toThrow(
      /already allocated/,
    );
  });

  test("a recreate waits for the old object's finalizer", async () => {
    const stack = await newStack({ mode, allow: ["recreate"] });
    await stack.sync(frozen("1"));
    const hold = (finalizers) => patch(stack.placed(frozen()), { metadata: { finalizers } });
    await hold(["example.com/hold"]);
    const running = execute(await stack.plan(frozen("2")));
    await eventually(async () => Boolean((await stack.live(frozen())).metadata.deletionTimestamp));
    await hold(null);
    await running;
    expect((await stack.live(frozen())).data).toEqual({ value: "2" });
  });

  test("a Job that its TTL has removed runs again only when it changes", async () => {
    const stack = await newStack({ mode });
    const version = (tag) =>
      job({ parallelism: 0, ttlSecondsAfterFinished: 0, container: { image: `job:${tag}` } });
    await stack.sync([version(1), configMap({})]);
    await eventually(async () => Boolean((await stack.live(job())).status.startTime));
    await finish(await stack.live(job()));
    await eventually(async () => !(await stack.live(job())));
    for (const [n, options] of [
      {},
      { refresh: true },
      { mode: MODES.find((each) => each !== mode) },
    ].entries())
      expect(actionsIn(await stack.sync([version(1), configMap({ n: `${n}` })], options))).toEqual([
        "update ConfigMap",
      ]);
    expect(actionsIn(await stack.sync(version(2)))).toEqual(["create Job", "delete ConfigMap"]);
    expect(mainOf(await stack.live(job())).image).toBe("job:2");
  });
});
