import { expect, test } from "vitest";
import { Graph } from "../../../src/core/graph/graph.js";
import { wavesOf } from "../../../src/core/graph/order.js";
import { DEPENDS_ON, WAVE } from "../../../src/core/objects/marks.js";

const object = (name, metadata = {}, kind = "ConfigMap") => ({
  apiVersion: "v1",
  kind,
  metadata: { name, namespace: "n", uid: name, ...metadata },
});
const after = (name, others, annotations = {}) =>
  object(name, {
    annotations: {
      [DEPENDS_ON]: others.map((each) => `/namespaces/n/ConfigMap/${each}`).join(),
      ...annotations,
    },
  });
const owned = (name, ...owners) => object(name, { ownerReferences: owners.map((uid) => ({ uid })) });
const names = (objects) => objects?.map(({ metadata }) => metadata.name);
const waves = (...objects) => wavesOf(objects.map((manifest) => ({ key: manifest.metadata.name, manifest })));

test("order puts an object after its targets, and leaves out a cycle and what is behind it", () => {
  const graph = new Graph([
    after("c", ["a", "b", "b"]),
    after("b", ["a", "outside"]),
    object("a"),
    after("left", ["right"]),
    after("right", ["left"]),
    after("behind", ["a", "left"]),
  ]);
  expect(names(graph.order("depends-on"))).toEqual(["a", "b", "c"]);
  expect(names(graph.usersOf(object("a"), "depends-on"))).toEqual(["c", "b", "behind"]);
});

test("depth counts within a wave, along a chain of any length", () => {
  const chain = Array.from({ length: 10_000 }, (_, index) => after(`c${index}`, [`c${index + 1}`]));
  const { byKey, problems } = waves(...chain, after("later", ["c0"], { [WAVE]: "1" }));
  expect([byKey.get("c0").depth, byKey.get("later").depth, problems]).toEqual([9999, 0, []]);
});

test("a cycle is named once, and so is a dependency on a later wave", () => {
  const { problems } = waves(
    after("early", ["late"]),
    after("late", [], { [WAVE]: "2" }),
    after("behind", ["a"]),
    after("a", ["b"]),
    after("b", ["a"]),
  );
  expect(problems.map(({ message }) => message)).toEqual([
    "ConfigMap n/early: it is in wave 0 but depends on ConfigMap n/late in wave 2, which is a cycle",
    `ConfigMap n/behind: ${DEPENDS_ON} forms a cycle: ConfigMap n/a → ConfigMap n/b → ConfigMap n/a`,
  ]);
});

test("deletedWith follows a Namespace, a CRD, and owners once all of them go", () => {
  const namespace = object("closed", { namespace: undefined }, "Namespace");
  const crd = {
    ...object("widgets", { namespace: undefined }, "CustomResourceDefinition"),
    apiVersion: "apiextensions.k8s.io/v1",
    spec: { group: "example.com", names: { kind: "Widget" } },
  };
  const widget = { ...object("widget", {}, "Widget"), apiVersion: "example.com/v1" };
  const deleted = [namespace, crd, object("top")];
  const graph = new Graph([...deleted, widget, owned("middle", "top"), object("stays")]);
  const causes = graph.deletedWith(new Set(deleted), ({ uid }) => uid === "gone");
  expect(names(causes(object("inside", { namespace: "closed" })))).toEqual(["closed"]);
  expect(names(causes(owned("x", "widget", "middle", "gone")))).toEqual(["widgets", "top"]);
  expect(causes(owned("garbage", "gone"))).toEqual([]);
  for (const stays of [object("x"), owned("x", "top", "stays"), owned("x", "top", "unread")])
    expect(causes(stays)).toBeUndefined();
});
