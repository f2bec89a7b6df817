import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { jsonText, shellWord } from "../../../src/render/escape.js";
import { planMarkdown } from "../../../src/render/markdown.js";
import { statusText } from "../../../src/render/status.js";
import { tableText } from "../../../src/render/table.js";
import { planText, problemLines, resultText } from "../../../src/render/text.js";
import { change, field, now, plain, planFullOf, planOf } from "./plans.js";

const byHand = { manager: "kubectl-set", time: "2030-01-08T11:00:00Z" };
const allow = "--allow data-loss=PersistentVolumeClaim/uploads";
const example = planOf([
  change("create", "ConfigMap", "flags"),
  change("update", "Deployment", "web", {
    source: { file: "web.yaml", line: 1 },
    fields: [
      field("spec.containers[web].image", { before: "web:1.4", after: "web:1.5", manager: "trueup" }),
      field("spec.containers[web].env[DEBUG]", { before: { name: "DEBUG" }, ...byHand }),
    ],
  }),
  change("update", "Secret", "db", {
    fields: [field("data.password", { sensitive: true, effect: "changed" })],
  }),
  change("delete", "Service", "legacy", { reason: "no longer in the files" }),
  change("delete", "PersistentVolumeClaim", "uploads", {
    blockedBy: [{ guard: "data-loss", reason: "its stored data would be lost", allow }],
  }),
]);

async function fieldText(more) {
  const text = await planText(planOf([change("update", "X", "x", { fields: [field("f", more)] })]), plain);
  return text.split("\n").slice(3, -2).join("\n");
}

test("a plan names each change, who made a hand edit, and the flag that lifts a guard", async () => {
  expect(await planText(example, plain)).toBe(`Stack shop/web on kind-dev (set)

  + ConfigMap shop/flags
  ~ Deployment shop/web                            web.yaml:1
      spec.containers[web].image   web:1.4 → web:1.5
    - spec.containers[web].env[DEBUG]   added by kubectl-set, 2 days ago   was {"name":"DEBUG"}
  ~ Secret shop/db
      data.password   changed (hidden)
  - Service shop/legacy                            no longer in the files
  ! PersistentVolumeClaim shop/uploads             blocked: its stored data would be lost

1 to create, 2 to update, 1 to delete, 1 blocked, 14 unchanged. Nothing was changed.
To delete it anyway: ${allow}`);
});

test("an unchanged stack is one line, and kept fields follow it", async () => {
  const line = "Stack shop/web on kind-dev (set) is up to date: 14 unchanged.";
  expect(await planText(planOf([]), plain)).toBe(line);
  const kept = [change("update", "Service", "web", { fields: [field("metadata.labels.a", byHand)] })];
  expect(await planText(planOf([], { kept }), plain)).toMatch(
    /--exact.*\n +Service shop\/web\n +metadata.labels.a +set by kubectl-set/,
  );
});

test.each([
  [
    { before: 5, after: 2, conflict: true, ...byHand },
    "    ! f   5 → 2   conflict: owned by kubectl-set, 2 days ago",
  ],
  [{ before: "1", after: 1 }, '      f   "1" → 1'],
  [{ before: "a", after: "a " }, '      f   a → "a "'],
  [{ before: "a\n", after: "a" }, '      f   "a\\n" → a'],
  [{ before: null, after: "" }, '      f   null → ""'],
  [{ after: false }, "    + f   false"],
  [{ before: 2n ** 60n, after: 0 }, "      f   1152921504606846976 → 0"],
  [{ before: 30080, assigned: true }, "      f   30080 → (assigned by the cluster)"],
  [{ before: ["a", "b"], after: ["b", "a"], reordered: true }, "      f   reordered: a, b → b, a"],
  [{ sensitive: true, effect: "removed" }, "    - f   (hidden)"],
])("field %# reads without ambiguity", async (more, text) => {
  expect(await fieldText(more)).toBe(text);
});

const lines = (amount, word = "line") =>
  Array.from({ length: amount }, (_, n) => `${word} ${n + 1}\n`).join("");

test("a multi-line string shows only the lines around a change", async () => {
  const shown = await fieldText({ before: lines(500), after: lines(500).replace("line 250", "new") });
  expect(shown.split("\n").map((line) => line.trim())).toEqual([
    ...["f", "… line 248", "line 248", "line 249", "- line 250", "+ new", "line 251", "line 252"],
  ]);
  expect(await fieldText({ before: "a\nb\n", after: "a\nb" })).toContain("(no newline at the end)");
});

test("very long values are shortened, with the difference in view", async () => {
  const rewritten = await fieldText({ before: lines(20_000), after: lines(20_000, "row") });
  expect(rewritten.split("\n").length).toBeLessThan(70);
  expect(rewritten).toContain("19970 more lines");
  const long = (middle) => "x".repeat(5000) + middle + "y".repeat(5000);
  for (const start of ["", "first\n"]) {
    const shown = await fieldText({ before: start + long("OLD"), after: start + long("NEW") });
    expect(shown).toMatch(/xOLDy.*xNEWy/s);
    expect(shown.length).toBeLessThan(600);
  }
});

test("a narrow terminal moves notes down and loses no word", async () => {
  const narrow = await planText(example, { ...plain, width: 56 });
  expect(
    narrow
      .split("\n")
      .slice(0, -2)
      .filter((line) => line.length > 56),
  ).toEqual([]);
  expect(narrow.split(/\s+/)).toEqual((await planText(example, plain)).split(/\s+/));
  expect(narrow).toContain("  ! PersistentVolumeClaim shop/uploads\n    blocked: its");
  const table = { columns: ["Stack", "Note", "Members"], rows: [["shop/a-long-name", "", "3"]] };
  expect(tableText(table, plain)).toBe("STACK              MEMBERS\nshop/a-long-name   3");
  expect(tableText(table, { ...plain, width: 20 })).toBe("Stack: shop/a-long-name\n  Members: 3");
});

test("status lists the members that need attention last", async () => {
  const member = (name, health, drifted = false) => ({ kind: "Job", name, health, drifted, reason: "" });
  const members = [
    member("a", "failed"),
    member("b", "ready", true),
    member("c", "ready"),
    member("d", "ready"),
  ];
  const text = await statusText(planOf([], { members }), plain);
  expect(text.match(/(?<=^Job )\w/gm)).toEqual(["c", "d", "a", "b"]);
});

test("a run that fails after its last write does not say that the writes failed", () => {
  const plan = planOf([change("create", "Job", "a", { state: "done" })], { outcome: "failed" });
  expect(resultText(plan)).toMatch(/\nFailed after making every change: 1 created, 14 unchanged.$/);
});

test("a failed run says what was and was not done", () => {
  const states = ["done", "failed", "skipped"];
  const changes = states.map((state) =>
    change(state === "skipped" ? "delete" : "create", "Job", state, { state }),
  );
  expect(resultText(planOf(changes, { outcome: "failed" })).trim()).toBe(
    "Done:\n  create Job shop/done\n\nFailed:\n  create Job shop/failed\n\nNot done:\n  delete Job shop/skipped\n\n" +
      "Failed: 1 created, 1 failed, 1 not done, 14 unchanged.",
  );
});

const awkward = fc.string({
  unit: fc.constantFrom(..."a '\"\\$`*;é\n\r\t\x07\x1b\x7f\x9b\u202e\u2028"),
  minLength: 1,
});

test("no format lets a control character through, and JSON keeps its value", async () => {
  const property = fc.asyncProperty(awkward, async (text) => {
    const plan = planFullOf(text);
    const outputs = [
      await planText(plan, plain),
      await planMarkdown(plan, now),
      resultText(plan),
      problemLines("error", plan.errors[0], plain, text),
      tableText({ columns: ["a", "b"], rows: [[text, text]] }, plain),
      jsonText(plan),
    ];
    expect(outputs.join("").replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e\u2028]/u);
    expect(JSON.parse(jsonText(plan))).toEqual(plan);
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test("a printed flag reaches the program unchanged through a shell", async () => {
  const words = fc.sample(awkward, { seed: 2, numRuns: 200 });
  const script = `printf '%s\\0' ${words.map(shellWord).join(" ")}`;
  const env = { PATH: process.env.PATH, LC_ALL: "C.UTF-8" };
  expect(execFileSync("bash", ["--norc", "-c", script], { env }).toString().split("\0").slice(0, -1)).toEqual(
    words,
  );
  expect(await planText(planFullOf("takeover=Role/a b;c"), plain)).toMatch(
    /anyway: --allow 'takeover=Role\/a b;c'$/,
  );
});
