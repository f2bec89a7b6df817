// The table in docs/set-or-merge.md. Each row is a test of the same name, and its cells are what the test observes.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { files } from "../../support/cli.js";
import { create, kubectl, patch } from "../../support/cluster.js";
import { autoscaler, configMap, deployment, mainOf, secret, service } from "./shapes.js";
import { guardsIn, newStack } from "./stack.js";

const edit =
  (change, manager = "kubectl-edit") =>
  (live) =>
    patch(live, change, { manager, type: Array.isArray(change) ? "json" : "strategic-merge" });
const scale = (live) => patch(live, { spec: { replicas: 4 } }, { manager: "kubectl", subresource: "scale" });
const inMain = (fields) => ({ spec: { template: { spec: { containers: [{ name: "main", ...fields }] } } } });
const presence = (read) => (live) => (read(live) === undefined ? "removed" : "kept");
const count = ({ spec }) => `${spec.replicas}`;
const paused = (parts) => deployment({ paused: true, ...parts });
const [A, B] = [
  { name: "A", value: "1" },
  { name: "B", value: "1" },
];

/** The first file, what happens in the cluster, the next file if it differs, and how the result is read. */
const SITUATIONS = {
  "A field leaves the file": {
    first: configMap({ a: "1", b: "2" }),
    next: configMap({ a: "1" }),
    read: presence(({ data }) => data.b),
  },
  "A key leaves `stringData`": {
    first: secret({ stringData: { a: "1", b: "2" } }),
    next: secret({ stringData: { a: "1" } }),
    read: presence(({ data }) => data.b),
  },
  "A person adds a label": {
    first: configMap({}),
    meanwhile: edit({ metadata: { labels: { a: "b" } } }),
    read: presence(({ metadata }) => metadata.labels?.a),
  },
  "A person adds a variable": {
    first: paused(),
    meanwhile: edit(inMain({ env: [A] })),
    read: presence((live) => mainOf(live).env),
  },
  "A person adds a label that the file then sets to `null`": {
    first: configMap({}),
    meanwhile: edit({ metadata: { labels: { a: "b" } } }),
    next: configMap({}, { labels: { a: null } }),
    read: presence(({ metadata }) => metadata.labels?.a),
  },
  "A person changes a value that the file states": {
    first: configMap({ a: "file's" }),
    meanwhile: edit({ data: { a: "person's" } }),
    read: ({ data }) => `the ${data.a}`,
  },
  "A person reorders variables": {
    first: paused({ container: { env: [A, B] } }),
    meanwhile: edit([{ op: "replace", path: "/spec/template/spec/containers/0/env", value: [B, A] }]),
    read: (live) => (mainOf(live).env[0].name === "A" ? "the file's order" : "the person's order"),
  },
  "A person changes a port's number": {
    first: service({ ports: [{ name: "http", port: 80 }] }),
    meanwhile: edit([{ op: "replace", path: "/spec/ports/0/port", value: 81 }]),
    read: ({ spec }) => (spec.ports.map(({ port }) => port).join() === "80" ? "the file's" : "the person's"),
  },
  "An unknown tool adds an annotation": {
    first: configMap({}),
    meanwhile: edit({ metadata: { annotations: { a: "b" } } }, "some-operator"),
    read: presence(({ metadata }) => metadata.annotations.a),
  },
  "`kubectl rollout restart` annotates the pods": {
    first: deployment({ replicas: 0 }),
    meanwhile: ({ metadata }) => kubectl(["rollout", "restart", "-n", metadata.namespace, "deploy/web"]),
    read: presence(({ spec }) => spec.template.metadata.annotations),
  },
  "Scaled to 4; the file has no `replicas`": { first: paused(), meanwhile: scale, read: count },
  "Scaled to 4; the file says 2": { first: paused({ replicas: 2 }), meanwhile: scale, read: count },
  "Scaled to 4 under an HPA; the file says 2": {
    first: paused({ replicas: 2 }),
    meanwhile: async (live) => {
      await create({ ...autoscaler(), metadata: { name: "web", namespace: live.metadata.namespace } });
      await scale(live);
    },
    read: count,
  },
  "`replicas: 3` leaves the file": { first: paused({ replicas: 3 }), next: paused(), read: count },
  "`serviceAccountName` leaves the file": {
    first: paused({ pod: { serviceAccountName: "web" } }),
    next: paused(),
    read: presence(({ spec }) => spec.template.spec.serviceAccountName),
  },
  "The default strategy becomes `Recreate`": {
    first: paused(),
    next: paused({ strategy: { type: "Recreate" } }),
    read: ({ spec }) => spec.strategy.type,
  },
  "`:latest` becomes `:2`; the default pull policy": {
    first: paused({ container: { image: "web:latest" } }),
    next: paused({ container: { image: "web:2" } }),
    read: (live) => mainOf(live).imagePullPolicy,
  },
  "An immutable field changes": {
    first: { ...configMap({ a: "1" }), immutable: true },
    next: { ...configMap({ a: "2" }), immutable: true },
    read: ({ data }) => data.a,
  },
};

const page = readFileSync(new URL("../../../docs/set-or-merge.md", import.meta.url), "utf8");
const rows = page
  .slice(page.indexOf("| Situation"))
  .split("\n\n")[0]
  .split("\n")
  .slice(2)
  .map((line) =>
    line
      .split("|")
      .slice(1, -1)
      .map((cell) => cell.trim()),
  );

async function throughTrueup(stack, mode, object) {
  const [guard] = guardsIn(await stack.plan(object, { mode }));
  if (guard) return `stops: \`${guard}\``;
  await stack.sync(object, { mode });
}

async function throughKubectl(stack, _mode, object) {
  const { code } = await kubectl(["apply", "-n", stack.namespace, "-f", files({ "a.yaml": object })], {
    check: false,
  });
  return code === 0 ? undefined : "error";
}

test("the page has a row for each situation", () => {
  expect(rows.map(([name]) => name)).toEqual(Object.keys(SITUATIONS));
});

test.each(rows)("%s", async (name, ...cells) => {
  const { first, meanwhile, next = first, read } = SITUATIONS[name];
  const columns = [
    ["set", throughTrueup],
    ["merge", throughTrueup],
    [undefined, throughKubectl],
  ];
  const observed = columns.map(async ([mode, through]) => {
    const stack = await newStack();
    expect(await through(stack, mode, first)).toBeUndefined();
    await meanwhile?.(await stack.live(first));
    return (await through(stack, mode, next)) ?? read(await stack.live(first));
  });
  expect(await Promise.all(observed)).toEqual(cells);
});
