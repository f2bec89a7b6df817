import { expect, test } from "vitest";
import { NO_SENSITIVE_VALUES, sensitiveValuesOf } from "../../../src/core/objects/sensitive-values.js";
import { shown } from "../../../src/kubectl/print/printer.js";

const managedFields = [{ manager: "m", fieldsV1: { "f:spec": { 'k:{"name":"canary"}': {} } } }];
const metadata = { name: "a", annotations: { "trueup/sensitive": "true" }, managedFields };
const printed = (apiVersion) =>
  shown(
    { apiVersion, kind: "Secret", metadata, spec: [{ name: "canary" }] },
    { managedFields: true, values: NO_SENSITIVE_VALUES },
  );

test("a sensitive custom kind named Secret loses its managedFields, whose list keys are values", () => {
  expect(JSON.stringify(printed("vault.example.com/v1"))).not.toContain("canary");
  expect(printed("v1").metadata.managedFields).toHaveLength(1);
});

test("two hidden values that change places still differ in a diff, and one that stays does not", () => {
  const values = sensitiveValuesOf([{ sensitiveValues: ["first", "second"] }], () => []);
  const version = (a, b) => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: "a" },
    data: { a, b, c: "first" },
  });
  const beside = { twin: version("first", "second"), side: "after" };
  const { data } = shown(version("second", "first"), { managedFields: false, values, beside });
  expect(data).toEqual({ a: "*** (after)", b: "*** (after)", c: "***" });
});
