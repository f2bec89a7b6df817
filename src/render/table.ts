import type { Plan } from "../core/plan/plan.js";
import type { Owners, Revision, StackInfo } from "../core/plan/views.js";
import { code, printable } from "./escape.js";
import type { Style } from "./rows.js";
import { pastCounts, verdict } from "./summary.js";
import { valueText } from "./values.js";
import { ago } from "./words.js";

export interface Table {
  readonly columns: readonly string[];
  readonly rows: readonly (readonly string[])[];
}

/** A column that is empty in every row is left out. */
function filled({ columns, rows }: Table): string[][] {
  const used = columns.map((_, column) => rows.some((row) => row[column]));
  return [columns, ...rows].map((row) => row.filter((_, column) => used[column]));
}

/** Where the columns do not fit, each row becomes a paragraph. The last column may wrap. */
export function tableText(table: Table, style: Style): string {
  const [columns = [], ...rows] = filled(table).map((row) => row.map(printable));
  const widths = columns
    .slice(0, -1)
    .map(
      (name, column) => rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), name.length) + 3,
    );
  const align = (row: readonly string[]): string =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join("")
      .trimEnd();
  if (align(columns).length <= style.width) {
    return [columns.map((name) => name.toUpperCase()), ...rows].map(align).join("\n");
  }
  const paragraph = (row: readonly string[]): string[] =>
    row.flatMap((cell, column) => (cell ? `${column > 0 ? "  " : ""}${columns[column]}: ${cell}` : []));
  return rows.flatMap(paragraph).join("\n");
}

export function tableMarkdown(table: Table): string {
  const [columns = [], ...rows] = filled(table);
  // Parsers disagree on whether a backslash before an escaped pipe undoes the escape.
  const cell = (text: string): string => code(text.replaceAll("\\|", "\\ |")).replaceAll("|", "\\|");
  const lines = [columns, columns.map(() => "---"), ...rows.map((row) => row.map(cell))];
  return lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

// The tables of the commands that only read.

export function stacksTable(stacks: readonly StackInfo[], now: number): Table {
  return {
    columns: ["Stack", "Members", "Mode", "Revision", "Last run", "Note"],
    rows: stacks.map(({ stack, members, mode, last, lockedBy, error }) => [
      stack,
      String(members ?? ""),
      mode ?? "",
      String(last?.revision ?? ""),
      last ? `${last.outcome} ${ago(last.time, now)}` : "",
      error ?? (lockedBy ? `locked by ${lockedBy}` : ""),
    ]),
  };
}

/** A full commit id is shortened; what follows it, such as `-dirty`, stays. */
export function shortCommit(commit: string): string {
  return commit.replace(/^([\da-f]{12})[\da-f]+/, "$1");
}

export function historyTable(revisions: readonly Revision[]): Table {
  return {
    columns: ["Revision", "Time", "User", "Mode", "Outcome", "Commit", "Changes"],
    rows: revisions.map(
      ({ revision, time, user, mode, outcome, commit = "", rollbackTo, undone, summary }) => [
        String(revision),
        time.replace(/\.\d+/, ""),
        user,
        mode,
        undone ? "undone" : outcome,
        shortCommit(commit),
        `${rollbackTo === undefined ? "" : `rollback to ${rollbackTo}: `}${pastCounts(summary)}`,
      ],
    ),
  };
}

export function ownersTable({ fields }: Owners, now: number): Table {
  return {
    columns: ["Field", "Manager", "Last write", "Value"],
    rows: fields.map(({ path, manager, time, value, sensitive }) => [
      path,
      manager ?? "(default or assigned)",
      time ? ago(time, now) : "",
      sensitive ? "(hidden)" : value === undefined ? "" : valueText(value),
    ]),
  };
}

export function targetsTable(plans: readonly (Plan & { readonly target: string })[]): Table {
  return {
    columns: ["Target", "Stack", "Context", "Outcome", "Result"],
    rows: plans.map((plan) => [plan.target, plan.stack ?? "", plan.context, plan.outcome, verdict(plan)]),
  };
}
