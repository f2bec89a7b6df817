import { describe, place } from "../core/objects/object.js";
import type { Action, Change, Kept } from "../core/planning/plan.js";
import { fieldRows } from "./fields.js";
import type { Mark, Row } from "./rows.js";
import { author } from "./words.js";

const MARKS: Readonly<Record<Action, Mark>> = {
  create: "+",
  update: "~",
  recreate: "±",
  delete: "-",
  untrack: "=",
};

/** The actions that a mark alone would not explain. */
const MEANINGS: Partial<Record<Action, string>> = {
  recreate: "delete and create again",
  untrack: "leaves the stack, stays in the cluster",
};

export function headRow(change: Change): Row {
  const { action, source, reason, blockedBy, fields } = change;
  // The fields below say what a conflict is about.
  const blocks = blockedBy.map((block) => (block.guard === "conflict" ? "a conflict" : block.reason));
  const notes = [
    source && fields.length > 0 && place(source),
    blocks.length > 0 && `blocked: ${blocks.join("; ")}`,
    MEANINGS[action],
    reason,
    change.unverified && `unverified: ${change.unverified}`,
  ];
  return {
    depth: 0,
    mark: blockedBy.length > 0 ? "!" : MARKS[action],
    text: describe(change),
    notes: notes.filter((note) => typeof note === "string"),
  };
}

export async function detailRows(change: Change, now: number): Promise<Row[]> {
  return (await Promise.all(change.fields.map((field) => fieldRows(field, now)))).flat();
}

export async function changeRows(changes: readonly Change[], now: number): Promise<Row[]> {
  const rows = changes.map(async (change) => [headRow(change), ...(await detailRows(change, now))]);
  return (await Promise.all(rows)).flat();
}

export function keptRows(kept: readonly Kept[], now: number): Row[] {
  return kept.flatMap((object): Row[] => [
    { depth: 0, mark: " ", text: describe(object) },
    ...object.fields.map(
      (field): Row => ({
        depth: 1,
        mark: " ",
        text: field.path,
        notes: field.manager ? [`set by ${author(field, now)}`] : [],
      }),
    ),
  ]);
}
