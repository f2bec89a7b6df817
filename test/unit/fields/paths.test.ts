import fc from "fast-check";
import { expect, test } from "vitest";
import { differences } from "../../../src/core/objects/diff.js";
import { pathText } from "../../../src/core/objects/path.js";
import { matchesPath, parsePattern } from "../../../src/core/objects/pattern.js";
import { isSameQuantity } from "../../../src/core/rules/spelling.js";

const pathsBetween = (...values) =>
  differences(...values.map((value) => ({ value, shares: [] }))).map(({ path }) => pathText(path));

test("list items are addressed by key", () => {
  const pod = (env) => ({ containers: [{ name: "side" }, { name: "web", env }] });
  expect(pathsBetween(pod([{ name: "A" }]), pod([{ name: "DEBUG" }, { name: "A" }]))).toEqual([
    "containers[web].env[DEBUG]",
  ]);
});

test("any path that a plan prints can be pasted as a pattern", () => {
  const keys = fc.array(fc.string({ unit: fc.constantFrom(...'a.-/[]"\\ \né*'), maxLength: 5 }), {
    minLength: 1,
    maxLength: 3,
  });
  fc.assert(
    fc.property(keys, (path) => matchesPath(parsePattern(pathText(path)), path)),
    { seed: 1, numRuns: 500 },
  );
});

test.each(["", "a..b", "a.", "a[", "a[]", "a[b]c", '["a]'])("%j is no field path", (text) => {
  expect(() => parsePattern(text)).toThrow(/is not a field path/);
});

test.each([
  ["1000m", 1, true],
  ["100m", 0.1, true],
  ["0.5Gi", "512Mi", true],
  ["1e3", "1k", true],
  ["1G", "1Gi", false],
  ["1m", "1M", false],
  ["many", "much", false],
  ["", 0, false],
])("the quantities %j and %j are the same: %s", (a, b, same) => {
  expect(isSameQuantity(["resources", "limits", "cpu"], a, b)).toBe(same);
  expect(isSameQuantity(["data", "capacity"], a, b)).toBe(false);
});
