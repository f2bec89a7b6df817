import type { Connection } from "../../cluster/transport.js";
import { groupBy } from "../../core/collections.js";
import { isSafetyStop, problemText } from "../../core/errors.js";
import { emptyPlan, hasWork, type Plan } from "../../core/plan/plan.js";
import type { Hooks } from "../../engine/events.js";
import { jsonText } from "../../render/escape.js";
import type { Style } from "../../render/rows.js";
import { title, wasStarted } from "../../render/summary.js";
import { type Table, tableMarkdown, tableText } from "../../render/table.js";
import { heading, paragraphs, planText, problemLines, resultText } from "../../render/text.js";
import type { CommandSpec } from "../command.js";
import type { Invocation } from "../invocation.js";
import type { Target } from "./target.js";
import { failedPlan, hasChanges, hasEnded, TargetRun } from "./target-run.js";

type TargetPlan = Plan & { readonly target: string };

export function targetPlans(runs: readonly TargetRun[]): TargetPlan[] {
  return runs.map(({ target, document }) => ({ target: target.name ?? "", ...document }));
}

/** A stop for safety counts as `stopped` only while nothing has changed on any cluster. */
function overallOutcome(plans: readonly Plan[]): Plan["outcome"] {
  const some = (expected: Plan["outcome"]): boolean => plans.some(({ outcome }) => outcome === expected);
  const changed = plans.some((plan) => hasWork(plan) && wasStarted(plan));
  if (some("failed") || (some("stopped") && changed)) return "failed";
  return some("stopped") ? "stopped" : some("planned") ? "planned" : "applied";
}

export function exitCode(runs: readonly { readonly plan: Plan }[], detailed = false): number {
  const plans = runs.map(({ plan }) => plan);
  const outcome = overallOutcome(plans);
  if (outcome === "failed") return 1;
  if (outcome === "stopped") return 3;
  return detailed && plans.some(hasWork) ? 2 : 0;
}

/** An error that several targets share is shown once. */
export function noteErrors(invocation: Invocation, plans: readonly (Plan & { target?: string })[]): void {
  const all = plans.flatMap(({ errors, target }) => errors.map((error) => ({ error, target })));
  for (const same of groupBy(all, ({ error }) => problemText(error)).values()) {
    const [{ error }] = same;
    const targets = plans.length > 1 ? same.map(({ target }) => target).join(", ") : undefined;
    invocation.note(
      problemLines(isSafetyStop(error.code) ? "stopped" : "error", error, invocation.noteStyle, targets),
    );
  }
}

function targetsDocument(targets: readonly TargetPlan[]): object {
  const errors = targets.flatMap(({ target, errors }) => errors.map((error) => ({ target, ...error })));
  return { formatVersion: 1, outcome: overallOutcome(targets), errors, targets };
}

/** Prints the one document of `-o json` or `-o markdown`, and the errors. Text has been printed on the way. */
export async function reportPlans(
  invocation: Invocation,
  runs: readonly TargetRun[],
  asTargets = runs.length > 1,
): Promise<void> {
  const plans = targetPlans(runs);
  const only = runs.length === 1 ? runs[0]?.document : undefined;
  if (invocation.format === "json")
    invocation.print(jsonText(only && !asTargets ? only : targetsDocument(plans)));
  if (invocation.format === "markdown") {
    const { planMarkdown, targetsMarkdown } = await import("../../render/markdown.js");
    invocation.print(await (only ? planMarkdown(only, Date.now()) : targetsMarkdown(plans, Date.now())));
  }
  noteErrors(invocation, plans);
}

/** Ends a command that threw, and resolves with its exit code. */
export async function reportFailure(
  invocation: Invocation,
  error: unknown,
  about: Pick<Plan, "stack" | "mode" | "context">,
  spec: CommandSpec | undefined,
): Promise<number> {
  const failed = failedPlan(invocation, error, emptyPlan(about));
  const document = spec?.failureDocument ? spec.failureDocument(failed) : failed;
  if (document && invocation.format === "json") invocation.print(jsonText(document));
  if (document && invocation.format === "markdown") {
    const { planMarkdown } = await import("../../render/markdown.js");
    invocation.print(await planMarkdown(failed, Date.now()));
  }
  noteErrors(invocation, [failed]);
  return spec?.failureCode ?? exitCode([{ plan: failed }]);
}

// The plans and results of one target or many, as text.

async function runText(
  { plan, endsStack, rollbackTo }: TargetRun,
  style: Style,
  proceeding: boolean,
): Promise<string> {
  if (rollbackTo) return `Back to revision ${rollbackTo}.\n${await planText(plan, style, proceeding)}`;
  if (!endsStack) return planText(plan, style, proceeding);
  const removal = "The stack's record and history are to be deleted";
  if (hasWork(plan)) return `${await planText(plan, style, proceeding)}\n${removal} too.`;
  return paragraphs(heading(title(plan), style), `No object is left to change. ${removal}.`);
}

/** A target that failed before it had any change has nothing to show. */
export async function plansText(
  runs: readonly TargetRun[],
  style: Style,
  proceeding = false,
): Promise<string> {
  const texts = runs
    .filter((run) => hasChanges(run) || !hasEnded(run))
    .map(async (run) => {
      const label = runs.length > 1 ? `${heading(`${run.target.name}:`, style)} ` : "";
      return label + (await runText(run, style, proceeding));
    });
  return paragraphs(...(await Promise.all(texts)));
}

function outcomeText({ plan }: TargetRun): string {
  return hasWork(plan) ? resultText(plan) : "Done: the record and history are deleted.";
}

/** What became of the plans. If there is no result to report and the plans were not `shown`, this gives the plans. */
export async function resultsText(runs: readonly TargetRun[], style: Style, shown: boolean): Promise<string> {
  const several = runs.length > 1;
  const texts = runs.map(async (run) => {
    const { plan, target, replanned } = run;
    const again =
      replanned &&
      `The stack changed while this run waited for its lock.\n${await planText(plan, style, true)}`;
    const result = hasChanges(run) && wasStarted(plan) && (!several || hasEnded(run)) && outcomeText(run);
    const text = [again, result].filter(Boolean).join("\n");
    return text && (several ? `\n${heading(`${target.name}:`, style)} ${text}` : text);
  });
  const parts = (await Promise.all(texts)).filter(Boolean);
  if (several) {
    const [{ tableText }, { targetsTable }] = await Promise.all([
      import("../../render/table.js"),
      import("../../render/table.js"),
    ]);
    parts.push(`${shown ? "\n" : ""}${tableText(targetsTable(targetPlans(runs)), style)}`);
  }
  return parts.join("\n") || (shown ? "" : plansText(runs, style));
}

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
  return exitCode([run]);
}
