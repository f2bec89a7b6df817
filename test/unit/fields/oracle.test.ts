// The cluster tests rest on this oracle, so it has to be able to fail.
import { expect, test } from "vitest";
import { expectOutcome } from "../../cluster/fields/oracle.js";

const having = (spec) => ({ metadata: { name: "a" }, spec });
const [A, B] = [{ name: "a" }, { name: "b" }];
const size = { path: "spec.size", segments: ["spec", "size"], before: 1, after: 2 };
const order = { path: "spec.env", segments: ["spec", "env"], before: [A, B], after: [B, A], reordered: true };
const before = having({ size: 1, env: [A, B] });

test("the oracle accepts a plan that names exactly what changed", () => {
  expectOutcome([size, order], before, having({ size: 2, env: [B, A] }));
});

const UNNAMED = "what the plan does not name";

test.each([
  ["a change that was not planned", [], { size: 2, env: [A, B] }, UNNAMED],
  ["a removal that was not planned", [size], { size: 2, env: [A] }, UNNAMED],
  ["a reordering that was not planned", [size], { size: 2, env: [B, A] }, UNNAMED],
  [
    "a planned change that did not happen",
    [size],
    { size: 1, env: [A, B] },
    "spec.size is planned, yet the same",
  ],
  ["another value than was planned", [size], { size: 3, env: [A, B] }, "spec.size after"],
  [
    "another old value than was shown",
    [{ ...size, before: 0 }],
    { size: 2, env: [A, B] },
    "spec.size before",
  ],
  ["a change hidden in a reordered list", [order], { size: 1, env: [B, { ...A, value: "1" }] }, UNNAMED],
])("the oracle refuses %s", (_name, fields, spec, complaint) => {
  expect(() => expectOutcome(fields, before, having(spec))).toThrow(`${complaint}: expected`);
});
