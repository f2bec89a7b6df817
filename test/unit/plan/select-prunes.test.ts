import { expect, test } from "vitest";
import { PART_OF, parseStack } from "../../../src/core/objects/marks.js";
import { refOf } from "../../../src/core/objects/object.js";
import { prunedNow, selectPrunes } from "../../../src/core/plan/select-prunes.js";
import { desired, idOf, key, live, object, planning, pruned, UNMARK } from "./support.js";

/** `leaving` are the live objects that the record lists and the input lacks. */
function select(leaving, { stated = [], entries = leaving.map(refOf), ...rest } = {}) {
  const snapshot = {
    live: new Map([...stated, ...leaving].map((each) => [key(each), each])),
    candidates: leaving.map((each) => ({ key: key(each), resource: desired(each).resource, live: each })),
    foreignCrds: new Set(),
  };
  return selectPrunes(snapshot, planning({ manifests: stated, entries, ...rest }));
}
const lines = ({ prunes }) => prunes.map(({ action, ref, reason }) => `${action} ${idOf(ref)}: ${reason}`);
const KEEP = { annotations: { "trueup/keep": "true" } };
const ownedBy = (name) => ({ ownerReferences: [{ uid: `uid-${name}` }] });

test.each([
  ["a member", live(object("ConfigMap/a")), "delete ConfigMap/a: no longer in the files"],
  [
    "an object without marks",
    live(object("ConfigMap/a"), null),
    "untrack ConfigMap/a: does not carry the stack's marks",
  ],
  [
    "another stack's member",
    live(object("ConfigMap/a"), parseStack("shop/api", "")),
    "untrack ConfigMap/a: now belongs to stack shop/api",
  ],
  ["a kept member", live(object("ConfigMap/a", KEEP)), "untrack ConfigMap/a: marked with trueup/keep"],
  [
    "a system namespace",
    live(object("Namespace/kube-system")),
    "untrack Namespace/kube-system: a system namespace",
  ],
  [
    "the record's namespace",
    live(object("Namespace/shop")),
    "untrack Namespace/shop: holds the stack's record",
  ],
])("what becomes of %s that the files lack", (_, leaving, line) => {
  expect(lines(select([leaving]))).toEqual([expect.stringContaining(line)]);
});

test("only the stack's own marks are removed from an untracked object", () => {
  const { prunes } = select([
    live(object("ConfigMap/ours", KEEP)),
    live(object("ConfigMap/theirs"), parseStack("shop/api", "")),
  ]);
  expect(prunes.map(({ patch }) => patch)).toEqual([UNMARK, undefined]);
});

test("the record's namespace is deleted only with the record", () => {
  const selection = select([live(object("Namespace/shop"))], { request: { after: "delete-record" } });
  expect(selection.prunes.map(({ action }) => action)).toEqual(["delete"]);
});

test("whatever would take a staying object along is spared, at any depth", () => {
  const leaving = [
    object("Widget/top"),
    object("Widget/middle", ownedBy("top")),
    object("Widget/free"),
    object("Namespace/other"),
  ];
  const stated = [
    object("ConfigMap/owned", ownedBy("middle")),
    object("ConfigMap/away", { namespace: "other" }),
  ];
  expect(
    lines(
      select(
        leaving.map((each) => live(each)),
        { stated: stated.map((each) => live(each)) },
      ),
    ),
  ).toEqual([
    "untrack Widget/top: still owns Widget shop/middle",
    "untrack Widget/middle: still owns ConfigMap shop/owned",
    "delete Widget/free: no longer in the files",
    "untrack Namespace/other: still holds ConfigMap other/away",
  ]);
});

test("a selector narrows the prune, and what it leaves out stays in the record", () => {
  const leaving = [object("ConfigMap/in", { labels: { app: "a" } }), object("ConfigMap/out")].map((each) =>
    live(each),
  );
  const selection = select(leaving, { options: { selector: "app=a" } });
  expect([lines(selection), selection.forgotten.size]).toEqual([
    ["delete ConfigMap/in: no longer in the files"],
    0,
  ]);
});

test("an entry is forgotten when its object is gone or is stated under another name, but not with --no-prune", () => {
  const [alias, gone] = [live(object("Widget/same")), object("ConfigMap/gone")];
  const given = { stated: [live(object("Deployment/same"))], entries: [alias, gone].map(refOf) };
  const selection = select([alias], given);
  expect([selection.prunes, [...selection.forgotten]]).toEqual([[], [key(alias), key(gone)]]);
  expect(select([], { ...given, options: { prune: false } }).forgotten.size).toBe(0);
});

test.each([
  [1, "untrack"],
  [2, "delete"],
])("a rollback to revision %i of an object that revision 2 adopted will %s it", (rollbackTo, action) => {
  const adopted = live(object("ConfigMap/a"));
  const { prunes } = select([adopted], {
    entries: [{ ...refOf(adopted), adoptedIn: 2 }],
    request: { rollbackTo },
  });
  expect(prunes.map((each) => each.action)).toEqual([action]);
});

test("members that are handed to an ApplySet get its label, except those that are spared", () => {
  const leaving = { action: "untrack", reason: "handed on", applySetId: "set-id", manifests: new Map() };
  const { prunes } = select([live(object("ConfigMap/a")), live(object("ConfigMap/kept", KEEP))], {
    request: { leaving },
  });
  expect(prunes.map(({ action, patch }) => [action, patch.metadata.labels[PART_OF]])).toEqual([
    ["untrack", "set-id"],
    ["untrack", null],
  ]);
});

test.each([
  ["another annotation", { labels: { app: "a" }, annotations: { note: "x" } }, "delete"],
  ["a keep marker", { labels: { app: "a" }, ...KEEP }, "untrack"],
  ["labels that the selector does not pick", { labels: { app: "b" } }, "untrack"],
])("an object that has got %s since the plan is judged again", (_, metadata, action) => {
  const shown = pruned(object("ConfigMap/a", { labels: { app: "a" } }));
  const now = prunedNow(
    shown,
    live(object("ConfigMap/a", metadata)),
    planning({ options: { selector: "app=a" } }),
  );
  expect(now.action).toBe(action);
});
