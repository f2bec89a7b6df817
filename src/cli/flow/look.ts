import type { Connection } from "../../cluster/transport.js";
import type { Hooks } from "../../engine/events.js";
import { jsonText } from "../../render/escape.js";
import { type Table, tableMarkdown, tableText } from "../../render/table.js";
import type { Session } from "../session.js";
import type { Job } from "./job.js";
import { exitCode, reportPlans } from "./report.js";
import { Run } from "./run.js";

export interface View {
  /** What `-o json` prints. */
  readonly document: object;
  readonly table: Table;
  /** Said when the table has no rows. */
  readonly none: string;
}

/** The whole of a command that asks one cluster a question and prints a table. */
export async function look(
  session: Session,
  job: Job,
  ask: (connection: Connection, hooks: Hooks, run: Run) => Promise<View>,
): Promise<number> {
  const run = new Run(session, job);
  await run.prepare(async (connection, hooks) => {
    const { document, table, none } = await ask(connection, hooks, run);
    if (session.format === "json") session.print(jsonText({ formatVersion: 1, ...document, errors: [] }));
    else if (table.rows.length === 0) session.note(none);
    else session.print(session.format === "text" ? tableText(table, session.style) : tableMarkdown(table));
    return run.plan;
  }, false);
  if (run.plan.errors.length > 0) await reportPlans(session, [run]);
  return exitCode([run.plan]);
}
