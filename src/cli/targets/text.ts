// The plans and results of one target or many, as text.

import { hasWork } from "../../core/plan/plan.js";
import type { Style } from "../../render/rows.js";
import { title, wasStarted } from "../../render/summary.js";
import { heading, paragraphs, planText, resultText } from "../../render/text.js";
import { targetPlans } from "./report.js";
import { hasChanges, hasEnded, type TargetRun } from "./target-run.js";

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
      import("../../render/views.js"),
    ]);
    parts.push(`${shown ? "\n" : ""}${tableText(targetsTable(targetPlans(runs)), style)}`);
  }
  return parts.join("\n") || (shown ? "" : plansText(runs, style));
}
