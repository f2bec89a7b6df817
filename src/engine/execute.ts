import { setTimeout as sleep } from "node:timers/promises";
import { failOnError } from "../core/effects/effects.js";
import { inputError, TrueupError } from "../core/errors.js";
import { hideInError } from "../core/objects/hide-values.js";
import { planDifferences } from "../core/plan/approve.js";
import type { PlannedPrune } from "../core/plan/change.js";
import type { SchedulePhase } from "../core/plan/phase.js";
import { hasWork, type Plan, RunError } from "../core/plan/plan.js";
import { blockedError } from "../core/plan/public-plan.js";
import { completesFailedRun, isOutdated } from "../core/record/next-record.js";
import type { StackRecord } from "../core/record/record.js";
import { undoesOnFailure, whyNotUndone } from "../core/undo/reach.js";
import { updateParent } from "../inventory/applyset.js";
import { latestContent } from "../inventory/history.js";
import type { ExecuteOptions } from "./events.js";
import { runPhases } from "./execute/operations.js";
import { Run } from "./execute/run.js";
import { type LockedRecord, withLock } from "./execute/with-lock.js";
import { endsStack, type PreparedPlan, prepare } from "./plan.js";
import { interrupted } from "./session.js";

const RETRY_MS = 200;

/** Carries out a plan, and resolves to it with each change's state. Every expected failure is a `RunError`. */
export async function execute(shown: PreparedPlan, given: ExecuteOptions = {}): Promise<Plan> {
  let prepared = given.rollbackOnFailure ? withRollbackOnFailure(shown) : shown;
  const options = undoesOnFailure(prepared) || shown.request.waits ? { ...given, wait: true } : given;
  const deadline = performance.now() + (prepared.lockTimeoutMs ?? 0);
  try {
    checkRunnable(prepared);
    // A plan that was not made for a wait holds what the old pods use.
    const mayRelease = options.wait && !prepared.request.waits && prepared.held.length > 0;
    for (let fresh = options.unattended && !mayRelease; ; fresh = false) {
      if (!fresh) prepared = await planAgain(prepared, options, Math.max(0, deadline - performance.now()));
      try {
        return await carryOut(prepared, options);
      } catch (error) {
        const outrun =
          error instanceof RunError && error.code === "locked" && error.plan.outcome === "stopped";
        if (!outrun || performance.now() >= deadline) throw error;
        await sleep(RETRY_MS);
      }
    }
  } catch (error) {
    if (!(error instanceof TrueupError)) throw error;
    const hidden = hideInError(error, prepared.sensitiveValues);
    if (!(error instanceof RunError)) throw new RunError(hidden, prepared.plan);
    throw hidden === error ? error : new RunError(hidden, error.plan);
  }
}

function withRollbackOnFailure(prepared: PreparedPlan): PreparedPlan {
  const { request } = prepared;
  return { ...prepared, request: { ...request, options: { ...request.options, rollbackOnFailure: true } } };
}

function checkRunnable({ plan, request, refusal }: PreparedPlan): void {
  const blocked = refusal ?? blockedError(plan) ?? failOnError(plan, request.options);
  if (blocked) throw blocked;
  if (request.options.dryRun) throw inputError("a plan that was made as a dry-run cannot be carried out");
}

async function planAgain(
  before: PreparedPlan,
  options: ExecuteOptions,
  lockTimeoutMs: number,
): Promise<PreparedPlan> {
  const { connection, request, plan } = before;
  // The mode may have come from the record, which another run may have changed.
  const fixed = { ...request, options: { ...request.options, mode: plan.mode } };
  const now = await prepare(connection, fixed, { ...options, lockTimeoutMs }, plan.warnings);
  if (now.refusal) throw new RunError(now.refusal, now.plan);
  const differences = planDifferences(plan, now.plan, options.wait && !request.waits);
  // What runs beside the stack may have changed, and with it the effects of the same changes.
  const failing = failOnError(now.plan, request.options);
  if (failing) throw new RunError(failing, now.plan);
  if (differences.length > 0) {
    if (!options.unattended || request.saved) throw new TrueupError("stale", differences);
    options.onEvent?.({ type: "replanned", plan: now.plan });
  }
  const blocked = blockedError(now.plan);
  if (blocked) throw new RunError(blocked, now.plan);
  return now;
}

async function carryOut(prepared: PreparedPlan, options: ExecuteOptions): Promise<Plan> {
  const run = new Run(prepared, options);
  const { record, schedule } = prepared;
  let madeForRecord: readonly SchedulePhase[] = [];
  try {
    options.signal?.throwIfAborted();
    await runPhases(run, schedule.beforeLock);
    madeForRecord = schedule.beforeLock;
    if (record && (await needsLock(run, record))) {
      await withLock(run, record, (locked) => undoingFailure(run, locked.run(run, schedule.locked), locked));
    } else {
      await updateParent(run.writer, prepared, "grow");
      await undoingFailure(run, runPhases(run, schedule.locked));
      await updateParent(run.writer, prepared, "shrink");
    }
    await runPhases(run, schedule.afterLock);
    return run.report();
  } catch (error) {
    // If another run has the lock, what was made for the record is that run's to answer for.
    if (!(error instanceof TrueupError && error.code === "locked"))
      for (const phase of madeForRecord) if ("change" in phase) run.begin(phase.change);
    const cause = options.signal?.aborted ? interrupted() : error;
    throw cause instanceof TrueupError ? new RunError(cause, run.report()) : cause;
  } finally {
    run.close();
  }
}

/** A run that changes nothing takes the lock only to bring the record up to date. */
async function needsLock({ prepared, session }: Run, record: StackRecord): Promise<boolean> {
  const { plan, objects, options } = prepared;
  if (hasWork(plan) || endsStack(prepared)) return true;
  if (isOutdated(prepared, record) || completesFailedRun(prepared, record)) return true;
  // Finding out that the last run's manifests are lost costs a request, so only `--refresh` does.
  return Boolean(options.refresh) && objects.length > 0 && !(await latestContent(session.client, record));
}

/** Does a run's work, and undoes it if it fails and the run asks for that. The code of an undo is loaded only then. */
async function undoingFailure(run: Run, work: Promise<void>, locked?: LockedRecord): Promise<void> {
  try {
    await work;
  } catch (error) {
    if (!(error instanceof TrueupError) || !isToBeUndone(run, error)) throw error;
    const { undo } = await import("./undo/undo.js");
    const problems = await undo(run, locked).then(
      () => [],
      (trouble) => {
        if (!(trouble instanceof TrueupError)) throw trouble;
        return trouble.problems.map(({ message }) => ({ message: `the undo failed: ${message}` }));
      },
    );
    throw new TrueupError(error.code, [...error.problems, ...problems]);
  }
}

/** Whoever interrupts a run wants it to stop, and a run that has lost its lock may not write. */
function isToBeUndone(run: Run, error: TrueupError): boolean {
  const { prepared, options, results, phase, session } = run;
  if (!undoesOnFailure(prepared) || !phase || results.size === 0) return false;
  if (options.signal?.aborted || error.code === "locked") return false;
  const deletes = (state: "done" | "failed"): PlannedPrune[] =>
    prepared.prunes.filter(({ action, key }) => action === "delete" && results.get(key)?.state === state);
  const terminating =
    phase.op === "wait" && phase.until === "gone"
      ? deletes("failed")
      : run.terminating.map(({ change }) => change);
  const why = whyNotUndone(prepared.schedule, { phase, deleted: deletes("done"), terminating });
  if (why) session.warn(`nothing is undone, because the new version is ready and ${why}`);
  return !why;
}
