import { code, printable } from "./escape.js";
import type { Style } from "./rows.js";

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
