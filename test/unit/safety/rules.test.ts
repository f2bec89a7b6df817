import { expect, test } from "vitest";
import { dataLoss } from "../../../src/core/guards/data-loss.js";
import { parsePattern, valuesAt } from "../../../src/core/objects/pattern.js";

test.each([
  ["[bob/shop].secret", { name: "bob", namespace: "shop", secret: "x" }],
  ["[db].secret", { id: "db", port: 5432, secret: "x" }],
  ["[7].secret", { name: "bob", id: 7, secret: "x" }],
  ["[/etc/*].secret", { name: "config", mountPath: "/etc/app", secret: "x" }],
  ["[a.b/zone/DoNotSchedule].secret", { key: "a.b/zone", when: "DoNotSchedule", secret: "x" }],
  ["[80/TCP].secret", { name: "http", port: 80, secret: "x" }],
])("a rule finds the item that a plan prints as %s, and no other", (path, item) => {
  const list = [{ name: "other", value: "7", secret: "y" }, item];
  expect(valuesAt({ list }, [parsePattern(`list${path}`)])).toEqual(["x"]);
});

test.each([
  ["snapshot.storage.k8s.io/v1", "VolumeSnapshot", true],
  ["snapshot.storage.k8s.io/v1", "VolumeSnapshotContent", true],
  ["groupsnapshot.storage.k8s.io/v1beta1", "VolumeGroupSnapshot", true],
  ["snapshot.storage.k8s.io/v1", "VolumeSnapshotClass", false],
  ["example.com/v1", "VolumeSnapshot", false],
])("deleting a %s %s is data loss: %s", (apiVersion, kind, blocked) => {
  const step = { action: "delete", live: { apiVersion, kind, metadata: { name: "a" } } };
  expect(Boolean(dataLoss.check(step, { impact: new Map(), request: {} }))).toBe(blocked);
});

test.each([
  ["[80/TCP]", { name: "alt", port: 8080, targetPort: 80 }],
  ["[80/TCP]", { port: 8080, targetPort: 80 }],
  ["[80]", { name: "alt", containerPort: 8080, hostPort: 80 }],
  ["[config]", { name: "other", mountPath: "/etc", subPath: "config" }],
])("a rule for %s does not find an item that only holds that value", (path, item) => {
  expect(valuesAt({ list: [item] }, [parsePattern(`list${path}`)])).toEqual([]);
});
