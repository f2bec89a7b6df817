import { expect, test } from "vitest";
import { printerFor } from "../../../src/kubectl/print/printer.js";
import { kubectl } from "../../support/programs.js";

const object = {
  apiVersion: "example.com/v1",
  kind: "Widget",
  metadata: { name: "w", labels: { "a.b/c": "<d>" } },
  spec: {
    on: true,
    empty: {},
    parts: [
      { name: "a", size: 1, tags: ["x", "y"] },
      { name: "b", size: 2.5 },
      { name: "c}", size: 3, tags: [] },
    ],
    counts: [1, 2, 3, 4].map((n) => ({ n })),
  },
};

const printed = (template) =>
  kubectl(["patch", "--local", "--type=merge", "-p", "{}", "-f", "-", "-o", `jsonpath=${template}`], {
    stdin: JSON.stringify(object),
    check: false,
  });
const ours = (template) => printerFor("jsonpath", template, false)([object], []);

test("templates print what kubectl prints", async () => {
  const templates = [
    "text {.kind} {$.metadata.name}{.missing.deeper}",
    "{.metadata.labels} {.metadata.labels.a\\.b/c} {.metadata.labels['a\\.b/c']} {.metadata.labels.*}",
    "{.spec.on} {.spec.empty} {.spec.parts[1].size} { .spec.parts[0].tags }",
    "{.spec.counts[*].n} {.spec.counts[-1].n} {.spec.counts[1:3].n} {.spec.counts[::2].n} {.spec.counts[-2:].n}",
    "{.spec.parts[0,2].name} {.spec.parts[*]['name', 'size']} {..size}",
    `{.spec.parts[?(@.name=="c}")].size} {.spec.parts[?(@.name != 'a')].name} {.spec.parts[?(@.tags)].name}`,
    "{.spec.counts[?(@.n>=3)].n} {.spec.counts[?(@.n<2)].n}",
    `{range .spec.parts[*]}{.name}:{range .tags[*]}[{@}]{end}{"\\t\\u00e9\\n"}{end}.`,
  ].join("\n");
  expect(ours(templates)).toBe((await printed(templates)).stdout);
});

test.each(["{.kind", "{end}", "{.spec.parts[9]}", "{.kind[0]}", "{.spec.parts[a]}", "{nonsense}"])(
  "%s fails, as in kubectl",
  async (template) => {
    expect((await printed(template)).code).toBe(1);
    expect(() => ours(template)).toThrow("jsonpath: ");
  },
);
