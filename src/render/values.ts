import { type Json, stringifyJson } from "../core/objects/json.js";
import type { Mark, Row } from "./rows.js";
import { count } from "./words.js";

const MAX_VALUE_LENGTH = 200;
const MAX_STRUCTURE_LENGTH = 80;
const MAX_LINES = 60;
/** Comparing costs the square of this, so a text that differs by more is shown as replaced. */
const MAX_EDITS = 1000;

/** Strings that could be taken for another type, or whose ends cannot be seen. */
const NEEDS_QUOTES =
  /^(?:$|[\s"[{(]|(?:true|false|null|[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)$)|\s$|[\p{C}\u2192\\]/iu;

function fullText(value: Json): string {
  return typeof value === "string" && !NEEDS_QUOTES.test(value) ? value : stringifyJson(value);
}

function shortened(text: string, from = 0): string {
  const rest = text.length - from - MAX_VALUE_LENGTH;
  const part = text.slice(from, from + MAX_VALUE_LENGTH);
  return `${from > 0 ? "…" : ""}${part}${rest > 0 ? `… (${count(rest, "more character")})` : ""}`;
}

/** Two long texts are shortened so that their first difference is in view. */
function shortenedPair(before: string, after: string): [string, string] {
  let same = 0;
  while (same < before.length && before[same] === after[same]) same++;
  const from = Math.max(before.length, after.length) > MAX_VALUE_LENGTH ? Math.max(0, same - 40) : 0;
  return [shortened(before, from), shortened(after, from)];
}

export function valueText(value: Json): string {
  return shortened(fullText(value));
}

export function transition(before: Json, after: Json): string {
  return shortenedPair(fullText(before), fullText(after)).join(" → ");
}

/** Whether a value is better read as lines than beside its path. */
export function isBlock(value: Json | undefined): boolean {
  if (typeof value === "string") return value.slice(0, -1).includes("\n");
  return typeof value === "object" && stringifyJson(value).length > MAX_STRUCTURE_LENGTH;
}

function blockText(value: Json): string {
  return typeof value === "string" ? value : stringifyJson(value, 2);
}

function line(mark: Mark, text: string): Row {
  return { depth: 2, mark, text };
}

function shortenedRows(rows: readonly Row[], most: number): Row[] {
  const shown = rows.slice(0, most).map((row, index) => {
    const [previous, next] = [rows[index - 1], rows[index + 1]];
    if (row.mark === "-" && next?.mark === "+") return line("-", shortenedPair(row.text, next.text)[0]);
    if (row.mark === "+" && previous?.mark === "-")
      return line("+", shortenedPair(previous.text, row.text)[1]);
    return line(row.mark, shortened(row.text));
  });
  const rest = rows.length - most;
  return rest > 0 ? [...shown, line(" ", `… ${count(rest, "more line")}; -o json has them all`)] : shown;
}

/** A whole value that comes or goes. */
export function blockRows(mark: Mark, value: Json): Row[] {
  const lines = blockText(value).replace(/\n$/, "").split("\n");
  return shortenedRows(
    lines.map((text) => line(mark, text)),
    MAX_LINES / 2,
  );
}

export async function diffRows(before: Json, after: Json): Promise<Row[]> {
  const { structuredPatch } = await import("diff");
  const [from, to] = [blockText(before), blockText(after)];
  const patch = structuredPatch("", "", from, to, "", "", { context: 2, maxEditLength: MAX_EDITS });
  if (!patch) return [...blockRows("-", before), ...blockRows("+", after)];
  const sameEnding = from.endsWith("\n") === to.endsWith("\n");
  const rows = patch.hunks.flatMap(({ newStart, lines }) => [
    ...(newStart > 1 ? [line(" ", `… line ${newStart}`)] : []),
    ...lines.flatMap((text) => {
      if (text.startsWith("\\")) return sameEnding ? [] : [line(" ", "(no newline at the end)")];
      return line(text.startsWith("+") ? "+" : text.startsWith("-") ? "-" : " ", text.slice(1));
    }),
  ]);
  return shortenedRows(rows, MAX_LINES);
}
