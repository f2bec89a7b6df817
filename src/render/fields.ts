import { isList, type Json } from "../core/objects/json.js";
import type { FieldChange } from "../core/planning/plan.js";
import type { Row } from "./rows.js";
import { blockRows, diffRows, isBlock, transition, valueText } from "./values.js";
import { author } from "./words.js";

const MARKS = { added: "+", removed: "-", changed: " " } as const;

function effectOf({ effect, before, after, assigned, sensitive }: FieldChange): keyof typeof MARKS {
  if (sensitive) return effect ?? "changed";
  if (before === undefined) return "added";
  return after === undefined && !assigned ? "removed" : "changed";
}

function origin(field: FieldChange, now: number): string | undefined {
  if (field.conflict) return field.manager ? `conflict: owned by ${author(field, now)}` : "conflict";
  if (!field.manager || field.manager === "trueup") return undefined;
  return `${effectOf(field) === "removed" ? "added" : "set"} by ${author(field, now)}`;
}

function keys(list: Json | undefined): string {
  return isList(list) ? list.map(valueText).join(", ") : "";
}

/** What happens to the value: a note beside the path, or lines below it. */
async function valueChange(field: FieldChange): Promise<string | Row[]> {
  const { before, after } = field;
  if (field.sensitive) return `${effectOf(field)} (hidden)`;
  if (field.reordered) return `reordered: ${keys(before)} → ${keys(after)}`;
  if (field.assigned)
    return `${before === undefined ? "" : `${valueText(before)} → `}(assigned by the cluster)`;
  if (before !== undefined && after !== undefined) {
    return isBlock(before) || isBlock(after) ? diffRows(before, after) : transition(before, after);
  }
  if (before !== undefined) return isBlock(before) ? blockRows("-", before) : `was ${valueText(before)}`;
  if (after !== undefined) return isBlock(after) ? blockRows("+", after) : valueText(after);
  return [];
}

export async function fieldRows(field: FieldChange, now: number): Promise<Row[]> {
  const effect = effectOf(field);
  const value = await valueChange(field);
  const notes = [value, origin(field, now)].filter((note) => typeof note === "string");
  if (effect === "removed") notes.reverse();
  const head: Row = { depth: 1, mark: field.conflict ? "!" : MARKS[effect], text: field.path, notes };
  return typeof value === "string" ? [head] : [head, ...value];
}
