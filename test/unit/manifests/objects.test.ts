import { expect, test } from "vitest";
import { manifestsFrom } from "../../../src/manifests/plain-objects.js";
import { configMap, places, problem, problems, readText } from "./support.js";

test("each item of a list keeps its own line, also in a list within a list", async () => {
  const reading = readText(`apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleList
  items:
  - metadata:
      name: b
  - metadata: {name: c}
- {apiVersion: v1, kind: List, items: null}
`);
  expect(await places(reading)).toEqual(["a stdin:4", "b stdin:8", "c stdin:10"]);
  expect((await reading).manifests[1].object).toMatchObject({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "Role",
  });
});

test.each(["", "items: []", "items: [10.0.0.1]", "items: [{cidr: a}]"])(
  "a custom kind that ends in List is an object with %j",
  async (rest) => {
    const text = `apiVersion: example.com/v1\nkind: AllowList\nmetadata: {name: a}\n${rest}`;
    expect(await places(readText(text))).toEqual(["a stdin:1"]);
  },
);

test("local-config documents are left out, unless the mark is false", async () => {
  const marked = (name, mark) =>
    configMap(name, `  annotations: {config.kubernetes.io/local-config: "${mark}"}\n`);
  expect(await places(readText(`${marked("a", true)}---\n${marked("b", false)}`))).toEqual(["b stdin:7"]);
});

test.each([
  ["apiVersion: v1\nkind: List\nitem: []", "stdin:1: a List needs a list under items"],
  ["apiVersion: v1\nkind: List\nitems:\n- 3", "stdin:4: expected a Kubernetes object, but found a number"],
  ["- a", "stdin:1: expected a Kubernetes object, but found a list"],
  ["a: 1", "stdin:1: this is not a Kubernetes object"],
  ["kind: A\nmetadata: {name: a}", "stdin:1: apiVersion is missing"],
  ["apiVersion: v1\nkind: A", "stdin:1: metadata.name is missing"],
  ["apiVersion: v1\nkind: A\nmetadata: a", "stdin:3: metadata must be a map"],
  [
    "apiVersion: v1\nkind: A\nmetadata:\n  generateName: a-",
    "stdin:4: generateName makes a new object on every run",
  ],
  [configMap("123"), "stdin:4: metadata.name must be a string, not a number; put it in quotes"],
  [configMap(".."), "stdin:4: metadata.name cannot be . or .."],
  [configMap("a", "  namespace: no"), "stdin:5: metadata.namespace must be a string, not a boolean"],
  [configMap("a", "  labels: [a]"), "stdin:5: metadata.labels must be a map"],
  [configMap("a", "data:\n  k: {{ .Values.k }}"), "stdin:6: this is an unrendered template"],
  [`{{- if .Values.on }}\n${configMap("a")}{{- end }}`, "stdin:1: this is an unrendered template"],
  [configMap("{{ .Release.Name }}-a"), "stdin:4: this is an unrendered template"],
  [`\`\`\`yaml\n${configMap("a")}\`\`\``, "stdin:1: this is a Markdown code fence"],
  ['// note\n{\n  "kind": "A"\n}', "stdin:1: neither JSON nor YAML has //"],
  [configMap("a", "<<<<<<< HEAD\ndata: {}\n"), "stdin:5: this is a marker of an unresolved merge conflict"],
  [configMap("a").replace("kind: ", "kind:\u00a0"), "stdin:2: a no-break space"],
  [configMap("a").replace("  ", "\u00a0\u00a0"), "stdin:4: a no-break space"],
])("%j is refused", async (text, message) => {
  expect(await problem(readText(text))).toContain(message);
});

test("a template inside a value is not blamed for an error elsewhere", async () => {
  const text = configMap("a", "data:\n  rule: |\n    {{ $labels.job }}\n  rule: b\n");
  expect(await problem(readText(text))).toContain('duplicate key "rule"');
});

test("every label and annotation that needs quotes is named, and null passes", async () => {
  const text = configMap("a", "  labels:\n    v: 1.0\n    gone: null\n  annotations:\n    scrape: true\n");
  expect(await problems(readText(text))).toEqual([
    "stdin:6: metadata.labels.v must be a string, not a number; put it in quotes",
    "stdin:9: metadata.annotations.scrape must be a string, not a boolean; put it in quotes",
  ]);
});

const plain = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" } };

test("a program's objects are copied, with lists unwrapped", () => {
  const spec = { unset: undefined, small: 1n, at: new Date(0) };
  const manifests = manifestsFrom([
    { ...plain, spec },
    { apiVersion: "v1", kind: "List", items: [plain] },
  ]);
  expect(manifests).toStrictEqual([
    {
      object: { ...plain, spec: { small: 1, at: "1970-01-01T00:00:00.000Z" } },
      source: { file: "objects", line: 1 },
    },
    { object: plain, source: { file: "objects", line: 2 } },
  ]);
  expect(manifests[1].object.metadata).not.toBe(plain.metadata);
});

test("all that is wrong with a program's objects is reported together", () => {
  const loop = { ...plain };
  loop.self = loop;
  expect(() =>
    manifestsFrom([
      { ...plain, metadata: {} },
      { ...plain, a: [Number.NaN] },
      { ...plain, m: new Map() },
      loop,
      null,
    ]),
  ).toThrow(
    /1: metadata.name is missing\n.*2: a.0 is not a JSON value\n.*3: m is not a JSON value\n.*4: nesting.*\n.*5: expected a Kubernetes object/,
  );
});
