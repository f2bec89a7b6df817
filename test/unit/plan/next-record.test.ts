import { expect, test } from "vitest";
import { refOf } from "../../../src/core/objects/object.js";
import { changeOf } from "../../../src/core/plan/public-plan.js";
import { grownRecord, nextRecord } from "../../../src/core/record/next-record.js";
import { key, live, object, planned, planning, pruned, STACK } from "./support.js";

const [A, B, C, OLD] = ["a", "b", "c", "old"].map((name) => object(`ConfigMap/${name}`));
const blob = (id, parts = 1) => ({ id, parts });
const revision = (number, outcome = "applied", parts = 1) => ({
  revision: number,
  outcome,
  content: blob(`r${number}`, parts),
});

function recordOf(members, revisions = [revision(1)], more = {}) {
  const index = {
    mode: "set",
    members: members.map(refOf),
    revisions,
    current: revisions.at(-1)?.content,
    ...more,
  };
  return { stack: STACK, secret: {}, index };
}

function runOf(record, objects, prunes = [], options = {}) {
  const changes = [...objects, ...prunes].filter(({ action }) => action !== "unchanged");
  const plan = { changes: changes.map((change) => changeOf(change, [])), summary: { unchanged: 0 } };
  return {
    ...planning({ entries: record.index.members, options }),
    plan,
    objects,
    prunes,
    changes,
    forgotten: new Set(),
  };
}

/** `states` pairs each object that the run touched with how far it came. */
function after(record, run, outcome, states = [], more = {}) {
  const results = new Map(
    states.map(([manifest, state]) => [key(manifest), { state, object: live(manifest), settled: true }]),
  );
  const stored = { blob: blob("new"), content: { manifests: [] } };
  return nextRecord(run, record, {
    outcome,
    results,
    stored,
    unfinishedJobs: new Set(),
    time: "t",
    user: "u",
    ...more,
  });
}
const names = ({ members }) => members.map(({ name }) => name).sort();
const unchanged = (manifest) => planned(manifest, { action: "unchanged", live: live(manifest) });

test("before the first write the record lists all that is new and all that is to go", () => {
  const record = recordOf([OLD]);
  const index = grownRecord(
    runOf(record, [planned(A), planned(B, { action: "update", adopting: true })], [pruned(OLD)]),
    record,
  );
  expect(index.members.map(({ name, adoptedIn }) => [name, adoptedIn])).toEqual([
    ["old", undefined],
    ["a", undefined],
    ["b", 2],
  ]);
  expect(index.unfinished).toBeDefined();
});

test("a run that succeeds forgets what it pruned and adds a revision", () => {
  const record = recordOf([OLD]);
  const next = after(record, runOf(record, [planned(A)], [pruned(OLD)]), "applied", [
    [A, "done"],
    [OLD, "done"],
  ]);
  expect([names(next.index), next.revision, next.index.unfinished]).toEqual([["a"], 2, undefined]);
  expect(next.index.revisions.at(-1)).toMatchObject({
    outcome: "applied",
    summary: { create: 1, delete: 1 },
    content: blob("new"),
  });
  expect(next.index.members[0].seen.version).toBe("uid-a:7");
});

test("a run that fails keeps every object that may exist, and a fingerprint only of what is done", () => {
  const record = recordOf([OLD]);
  const run = runOf(
    record,
    [A, B, C].map((each) => planned(each)),
    [pruned(OLD)],
  );
  const { index } = after(record, run, "failed", [
    [A, "done"],
    [B, "failed"],
  ]);
  expect(names(index)).toEqual(["a", "b", "old"]);
  expect(index.members.filter(({ seen }) => seen).map(({ name }) => name)).toEqual(["a"]);
  expect(index.revisions.at(-1)).toMatchObject({ outcome: "failed", summary: { create: 1, delete: 0 } });
});

test("a run that stops before its first change leaves the record as it was", () => {
  const record = recordOf([OLD]);
  expect(after(record, runOf(record, [planned(A)]), "failed")).toEqual({ index: record.index });
});

test("a Job that was not seen to succeed gets no fingerprint", () => {
  const record = recordOf([]);
  const { index } = after(record, runOf(record, [planned(A)]), "failed", [[A, "done"]], {
    unfinishedJobs: new Set([key(A)]),
  });
  expect(index.members).toEqual([refOf(A)]);
});

test.each([
  ["the whole stack", {}, 2],
  ["a part of the stack", { selector: "app=a" }, undefined],
])("a no-op over %s after a killed run", (_, options, number) => {
  const record = recordOf([A], [revision(1)], { unfinished: {} });
  const next = after(record, runOf(record, [unchanged(A)], [], options), "applied");
  expect([next.revision, next.index.unfinished]).toEqual([number, number ? undefined : {}]);
});

test.each([
  [true, "applied"],
  [false, "failed"],
])("a no-op after a failed run, with the same manifests: %s", (repeats, outcome) => {
  const record = recordOf([A], [revision(1, "failed")]);
  const { index } = after(record, runOf(record, [unchanged(A)]), "applied", [], { repeats });
  expect(index.revisions.map((each) => each.outcome)).toEqual([outcome]);
});

test.each([
  [1, [4, 5, 6, 7, 8, 9, 10, 11, 12, 13]],
  [20, [10, 11, 12, 13]],
  [100, [12, 13]],
])("of revisions with %i parts each, the newest that fit are kept", (parts, kept) => {
  const record = recordOf(
    [],
    Array.from({ length: 12 }, (_, index) => revision(index + 1, "applied", parts)),
  );
  const { index } = after(record, runOf(record, [planned(A)]), "applied", [[A, "done"]]);
  expect(index.revisions.map((each) => each.revision)).toEqual(kept);
});
