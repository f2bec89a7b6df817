import { expect, test } from "vitest";
import { type Finding, withSavedValues } from "../../../src/core/generated/report.js";
import { refOf } from "../../../src/core/objects/object.js";

const token = (name, value, file = "token.yaml") => ({
  object: { apiVersion: "v1", kind: "Secret", metadata: { name, namespace: "shop" }, data: { value } },
  source: { file, line: 1 },
});

test("a Secret with a generated name gets the name that the saved plan showed, and keeps its new value", () => {
  const fresh = token("token-new", "bmV3");
  const verdicts: Finding["verdicts"] = [
    { place: ["metadata", "name"], decision: "anew", follows: false, secret: false },
    { place: ["data", "value"], decision: "anew", follows: false, secret: true },
  ];
  const finding = { ...fresh, ref: refOf(fresh.object), picked: true, verdicts };
  const saved = [token("other", "", "other.yaml"), token("token-old", "")];
  expect(withSavedValues([fresh], [finding], saved)).toEqual([token("token-old", "bmV3")]);
});
