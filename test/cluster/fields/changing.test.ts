// Changes that server-side apply alone gets wrong, and values that are easy to mangle.
import { beforeAll, describe, expect, test } from "vitest";
import { auditedTrueup, files, trueup } from "../../support/cli.js";
import { freshNamespace, kubectl, patch, uniqueName } from "../../support/cluster.js";
import {
  autoscaler,
  configMap,
  customKind,
  definition,
  deployment,
  FREE_FORM,
  job,
  mainOf,
  object,
  secret,
  service,
  workload,
} from "./shapes.js";
import { actionsIn, fieldsIn, guardsIn, MODES, newStack, pathsIn } from "./stack.js";

let widget = () => {};
beforeAll(async () => {
  widget = await customKind();
});

const paused = (parts) => deployment({ paused: true, ...parts });
const strategy = (kind, type) =>
  workload(kind, { ...(kind === "StatefulSet" && { replicas: 0 }), updateStrategy: type && { type } });
const volume = (source) => paused({ pod: { volumes: [{ name: "v", ...source }] } });
const probe = (livenessProbe) => paused({ container: { livenessProbe } });
const limits = (type, rest) => object("v1", "Service", { spec: { type, ports: [{ port: 80 }], ...rest } });

const UNIONS = {
  "a StatefulSet's strategy": [
    strategy("StatefulSet"),
    strategy("StatefulSet", "OnDelete"),
    strategy("StatefulSet"),
  ],
  "a DaemonSet's strategy": [strategy("DaemonSet"), strategy("DaemonSet", "OnDelete")],
  "a volume's type": [
    volume({}),
    volume({ secret: { secretName: "s" } }),
    volume({ configMap: { name: "c" } }),
    volume({}),
  ],
  "a probe's type": [
    probe({ httpGet: { port: 80 } }),
    probe({ grpc: { port: 80 } }),
    probe({ exec: { command: ["true"] } }),
    probe(),
  ],
  "a Service's type": [
    limits("LoadBalancer", { externalTrafficPolicy: "Local", sessionAffinity: "ClientIP" }),
    limits("NodePort"),
    limits("ExternalName", { externalName: "example.invalid" }),
    limits("LoadBalancer"),
    limits(),
  ],
};

describe.each(MODES)("%s", (mode) => {
  test.each(Object.keys(UNIONS))("%s changes in place", async (name) => {
    const stack = await newStack({ mode });
    const [first, ...rest] = UNIONS[name];
    await stack.sync(first);
    for (const next of rest) expect(actionsIn(await stack.sync(next))).toEqual([`update ${first.kind}`]);
  });

  test("a custom union's stale default does not block", async () => {
    const rule = "!(self.type == 'b' && has(self.a))";
    const properties = { type: { type: "string" }, a: { type: "string" } };
    const thing = await customKind({
      spec: { type: "object", properties, "x-kubernetes-validations": [{ rule }] },
    });
    const stack = await newStack({ mode, forceConflicts: true });
    await stack.sync(thing({ type: "a" }));
    await patch(stack.placed(thing()), { spec: { a: "x" } }, { manager: "some-operator" });
    expect(pathsIn(await stack.sync(thing({ type: "b" }))).sort()).toEqual(["spec.a", "spec.type"]);
  });

  test("someone else's probe type gives way, and their other fields stay", async () => {
    const stack = await newStack({ mode });
    await stack.sync(probe());
    const containers = [{ name: "main", livenessProbe: { httpGet: { port: 80 } }, workingDir: "/theirs" }];
    await patch(
      stack.placed(probe()),
      { spec: { template: { spec: { containers } } } },
      { manager: "some-operator", type: "strategic-merge" },
    );
    const next = probe({ tcpSocket: { port: 80 } });
    expect(guardsIn(await stack.plan(next))).toEqual(mode === "merge" ? ["conflict"] : []);
    await stack.sync(next, { forceConflicts: true });
    expect(mainOf(await stack.live(next))).toMatchObject({
      workingDir: "/theirs",
      livenessProbe: { tcpSocket: { port: 80 } },
    });
  });

  test("lists follow the file's order, and lose its dropped entries", async () => {
    const stack = await newStack({ mode });
    const version = (names) => [
      paused({ container: { args: names, env: names.map((name) => ({ name, value: "1" })) } }),
      widget({ tags: names, steps: names, routes: names.map((host) => ({ host })) }),
    ];
    for (const names of [["a", "b", "c"], ["c", "a", "b"], ["b", "d", "c"], ["d"]]) {
      await stack.sync(version(names));
      const [web, { spec }] = await Promise.all(version(names).map(stack.live));
      const lists = [
        mainOf(web).args,
        mainOf(web).env.map(({ name }) => name),
        spec.tags,
        spec.steps,
        spec.routes.map(({ host }) => host),
      ];
      expect(lists).toEqual(Array(5).fill(names));
    }
  });

  test("an object moves to another API version and back, and still drops fields", async () => {
    const stack = await newStack({ mode });
    const older = { ...autoscaler(), apiVersion: "autoscaling/v1" };
    await stack.sync([
      { ...older, spec: { ...older.spec, minReplicas: 2, targetCPUUtilizationPercentage: 50 } },
      widget({ steps: ["a"] }),
    ]);
    const memory = {
      type: "Resource",
      resource: { name: "memory", target: { type: "Utilization", averageUtilization: 50 } },
    };
    const newer = { ...autoscaler(), spec: { ...autoscaler().spec, metrics: [memory] } };
    await stack.sync([newer, widget({}, "v2")]);
    expect((await stack.live(newer)).spec).toMatchObject({ minReplicas: 1, metrics: [memory] });
    expect((await stack.live(widget())).spec).toEqual({ size: 1 });
    await stack.sync([older, widget({})]);
    expect((await stack.live(newer)).spec.metrics).not.toContainEqual(memory);
  });

  test("an object moves to a version that the same run adds, whose old one then goes", async () => {
    const stack = await newStack({ mode });
    const group = `${uniqueName("moving")}.example.com`;
    const thing = (version, spec) => object(`${group}/${version}`, "Widget", { spec });
    const run = async (objects) => {
      const { code, stderr } = await trueup([
        mode,
        "-f",
        files({ "a.yaml": objects }),
        "--stack",
        `${stack.namespace}/s`,
        "-y",
      ]);
      expect(code, stderr).toBe(0);
    };
    const crd = definition({ group });
    await run([definition({ group, versions: ["v1"] }), thing("v1", { steps: ["a"], size: 2 })]);
    const { uid } = (await stack.live(thing("v1"))).metadata;
    await run([crd, thing("v2", { size: 2 })]);
    crd.spec.versions[0].served = false;
    await run([crd, thing("v2", { size: 3 })]);
    const { metadata, spec } = await stack.live(thing("v2"));
    expect([metadata.uid, spec]).toEqual([uid, { size: 3 }]);
  });

  test("a null means absent, except in a free-form field", async () => {
    const stack = await newStack({ mode });
    const nulls = widget({ size: null, steps: null, values: { off: null, list: [null, { a: null }] } });
    await stack.sync(widget({ size: 2, steps: ["a"], values: { off: 1 } }));
    await stack.sync(nulls);
    expect((await stack.live(nulls)).spec).toEqual({ size: 1, values: nulls.spec.values });
    await stack.sync(widget({ values: { on: 1 } }));
    expect((await stack.live(nulls)).spec).toEqual({ size: 1, values: { on: 1 } });
    const other = await newStack({ mode });
    await other.sync(nulls);
    expect((await other.live(nulls)).spec).toEqual({ size: 1, values: nulls.spec.values });
  });

  test("a free-form null is kept in a namespace that the same run creates", async () => {
    const stack = await newStack({ mode, namespace: uniqueName("new") });
    await stack.sync([object("v1", "Namespace", {}, stack.namespace), widget({ values: { off: null } })]);
    expect((await stack.live(widget())).spec.values).toEqual({ off: null });
  });

  test("another manager's field stays, though its name differs at the file's API version", async () => {
    const stack = await newStack({ mode });
    const older = (maxReplicas) => ({
      ...autoscaler(),
      apiVersion: "autoscaling/v1",
      spec: { ...autoscaler().spec, maxReplicas },
    });
    await stack.sync(older(5));
    await patch(
      stack.placed(autoscaler()),
      { spec: { behavior: { scaleUp: { selectPolicy: "Min" } } } },
      { manager: "tuner" },
    );
    await stack.sync(older(6));
    expect((await stack.live(autoscaler())).spec.behavior.scaleUp.selectPolicy).toBe("Min");
  });

  test("a variable that a person has given twice is put right", async () => {
    const stack = await newStack({ mode, forceConflicts: true });
    const env = [{ name: "A", value: "1" }];
    await stack.sync(paused({ container: { env } }));
    const twice = [
      { op: "add", path: "/spec/template/spec/containers/0/env/-", value: { name: "A", value: "2" } },
    ];
    await patch(stack.placed(paused()), twice, { manager: "kubectl-edit" });
    await stack.sync(paused({ container: { env } }));
    expect(mainOf(await stack.live(paused())).env).toEqual(env);
  });

  test("an item that leaves part of its key to a default is not taken for another", async () => {
    const stack = await newStack({ mode });
    await stack.sync(widget({ routes: [{ host: "b" }], steps: ["a"] }));
    const routes = [
      { host: "a", path: "/theirs" },
      { host: "b", path: "/", weight: 5 },
    ];
    await patch(stack.placed(widget()), { spec: { routes } }, { manager: "some-operator" });
    await stack.sync(widget({ routes: [{ host: "b" }, { host: "a" }], size: null }));
    expect((await stack.live(widget())).spec.routes).toEqual([...routes, { host: "a", path: "/" }]);
  });

  test("a null in a list's key or a label is no value", async () => {
    const stack = await newStack({ mode });
    const file = {
      ...service({ ports: [{ port: 80, protocol: null, name: null }], selector: { a: null } }),
      metadata: { name: "web", labels: { a: null }, annotations: null },
    };
    await stack.sync(file);
    const { metadata, spec } = await stack.live(file);
    expect([metadata.labels.a, spec.selector, spec.ports[0].protocol]).toEqual([undefined, undefined, "TCP"]);
  });

  test("64-bit integers arrive, are shown and are kept exactly", async () => {
    const stack = await newStack();
    const { apiVersion } = widget();
    const target = ["-n", stack.namespace, `widgets.${apiVersion.split("/")[0]}/web`];
    const run = (size) => {
      const text = `{apiVersion: ${apiVersion}, kind: Widget, metadata: {name: web}, spec: {size: ${size}}}`;
      return trueup([
        mode,
        "-f",
        files({ "a.yaml": `# flow style\n${text}` }),
        "--stack",
        `${stack.namespace}/s`,
        "-y",
        "-o",
        "json",
      ]);
    };
    await run("9007199254740992");
    await kubectl([
      "patch",
      ...target,
      "--field-manager=some-operator",
      "--type=merge",
      "-p",
      '{"spec":{"values":{"n":-9223372036854775807}}}',
    ]);
    expect((await run("9007199254740993")).stdout).toMatch(
      /"before": 9007199254740992,\s+"after": 9007199254740993/,
    );
    const { stdout } = await kubectl(["get", ...target, "-o", "jsonpath={.spec}"]);
    expect(stdout).toBe('{"size":9007199254740993,"values":{"n":-9223372036854775807}}');
  });

  test("keys such as __proto__ and constructor are data", async () => {
    const stack = await newStack({ mode });
    const map = (value) =>
      Object.fromEntries(["__proto__", "constructor", "toString"].map((key) => [key, value]));
    const version = (data) => [
      configMap(data),
      secret({ stringData: data }),
      widget({ values: { ...data, deep: data } }),
    ];
    await stack.sync(version(map("1")));
    expect(fieldsIn(await stack.sync(version(map("2"))))).toHaveLength(12);
    expect(JSON.stringify((await stack.live(configMap())).data)).toBe(JSON.stringify(map("2")));
    expect(fieldsIn(await stack.sync(version({ other: "1" })))).toHaveLength(16);
    await patch(stack.placed(configMap()), { data: map("3") }, { manager: "some-operator" });
    expect(pathsIn(await stack.sync(version({ other: "2" })))).toHaveLength(4);
  });

  test("an export from kubectl is no change, in its own namespace, and can be created in another", async () => {
    const stack = await newStack({ mode });
    const all = [
      deployment({ replicas: 0 }),
      job({ suspend: true }),
      secret({ stringData: { a: "fake" } }),
      workload("DaemonSet"),
      widget({}),
    ];
    await stack.sync([...all, service({ type: "NodePort" })]);
    const kinds = `deploy,job,secret,ds,widgets.${widget().apiVersion.split("/")[0]}`;
    const exported = async (more, format) =>
      (
        await kubectl([
          "get",
          "-n",
          stack.namespace,
          kinds + more,
          "--field-selector=metadata.name=web",
          "--show-managed-fields",
          "-o",
          format,
        ])
      ).stdout;
    const { code, json } = await trueup([
      mode,
      "-f",
      files({ "all.yaml": await exported(",svc", "yaml") }),
      "--stack",
      `${stack.namespace}/s`,
      "-y",
      "-o",
      "json",
    ]);
    expect([code, json.changes, json.summary.unchanged]).toEqual([0, [], 6]);

    const other = await newStack({ mode });
    const copies = JSON.parse(await exported("", "json")).items.map(other.placed);
    expect((await other.sync(copies)).summary.create).toBe(5);
  });

  test("a status without a subresource is a field like any other", async () => {
    const stack = await newStack({ mode });
    const crd = definition({
      group: `${uniqueName("plain")}.example.com`,
      spec: FREE_FORM,
      versions: ["v1"],
    });
    delete crd.spec.versions[0].subresources;
    const thing = (status) => object(`${crd.spec.group}/v1`, "Widget", { status });
    await stack.sync(crd);
    await stack.sync([crd, thing({ a: 1 })]);
    await patch(stack.placed(thing()), { status: { b: 1 } }, { manager: "some-operator" });
    expect(pathsIn(await stack.sync([crd, thing({ a: 2 })]))).toEqual(["status.a"]);
  });
});

test("set makes a plain edit with one write, and replaces the object where an apply would leave a hand edit", async () => {
  const namespace = await freshNamespace();
  const methods = async (port, more = {}) => {
    const spec = { ports: [{ name: "http", port, ...more }] };
    const folder = files({
      "a.yaml": [{ apiVersion: "v1", kind: "Service", metadata: { name: "web" }, spec }],
    });
    const { writes } = await auditedTrueup(["set", "-f", folder, "--stack", `${namespace}/s`, "--yes"]);
    return writes.filter(({ resource }) => resource === "services").map(({ verb }) => verb);
  };
  await methods(80);
  expect(await methods(80, { appProtocol: "http" })).toEqual(["patch"]);
  await patch(
    { kind: "Service", namespace, name: "web" },
    { metadata: { labels: { by: "hand" } } },
    { manager: "kubectl-edit" },
  );
  expect(await methods(81)).toEqual(["update", "patch"]);
});
