import { judgesWholePlan } from "../core/guards/allow.js";
import { listed } from "../core/guards/guard.js";
import { describe, place } from "../core/objects/object.js";
import type { Action, Change, Field, Hook, Kept, Plan } from "../core/plan/plan.js";
import { fieldRows } from "./fields.js";
import type { Mark, Row } from "./rows.js";
import { KEPT_HEADINGS } from "./summary.js";
import { author, hookText } from "./words.js";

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
  const blocked = blockedBy.length > 0;
  // The fields below say what a conflict is about, and the summary what blocks the plan as a whole.
  const blocks = blockedBy
    .filter(({ guard }) => !judgesWholePlan(guard))
    .map((block) => (block.guard === "conflict" ? "a conflict" : block.reason));
  const notes = [
    source && fields.length > 0 && place(source),
    blocked && (blocks.length > 0 ? `blocked: ${blocks.join("; ")}` : `${action} blocked`),
    !blocked && MEANINGS[action],
    !blocked && reason,
    change.unverified && `unverified: ${change.unverified}`,
  ];
  return {
    depth: 0,
    mark: blocked ? "!" : MARKS[action],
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

/** The kept fields under a heading for each reason. */
export function keptSections({ kept, mode }: Plan, now: number): { heading: string; rows: Row[] }[] {
  const section = (
    heading: string,
    reason?: Field["keptAs"] | "generated",
  ): { heading: string; rows: Row[] } => {
    const objects = kept.map((each) => ({
      ...each,
      fields: each.fields.filter((field) => (field.generated ? "generated" : field.keptAs) === reason),
    }));
    return {
      heading,
      rows: keptRows(
        objects.filter(({ fields }) => fields.length > 0),
        now,
      ),
    };
  };
  return [
    section(KEPT_HEADINGS[mode]),
    section("Kept, because a chart generates them (--regenerate KIND/NAME makes new ones):", "generated"),
    section("No longer in the files, but kept because a controller also set them:", "controller"),
    section(
      "Kept, because the live value cannot go back to the file's (change the file to match):",
      "one-way",
    ),
  ].filter(({ rows }) => rows.length > 0);
}

function keptRows(kept: readonly Kept[], now: number): Row[] {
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

export const HELD_HEADING = "Held, because they are in use (a later run prunes them, or --allow in-use):";

export function heldRows({ held }: Plan): Row[] {
  return held.map((each) => ({
    depth: 0,
    mark: " ",
    text: describe(each),
    notes: [`used by ${listed(each.usedBy.map(describe))}`],
  }));
}

export function hookRow(hook: Hook): Row {
  const blocks = (hook.blockedBy ?? []).map(({ reason }) => reason);
  const notes = [
    ...(blocks.length > 0 ? [`blocked: ${blocks.join("; ")}`] : []),
    ...(hook.event === "SyncFail" ? ["only if the run fails"] : []),
  ];
  return { depth: 0, mark: blocks.length > 0 ? "!" : ">", text: hookText(hook), notes };
}

/** The hooks that run before the changes, and all others. */
export function aroundChanges(hooks: readonly Hook[]): [before: Hook[], after: Hook[]] {
  const isBefore = ({ event }: Hook): boolean => /^pre/i.test(event);
  return [hooks.filter(isBefore), hooks.filter((hook) => !isBefore(hook))];
}
