import { expect, test } from "vitest";
import { secretsOf } from "../../../src/core/objects/secrecy.js";
import { keepMarker } from "../../../src/core/rules/markers.js";

const marked = (holder, key, value) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "a", [holder]: { [key]: value } },
  data: { password: "x" },
});

test.each([
  ...["true", "True", "yes", "1", "on", "ture", "", "no", "falsey"].map((value) => [value, true]),
  ...["false", "False", " FALSE\n", null, undefined].map((value) => [value, false]),
])("trueup/keep and trueup/sensitive with the value %j count: %s", (value, counts) => {
  expect([
    keepMarker(marked("annotations", "trueup/keep", value)) !== undefined,
    keepMarker(marked("labels", "trueup/keep", value)) !== undefined,
    secretsOf([marked("annotations", "trueup/sensitive", value)]).length > 0,
    secretsOf([marked("labels", "trueup/sensitive", value)]).length > 0,
  ]).toEqual([counts, counts, counts, counts]);
});

test("another tool's marker counts only with that tool's value", () => {
  expect(keepMarker(marked("annotations", "helm.sh/resource-policy", "yes"))).toBeUndefined();
});
