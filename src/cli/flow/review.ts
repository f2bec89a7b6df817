// Plan everything, show it, ask once, execute: for one stack or for many clusters.
import { isatty } from "node:tty";
import { groupBy, mapPool } from "../../core/collections.js";
import { TrueupError } from "../../core/errors.js";
import { printable } from "../../render/escape.js";
import type { Style } from "../../render/rows.js";
import { wasStarted } from "../../render/summary.js";
import { heading, paragraphs, planText, resultText } from "../../render/text.js";
import { count } from "../../render/words.js";
import type { Flags } from "../flags/values.js";
import type { Invocation } from "../invocation.js";
import type { Job } from "./job.js";
import { JobRun, type Planner } from "./job-run.js";
import { type Ask, openTerminal } from "./prompt.js";
import { exitCode, reportPlans, targetPlans } from "./report.js";

const hasChanges = ({ plan }: JobRun): boolean => plan.changes.length > 0;
const hasEnded = ({ plan }: JobRun): boolean => plan.outcome === "failed" || plan.outcome === "stopped";

export async function prepareAll(
  invocation: Invocation,
  jobs: readonly Job[],
  planner: Planner,
  writes: boolean,
): Promise<JobRun[]> {
  const runs = jobs.map((job) => new JobRun(invocation, job));
  await mapPool(runs, jobs[0]?.parallel ?? 1, (run) => run.prepare(planner, writes));
  return runs;
}

/** Two targets with one stack would prune each other's objects. */
export function refuseSharedStacks(runs: readonly JobRun[]): void {
  const connected = runs.filter(({ connection }) => connection);
  for (const same of groupBy(connected, (run) => `${run.plan.stack} on ${run.connection?.server}`)) {
    const [place, sharing] = same;
    const error = new TrueupError(
      "input",
      `these targets are all the stack ${place}; give each its own stack`,
    );
    if (sharing.length > 1) for (const run of sharing) run.end(error);
  }
}

/** The plans as text. One that failed before it had any change has nothing to show. */
export async function plansText(runs: readonly JobRun[], style: Style, proceeding = false): Promise<string> {
  const texts = runs
    .filter((run) => hasChanges(run) || !hasEnded(run))
    .map(async ({ job, plan }) => {
      const label = runs.length > 1 ? `${heading(`${job.target}:`, style)} ` : "";
      return label + (await planText(plan, style, proceeding));
    });
  return paragraphs(...(await Promise.all(texts)));
}

/** Shows the plans and, without `--yes`, asks. Resolves with whether to go on. */
async function approve(invocation: Invocation, runs: readonly JobRun[], yes: boolean): Promise<boolean> {
  const changing = runs.filter(hasChanges);
  const ask: Ask | undefined = yes
    ? async () => true
    : openTerminal(runs.some(({ job }) => job.sources.includes("-")));
  if (invocation.format === "text")
    invocation.print(await plansText(runs, invocation.style, ask !== undefined));
  // Nobody is asked about a plan that went only into a file or a pipe.
  if (ask && !yes && (invocation.format !== "text" || (!isatty(1) && isatty(2)))) {
    invocation.note(await plansText(runs, invocation.noteStyle, true));
  }
  const where =
    changing.length > 1 ? count(changing.length, "target") : printable(changing[0]?.plan.context ?? "");
  if (await ask?.(`Make these changes on ${where}?`, invocation.signal)) return true;
  const why = ask
    ? "not confirmed; nothing was changed"
    : "there is no terminal to ask on; add --yes to go ahead";
  for (const run of changing) run.end(new TrueupError("unconfirmed", why));
  return false;
}

function holdBack(runs: readonly JobRun[], culprit: JobRun): void {
  const error = new TrueupError(
    "blocked",
    `not started, because ${culprit.job.target} ${culprit.plan.outcome}`,
  );
  for (const run of runs) if (run.plan.outcome === "planned") run.end(error);
}

/** Otherwise the engine makes the plan again, and refuses it if it differs. */
function isUnattended(run: JobRun, yes: boolean, laterWave: boolean): boolean {
  // After waiting for the lock, an unattended run carries out a new plan, and that needs --yes.
  if (!hasChanges(run)) return yes || run.job.lockTimeoutMs === 0;
  return yes && !laterWave;
}

/** Wave by wave. After a failure, what is under way finishes and nothing more starts. */
async function executeAll(runs: readonly JobRun[], yes: boolean): Promise<void> {
  const waves = [...groupBy(runs, ({ job }) => job.wave)].sort(([a], [b]) => a - b);
  for (const [index, [, wave]] of waves.entries()) {
    await mapPool(wave, wave[0].job.parallel, async (run) => {
      if (!runs.some(hasEnded)) await run.execute(isUnattended(run, yes, index > 0));
    });
  }
  const culprit = runs.find(hasEnded);
  if (culprit) holdBack(runs, culprit);
}

async function resultsText(runs: readonly JobRun[], style: Style, shown: boolean): Promise<string> {
  const several = runs.length > 1;
  const texts = runs.map(async (run) => {
    const { plan, job, replanned } = run;
    const again =
      replanned &&
      `The stack changed while this run waited for its lock.\n${await planText(plan, style, true)}`;
    const result = hasChanges(run) && wasStarted(plan) && (!several || hasEnded(run)) && resultText(plan);
    const text = [again, result].filter(Boolean).join("\n");
    return text && (several ? `\n${heading(`${job.target}:`, style)} ${text}` : text);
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

/** Takes planned runs to their outcomes, printing text on the way. Nothing is written unless every plan passed. */
export async function review(invocation: Invocation, runs: readonly JobRun[], yes: boolean): Promise<void> {
  const text = invocation.format === "text";
  const culprit = runs.find(hasEnded);
  if (culprit) {
    if (text) invocation.print(await plansText(runs, invocation.style));
    return holdBack(runs, culprit);
  }
  const changing = runs.some(hasChanges);
  if (changing && !(await approve(invocation, runs, yes))) return;
  await executeAll(runs, yes);
  if (text) invocation.print(await resultsText(runs, invocation.style, changing));
}

/** The whole of a command that writes. With `--dry-run` it stops at the plan. */
export async function runJobs(
  invocation: Invocation,
  jobs: readonly Job[],
  planner: Planner,
  { yes = false, dryRun = "none" }: Flags,
  asTargets?: boolean,
): Promise<number> {
  const runs = await prepareAll(invocation, jobs, planner, dryRun === "none");
  refuseSharedStacks(runs);
  if (dryRun === "none") await review(invocation, runs, yes);
  else if (invocation.format === "text") invocation.print(await plansText(runs, invocation.style));
  await reportPlans(invocation, runs, asTargets);
  return exitCode(runs.map(({ plan }) => plan));
}
