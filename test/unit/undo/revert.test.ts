import { expect, test } from "vitest";
import { irreversibleDelete, irreversibleUpdate } from "../../../src/core/rules/irreversible.js";
import { reverted } from "../../../src/core/undo/revert.js";

const object = (kind, body) => ({
  apiVersion: kind === "StatefulSet" ? "apps/v1" : "v1",
  kind,
  metadata: { name: "a" },
  ...body,
});
const revert = (before, written, now, stays = []) => {
  const [was, wrote, is] = [before, written, now].map((spec) => object("Thing", { spec }));
  const { object: result, overwritten } = reverted(
    { before: was, written: wrote },
    is,
    { subresources: [] },
    stays,
  );
  return [result.spec, overwritten];
};

test("a revert takes back the write alone, also in a list that somebody has added to", () => {
  const [old, changed, sidecar] = [
    { name: "web", image: "1" },
    { name: "web", image: "2" },
    { name: "sidecar" },
  ];
  const before = { containers: [old, { name: "dropped" }], replicas: 1 };
  const written = { containers: [changed, { name: "added" }], replicas: 1, paused: true };
  const now = { ...written, containers: [...written.containers, sidecar], replicas: 5 };
  expect(revert(before, written, now)).toEqual([
    { containers: [...before.containers, sidecar], replicas: 5 },
    false,
  ]);
});

test("a field that was changed again, or that cannot go back, keeps its value", () => {
  expect(revert({ a: 1, b: [1] }, { a: 2, b: [2] }, { a: 2, b: [3] })).toEqual([{ a: 1, b: [3] }, true]);
  expect(revert({ a: 1, b: 1 }, { a: 2, b: 2 }, { a: 2, b: 2 }, [["spec", "b"]])).toEqual([
    { a: 1, b: 2 },
    false,
  ]);
});

const claim = (storage) =>
  object("PersistentVolumeClaim", { spec: { resources: { requests: { storage } } } });
const volume = (persistentVolumeReclaimPolicy) =>
  object("PersistentVolume", { spec: { persistentVolumeReclaimPolicy } });
const set = (replicas, whenScaled) =>
  object("StatefulSet", {
    spec: { replicas, persistentVolumeClaimRetentionPolicy: { whenScaled }, volumeClaimTemplates: [{}] },
  });
const secret = (immutable) => object("Secret", { immutable });

test.for([
  ["cannot shrink", [claim("1Gi"), claim("2Gi")], [claim("1Gi"), claim("1Gi")]],
  ["no longer be retained", [volume("Delete"), volume("Retain")], [volume("Retain"), volume("Delete")]],
  ["would delete claims", [set(1, "Delete"), set(3, "Delete")], [set(1, "Retain"), set(3, "Retain")]],
  ["becomes immutable", [secret(undefined), secret(true)], [secret(true), secret(true)]],
])("an update is irreversible where it %s, and not in the near miss", ([reason, hit, miss]) => {
  expect([irreversibleUpdate(...hit)?.reason, irreversibleUpdate(...miss)]).toEqual([
    expect.stringContaining(reason),
    undefined,
  ]);
});

test("a deleted claim is not created again, a Namespace is, and a Secret comes back whole", () => {
  const found = [claim("1Gi"), object("Namespace", {}), secret(true)].map(irreversibleDelete);
  expect(found).toEqual([
    { reason: expect.any(String) },
    { reason: expect.any(String), stays: [] },
    undefined,
  ]);
});
