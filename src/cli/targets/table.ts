import type { Connection } from "../../cluster/transport.js";
import type { Hooks } from "../../engine/events.js";
import { jsonText } from "../../render/escape.js";
import { type Table, tableMarkdown, tableText } from "../../render/table.js";
import type { Invocation } from "../invocation.js";
import { exitCode, reportPlans } from "./report.js";
import type { Target } from "./target.js";
import { TargetRun } from "./target-run.js";

interface View {
  /** What `-o json` prints. */
  readonly document: object;
  readonly table: Table;
  /** Said when the table has no rows. */
  readonly none: string;
}

/** The whole of a command that asks one cluster a question and prints a table. */
export async function showTable(
  invocation: Invocation,
  target: Target,
  ask: (connection: Connection, hooks: Hooks, run: TargetRun) => Promise<View>,
): Promise<number> {
  const run = new TargetRun(invocation, target);
  await run.prepare(async (connection, hooks) => {
    const { document, table, none } = await ask(connection, hooks, run);
    if (invocation.format === "json")
      invocation.print(jsonText({ formatVersion: 1, ...document, errors: [] }));
    else if (table.rows.length === 0) invocation.note(none);
    else
      invocation.print(
        invocation.format === "text" ? tableText(table, invocation.style) : tableMarkdown(table),
      );
    return run.plan;
  }, false);
  if (run.plan.errors.length > 0) await reportPlans(invocation, [run]);
  return exitCode([run.plan]);
}
