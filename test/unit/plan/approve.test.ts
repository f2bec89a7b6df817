import { expect, test } from "vitest";
import { compareToApproved, planDifferences } from "../../../src/core/plan/approve.js";

const field = (name, more = {}) => ({
  path: `data.${name}`,
  segments: ["data", name],
  before: "1",
  after: "2",
  ...more,
});
const SHOWN = {
  apiVersion: "v1",
  kind: "ConfigMap",
  namespace: "shop",
  name: "a",
  action: "update",
  uid: "u",
  fields: [field("x")],
  blockedBy: [],
};
const BLOCK = { guard: "data-loss", reason: "its data would be lost", allow: "--allow data-loss" };

test.each([
  ["nothing", {}, "same", "same"],
  ["who last wrote the field", { fields: [field("x", { manager: "vim", time: "now" })] }, "same", "same"],
  [
    "a value that the server assigns",
    { fields: [field("x"), field("ip", { assigned: true })] },
    "same",
    "same",
  ],
  ["a value", { fields: [field("x", { after: "3" })] }, "different", "refined"],
  ["a field without a manager", { fields: [field("x"), field("default")] }, "different", "refined"],
  [
    "a field of another manager",
    { fields: [field("x"), field("z", { manager: "vim" })] },
    "different",
    "different",
  ],
  ["the action", { action: "recreate" }, "different", "different"],
  ["the object's UID", { uid: "other" }, "different", "different"],
  ["a block", { blockedBy: [BLOCK] }, "different", "different"],
])(
  "a difference in %s, for a verified and for an unverified change",
  (_, difference, verified, unverified) => {
    const now = { ...SHOWN, ...difference };
    const results = [SHOWN, { ...SHOWN, unverified: "needs its CRD first" }].map(
      (shown) => compareToApproved(shown, now).result,
    );
    expect(results).toEqual([verified, unverified]);
  },
);

test("a plan that is made again must be the same, and refined is not enough", () => {
  const named = (name, more = {}) => ({ ...SHOWN, name, ...more });
  const shown = [named("same"), named("gone"), named("refined", { unverified: "needs its CRD first" })];
  const now = [named("same"), named("refined", { fields: [] }), named("new")];
  expect(planDifferences({ changes: shown }, { changes: now }).map(({ message }) => message)).toEqual([
    expect.stringMatching(/shop\/gone .*no longer needed/),
    expect.stringMatching(/shop\/refined .*can now judge it/),
    expect.stringMatching(/shop\/new .*would now need an update/),
  ]);
});
