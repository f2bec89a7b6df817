import { describe, expect, test } from "vitest";
import { narrowedSchemas, prunedFrom } from "../../../src/core/rules/crd-schemas.js";
import { claimsScaledAway, endedRetention } from "../../../src/core/rules/storage.js";

describe("the claims that an update of a StatefulSet deletes", () => {
  const set = ({ replicas, start = 0, whenScaled = "Delete", templates = ["data"], pods = replicas }) => ({
    apiVersion: "apps/v1",
    kind: "StatefulSet",
    metadata: { name: "db" },
    spec: {
      replicas,
      ordinals: { start },
      persistentVolumeClaimRetentionPolicy: { whenScaled },
      volumeClaimTemplates: templates.map((name) => ({ metadata: { name } })),
    },
    status: { replicas: pods },
  });
  const retain = { whenScaled: "Retain" };

  test.each([
    ["fewer replicas", { replicas: 3 }, { replicas: 1 }, ["data-db-1", "data-db-2"]],
    ["two templates", { replicas: 1, templates: ["a", "b"] }, { replicas: 0 }, ["a-db-0", "b-db-0"]],
    ["a later first ordinal", { replicas: 2 }, { replicas: 2, start: 1 }, ["data-db-0"]],
    ["an earlier first ordinal", { replicas: 2, start: 5 }, { replicas: 2, start: 4 }, ["data-db-6"]],
    ["a policy that comes with the scale-down", { replicas: 2, ...retain }, { replicas: 1 }, ["data-db-1"]],
    ["a policy that comes during one", { replicas: 1, pods: 2, ...retain }, { replicas: 1 }, ["data-db-1"]],
    ["a scale-down that is already under way", { replicas: 1, pods: 2 }, { replicas: 1 }, []],
    ["more replicas", { replicas: 1 }, { replicas: 3 }, []],
    ["a policy that goes with the scale-down", { replicas: 2 }, { replicas: 1, ...retain }, []],
    ["no templates", { replicas: 2, templates: [] }, { replicas: 1 }, []],
  ])("%s", (_, live, after, claims) => {
    expect(claimsScaledAway(set(live), set(after), 10)).toEqual({
      names: claims.map((name) => `PersistentVolumeClaim ${name}`),
      count: claims.length,
    });
  });

  test("are counted without being listed", () => {
    const { names, count } = claimsScaledAway(set({ replicas: 2e9 }), set({ replicas: 0 }), 10);
    expect([names.length, count]).toEqual([10, 2e9]);
  });
});

const VOLUME = ["v1", "PersistentVolume", "persistentVolumeReclaimPolicy"];
test.each([
  [...VOLUME, "Retain", "Delete", true],
  [...VOLUME, "Retain", "Recycle", true],
  [...VOLUME, "Retain", undefined, false],
  [...VOLUME, "Delete", "Retain", false],
  [...VOLUME, "Delete", "Delete", false],
  ["snapshot.storage.k8s.io/v1", "VolumeSnapshotContent", "deletionPolicy", "Retain", "Delete", true],
  ["example.com/v1", "Bucket", "deletionPolicy", "Retain", "Delete", false],
])("%s %s with %s from %s to %s ends retention: %s", (apiVersion, kind, field, before, after, ends) => {
  const object = (policy) => ({ apiVersion, kind, metadata: { name: "a" }, spec: { [field]: policy } });
  expect(Boolean(endedRetention(object(before), object(after)))).toBe(ends);
});

describe("the fields that an update of a CRD prunes", () => {
  const text = { type: "string" };
  const open = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  const fields = (properties, more = {}) => ({ type: "object", properties, ...more });
  const listOf = (items) => ({ type: "array", items });
  const mapOf = (additionalProperties) => ({ type: "object", additionalProperties });
  const version = (name, spec, storage = true) => ({
    name,
    served: true,
    storage,
    schema: { openAPIV3Schema: fields({ spec }) },
  });
  const crd = (versions, strategy = "None") => ({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: "widgets.example.com" },
    spec: { group: "example.com", names: { kind: "Widget" }, conversion: { strategy }, versions },
  });
  const lost = (before, after, spec) =>
    narrowedSchemas(before, after).flatMap((change) =>
      prunedFrom({ apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "a" }, spec }, change),
    );
  const [wide, narrow] = [fields({ a: text, b: text }), fields({ a: text })];

  test.each([
    ["a field", wide, narrow, { a: "1", b: "2" }, ["spec.b"]],
    ["a field that is not set", wide, narrow, { a: "1" }, []],
    ["a field of list items", listOf(wide), listOf(narrow), [{ b: "1" }, { b: "2" }], ["spec[*].b"]],
    ["a field of map values", mapOf(wide), mapOf(narrow), { "x.y": { b: "1" } }, ['spec["x.y"].b']],
    ["a map that gets fixed keys", mapOf(text), narrow, { a: "1", z: "2" }, ["spec.z"]],
    ["free-form content that gets a schema", open, narrow, { a: "1", z: false }, ["spec.z"]],
    [
      "a schema inside free-form content",
      open,
      fields({ x: narrow }, open),
      { x: { b: 0 }, y: 1 },
      ["spec.x.b"],
    ],
    ["a field at its default", fields({ b: { ...text, default: "1" } }), narrow, { b: "1" }, []],
    ["a field off its default", fields({ b: { ...text, default: "1" } }), narrow, { b: "2" }, ["spec.b"]],
  ])("%s", (_, before, after, spec, paths) => {
    expect(lost(crd([version("v1", before)]), crd([version("v1", after)]), spec)).toEqual(paths);
  });

  test.each([
    ["a new field", narrow, wide],
    ["a description and a limit", narrow, fields({ a: { ...text, description: "A.", maxLength: 9 } })],
    ["a schema that becomes free-form", fields({ a: listOf(wide) }), open],
    ["fixed keys that become a map", wide, mapOf(text)],
  ])("%s needs no look at the objects", (_, before, after) => {
    expect(narrowedSchemas(crd([version("v1", before)]), crd([version("v1", after)]))).toEqual([]);
  });

  test("a new storage version prunes, unless a webhook converts to it", () => {
    const before = crd([version("v1", wide)]);
    const moved = [version("v1", wide, false), version("v2", narrow)];
    expect(lost(before, crd(moved), { b: "1" })).toEqual(["spec.b"]);
    expect(lost(before, crd(moved, "Webhook"), { b: "1" })).toEqual([]);
    expect(lost(before, crd([version("v1", wide), version("v2", narrow, false)]), { b: "1" })).toEqual([]);
  });
});
