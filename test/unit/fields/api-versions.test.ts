import { expect, test } from "vitest";
import { withConvertibleEntries } from "../../../src/core/fields/api-versions.js";
import { MERGE } from "../../../src/core/fields/policy.js";
import { propose } from "../../../src/core/fields/propose.js";

const entry = (manager, version, ...keys) => ({
  manager,
  operation: manager === "trueup" ? "Apply" : "Update",
  apiVersion: `a.example.com/${version}`,
  fieldsV1: { "f:spec": Object.fromEntries(keys.map((key) => [`f:${key}`, {}])) },
});
const thing = (spec, managedFields) => ({
  apiVersion: "a.example.com/v2",
  kind: "Thing",
  metadata: { name: "a", managedFields },
  spec,
});

function proposal(entries, spec = { a: 1 }) {
  const [live, manifest] = [thing({ a: 1, b: 2, c: 3 }, entries), thing(spec)];
  return propose({ manifest, live, resource: { subresources: [] }, ignored: [] }, live, manifest, MERGE);
}
const moved = (before, after) =>
  withConvertibleEntries(proposal(before), thing({}, after))?.metadata.managedFields;
const OURS = entry("trueup", "v2", "a");

test("an entry that the server still tracks stays at its version", () => {
  const entries = [OURS, entry("tool", "v1", "b")];
  expect(moved(entries, entries)).toBeUndefined();
});

test("a lost entry joins its manager's entry at the object's version", () => {
  expect(moved([OURS, entry("tool", "v1", "b"), entry("tool", "v2", "c")], [])).toEqual([
    OURS,
    entry("tool", "v2", "b", "c"),
  ]);
});

test("an entry with renamed fields moves last, and gets the fields that may be its own", () => {
  const renamed = entry("tool", "v1", "oldC");
  const others = [OURS, entry("other", "v2", "b")];
  expect(moved([OURS, entry("other", "v0", "b"), renamed], [])).toEqual([...others, renamed]);
  expect(moved([...others, renamed], others)).toBeUndefined();
  expect(moved([...others, renamed], [])).toEqual([...others, entry("tool", "v2", "oldC", "c")]);
});

test("a field that we applied at another version is not left to an apply to remove", () => {
  const appliable = (version, spec) => proposal([entry("trueup", version, "a", "b")], spec).appliable;
  expect([appliable("v1"), appliable("v2"), appliable("v1", { a: 1, b: 5 })]).toEqual([false, true, true]);
});
