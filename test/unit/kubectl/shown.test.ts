import { expect, test } from "vitest";
import { NO_SENSITIVE_VALUES } from "../../../src/core/objects/sensitive-values.js";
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
