import { expect, test } from "vitest";
import { sensitiveValuesOf } from "../../../src/core/objects/sensitive-values.js";
import { onlyCopiesFrom } from "../../../src/core/record/origins.js";

const holding = (kind, data) => ({ apiVersion: "v1", kind, metadata: { name: "a" }, data });
const [OWN, OTHER, ENCODED] = ["own-password", "other-password", btoa("reads-as-base64")];
const [own, ...others] = [OWN, OTHER, ENCODED].map((value) => holding("Secret", { value: btoa(value) }));

test.each([
  [{ url: `db://${OWN}@db`, basic: btoa(`me:${OWN}`) }, true],
  [{ url: `db://${OWN}@db`, other: OTHER }, false],
  [{ both: btoa(`${OWN}:${OTHER}`) }, false],
  [{ [OTHER]: OWN }, false],
  [{ other: ENCODED }, false],
])("history may keep %j: %s", (data, kept) => {
  const all = sensitiveValuesOf([], () => [own, ...others]);
  expect(onlyCopiesFrom([own], holding("ConfigMap", data), all)).toBe(kept);
});
