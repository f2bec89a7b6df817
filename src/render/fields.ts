import { isList, isObject, type Json, mapValues, own } from "../core/objects/json.js";
import { LAST_APPLIED } from "../core/objects/marks.js";
import { itemText } from "../core/objects/path.js";
import type { FieldChange } from "../core/plan/plan.js";
import { DEFAULT_MANAGER } from "../core/rules/managers.js";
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
  if (!field.manager || field.manager === DEFAULT_MANAGER) return undefined;
  return `${effectOf(field) === "removed" ? "added" : "was set"} by ${author(field, now)}`;
}

function keys(list: Json | undefined): string {
  return isList(list) ? list.map((key) => (isObject(key) ? itemText(key) : valueText(key))).join(", ") : "";
}

/** The path shows a list item's key already. */
function withoutKey(value: Json | undefined, { segments }: FieldChange): Json | undefined {
  const key = segments.at(-1);
  if (!isObject(value) || !isObject(key)) return value;
  return mapValues(value, (item, name) => (own(key, name) === undefined ? item : undefined));
}

/** What happens to the value: a note beside the path, or lines below it. */
async function valueChange(field: FieldChange): Promise<string | Row[]> {
  const [before, after] = [field.before, field.after].map((value) => withoutKey(value, field));
  if (field.sensitive) return effectOf(field) === "changed" ? "changed (hidden)" : "(hidden)";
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
  if (effect === "removed" && !field.conflict && field.segments.at(-1) === LAST_APPLIED) {
    return [{ depth: 1, mark: "-", text: "kubectl's last-applied-configuration annotation" }];
  }
  const value = await valueChange(field);
  const notes = [value, field.generated && "the generated part is made anew", origin(field, now)].filter(
    (note) => typeof note === "string",
  );
  if (effect === "removed") notes.reverse();
  const head: Row = { depth: 1, mark: field.conflict ? "!" : MARKS[effect], text: field.path, notes };
  return typeof value === "string" ? [head] : [head, ...value];
}
