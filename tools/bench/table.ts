/** A Markdown table that also lines up in a terminal. The first row is the head. */
export function table(rows: readonly (readonly string[])[], cells: "figures" | "words" = "figures"): string {
  const [head = [], ...body] = rows;
  const widths = head.map((_, column) => Math.max(3, ...rows.map((row) => row[column]?.length ?? 0)));
  const line = (row: readonly string[]): string =>
    `| ${widths.map((width, column) => (row[column] ?? "")[column === 0 || cells === "words" ? "padEnd" : "padStart"](width)).join(" | ")} |`;
  return [head, widths.map((width) => "-".repeat(width)), ...body].map(line).join("\n");
}
