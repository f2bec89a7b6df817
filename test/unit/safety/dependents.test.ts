import { expect, test } from "vitest";
import { dependentsAmong, foreignObjectsAmong } from "../../../src/core/graph/dependents.js";

const object = (kind, name, metadata = {}, apiVersion = "v1") => ({
  apiVersion,
  kind,
  metadata: { name, namespace: "n", uid: name, ...metadata },
});
const owned = (name, owners, metadata = {}) =>
  object("Secret", name, { ownerReferences: owners.map((uid) => ({ uid })), ...metadata });

test.each([
  ["its only owner goes", ["doomed"], true],
  ["its owner's owner goes", ["middle"], true],
  ["its other owner is gone already", ["doomed", "gone"], true],
  ["its other owner cannot be read", ["doomed", "unread"], true],
  ["its other owner stays", ["doomed", "living"], false],
  ["its owners own each other", ["left"], false],
])("a kept object is collected when %s: %j %s", (_, references, collected) => {
  const deleted = object("Widget", "doomed");
  const others = [
    owned("middle", ["doomed"]),
    owned("living", []),
    owned("left", ["right"]),
    owned("right", ["left"]),
  ];
  const owners = new Map([
    ...[deleted, ...others].map((each) => [each.metadata.uid, each]),
    ["gone", "gone"],
  ]);
  const kept = owned("kept", references, { labels: { "trueup/keep": "true" } });
  expect(dependentsAmong([kept], [deleted], owners)(deleted)).toEqual(collected ? [kept] : []);
});

test("what OpenShift puts in a namespace is not foreign there, and is foreign on any other cluster", () => {
  const binding = (name, group = "rbac.authorization.k8s.io") =>
    object("RoleBinding", name, {}, `${group}/v1`);
  const generated = [
    object("ServiceAccount", "builder"),
    object("ServiceAccount", "deployer"),
    ...["builder-dockercfg-x7k2p", "default-token-b9q4z", "app-dockercfg-m2n4c"].map((name) =>
      object("Secret", name),
    ),
    binding("system:image-builders"),
    binding("system:deployers", "authorization.openshift.io"),
  ];
  const theirs = [
    object("Secret", "builder-dockercfg-quay"),
    object("Secret", "github-token-prod1"),
    object("ConfigMap", "builder"),
    binding("deployers"),
  ];
  const foreignObjects = (openShift) =>
    foreignObjectsAmong([...generated, ...theirs], [object("ServiceAccount", "app")], new Map(), openShift);
  expect(foreignObjects(true)).toEqual(theirs);
  expect(foreignObjects(false)).toEqual([...generated, ...theirs]);
});
