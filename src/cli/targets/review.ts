// Plan everything, show it, ask once, execute: for one stack or for many clusters.

import { isatty } from "node:tty";
import { groupBy, mapPool } from "../../core/collections.js";
import { TrueupError } from "../../core/errors.js";
import { printable } from "../../render/escape.js";
import { count } from "../../render/words.js";
import type { Flags } from "../flags/shared.js";
import type { Invocation } from "../invocation.js";
import { type Ask, confirm, openTerminal } from "../prompt.js";
import { refuseOverlaps } from "./overlap.js";
import { exitCode, plansText, reportPlans, resultsText } from "./report.js";
import type { Target } from "./target.js";
import { hasChanges, hasEnded, type Planner, TargetRun } from "./target-run.js";

export async function prepareAll(
  invocation: Invocation,
  targets: readonly Target[],
  planner: Planner,
  writes: boolean,
): Promise<TargetRun[]> {
  const runs = targets.map((target) => new TargetRun(invocation, target));
  await mapPool(runs, targets[0]?.parallel ?? 1, (run) => run.prepare(planner, writes));
  return runs;
}

/** Plans each target and prints the plans as text, for a command that goes no further. */
export async function showPlans(
  invocation: Invocation,
  targets: readonly Target[],
  planner: Planner,
): Promise<TargetRun[]> {
  const runs = await prepareAll(invocation, targets, planner, false);
  refuseOverlaps(runs);
  if (invocation.format === "text") invocation.print(await plansText(runs, invocation.style));
  return runs;
}

/** Shows the plans and, without `--yes`, asks. Resolves with whether to go on. */
async function approve(invocation: Invocation, runs: readonly TargetRun[], yes: boolean): Promise<boolean> {
  const changing = runs.filter(hasChanges);
  const ask: Ask | undefined = yes
    ? async () => true
    : openTerminal(runs.some(({ target }) => target.sources.includes("-")));
  if (invocation.format === "text")
    invocation.print(await plansText(runs, invocation.style, ask !== undefined));
  // Nobody is asked about a plan that went only into a file or a pipe.
  if (ask && !yes && (invocation.format !== "text" || (!isatty(1) && isatty(2)))) {
    invocation.note(await plansText(runs, invocation.noteStyle, true));
  }
  const where =
    changing.length > 1 ? count(changing.length, "target") : printable(changing[0]?.plan.context ?? "");
  const refusal = await confirm(
    ask,
    where,
    invocation.signal,
    "there is no terminal to ask on; add --yes to go ahead",
  );
  if (refusal) for (const run of changing) run.end(refusal);
  return !refusal;
}

function cancelPlanned(runs: readonly TargetRun[], culprit: TargetRun): void {
  const error = new TrueupError(
    "blocked",
    `not started, because ${culprit.target.name} ${culprit.plan.outcome}`,
  );
  for (const run of runs) if (run.plan.outcome === "planned") run.end(error);
}

/** Unless a run is unattended, the engine makes its plan again, and refuses the plan if it differs. */
function isUnattended(run: TargetRun, yes: boolean, laterWave: boolean): boolean {
  // After waiting for the lock, an unattended run carries out a new plan, and that needs --yes.
  if (!hasChanges(run)) return yes || run.target.lockTimeoutMs === 0;
  return yes && !laterWave;
}

/** Runs the targets wave by wave. After a failure, what is under way finishes and nothing more starts. */
async function executeAll(runs: readonly TargetRun[], yes: boolean): Promise<void> {
  const waves = [...groupBy(runs, ({ target }) => target.wave)].sort(([a], [b]) => a - b);
  for (const [index, [, wave]] of waves.entries()) {
    await mapPool(wave, wave[0].target.parallel, async (run) => {
      if (!runs.some(hasEnded)) await run.execute(isUnattended(run, yes, index > 0));
      run.connection?.close();
    });
  }
  const culprit = runs.find(hasEnded);
  if (culprit) cancelPlanned(runs, culprit);
}

/** Takes planned runs to their outcomes, printing text on the way. Nothing is written unless every plan passed. */
async function review(invocation: Invocation, runs: readonly TargetRun[], yes: boolean): Promise<void> {
  refuseOverlaps(runs);
  const text = invocation.format === "text";
  const culprit = runs.find(hasEnded);
  if (culprit) {
    if (text) invocation.print(await plansText(runs, invocation.style));
    return cancelPlanned(runs, culprit);
  }
  const changing = runs.some(hasChanges);
  if (changing && !(await approve(invocation, runs, yes))) return;
  await executeAll(runs, yes);
  if (text) invocation.print(await resultsText(runs, invocation.style, changing));
}

/** The whole of a command that writes. With `--dry-run` it stops at the plan. */
export async function runTargets(
  invocation: Invocation,
  targets: readonly Target[],
  planner: Planner,
  { yes = false, dryRun = "none" }: Flags,
  asTargets?: boolean,
): Promise<number> {
  const writes = dryRun === "none";
  const runs = await (writes
    ? prepareAll(invocation, targets, planner, true)
    : showPlans(invocation, targets, planner));
  if (writes) await review(invocation, runs, yes);
  await reportPlans(invocation, runs, asTargets);
  return exitCode(runs);
}
