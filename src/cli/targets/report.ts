import { groupBy } from "../../core/collections.js";
import { isSafetyStop, problemText } from "../../core/errors.js";
import { emptyPlan, hasWork, type Plan } from "../../core/plan/plan.js";
import { jsonText } from "../../render/escape.js";
import { wasStarted } from "../../render/summary.js";
import { problemLines } from "../../render/text.js";
import type { CommandSpec } from "../command.js";
import type { Invocation } from "../invocation.js";
import { failedPlan } from "./failure.js";
import type { TargetRun } from "./target-run.js";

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

export function exitCode(plans: readonly Plan[], detailed = false): number {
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
  return spec?.failureCode ?? exitCode([failed]);
}
