import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, TrueupError } from "../../core/errors.js";
import type { SchedulePhase, Wait } from "../../core/plan/phase.js";
import { deleteAhead, putBack } from "./delete-first.js";
import { growClaim, growStatefulSet } from "./growth.js";
import { clearHooks, deleteHooks, runHooks } from "./hooks.js";
import { announce, copyBinding, pruneTogether } from "./own-rights.js";
import { prune } from "./prune.js";
import { recheck } from "./recheck.js";
import { restoreAll } from "./restore.js";
import type { Run } from "./run.js";
import { untilRecordWritable } from "./settling.js";
import { untilPrunesGone, untilReady, untilUnused } from "./waits.js";
import { createRecordNamespace, markNamespace, verify, write } from "./write.js";

/** A new webhook takes effect when the server's own watch delivers it, and nothing shows when that is. */
const WEBHOOK_LAG_MS = 500;

/** Runs phases in order, and stops at the first that fails. What to do was decided by the schedule. */
export async function runPhases(run: Run, phases: readonly SchedulePhase[]): Promise<void> {
  let attempts: readonly (readonly SchedulePhase[])[] = [];
  try {
    for (const phase of phases) {
      run.phase = phase;
      if (phase.op === "on-failure") attempts = phase.attempts;
      await runPhase(run, phase);
    }
  } catch (error) {
    await run.catchUp().catch(() => {});
    const notes = await putBack(run);
    await afterFailure(run, attempts);
    if (notes.length > 0 && error instanceof TrueupError && !run.options.signal?.aborted)
      throw new TrueupError(error.code, [...error.problems, ...notes]);
    for (const note of notes) run.session.warn(note);
    throw error;
  }
}

/** A run that was interrupted writes no more, and one that stopped before its first write has nothing to answer for. */
async function afterFailure(run: Run, attempts: readonly (readonly SchedulePhase[])[]): Promise<void> {
  if (run.options.signal?.aborted || run.results.size === 0) return;
  const failed = run.phase;
  for (const attempt of attempts)
    await runPhases(run, attempt).catch((trouble) => run.session.warn(messageOf(trouble)));
  run.phase = failed;
}

function runPhase(run: Run, phase: SchedulePhase): Promise<void> {
  switch (phase.op) {
    case "create-namespace":
      return run.each([phase.change], (change) => createRecordNamespace(run, change));
    case "mark-namespace":
      return run.each([phase.change], (change) => markNamespace(run, change));
    case "verify":
      return run.each(phase.changes, (change) => verify(run, change));
    case "recheck":
      return recheck(run, run.withoutHeld(phase.changes));
    case "write":
      run.progress("writing");
      return run.each(phase.changes, (change) => write(run, change, !phase.provisional.has(change.key)));
    case "prune":
      return run.each(run.withoutHeld(phase.changes), (change) => prune(run, change));
    case "grow-claims":
      return run.each(phase.changes, (change) => growClaim(run, change));
    case "recreate-around-pods":
      return run.each(phase.changes, (change) => growStatefulSet(run, change));
    case "restore":
      return restoreAll(run, phase.stages);
    case "run-hooks":
      return runHooks(run, phase.hooks);
    case "delete-hooks":
      return deleteHooks(run, phase);
    case "clear-hooks":
      return clearHooks(run, phase.hooks);
    case "on-failure":
      return Promise.resolve();
    case "delete-first":
      return run.each(phase.changes, (change) =>
        deleteAhead(run, change, phase.neededBy.get(change.key) ?? []),
      );
    case "verify-and-write":
      return run.each(phase.changes, (change) => verify(run, change).then(() => write(run, change, true)));
    case "copy-bindings":
      return run.each(phase.changes, (copy) => copyBinding(run, copy));
    case "prune-together":
      return pruneTogether(run, phase.changes, phase.copies);
    case "announce":
      return announce(run, phase.changes);
    case "wait":
      return wait(run, phase);
  }
}

async function wait(run: Run, phase: Wait): Promise<void> {
  switch (phase.until) {
    case "ready":
      run.options.signal?.throwIfAborted();
      return phase.ifAsked && !run.options.wait
        ? undefined
        : untilReady(run, phase.keys, phase.ifAsked === undefined);
    case "unused":
      return run.options.wait ? untilUnused(run, phase.prunes) : undefined;
    case "gone":
      return untilPrunesGone(run);
    case "managed-fields-merged":
      return run.catchUp();
    case "admission-loaded":
      return sleep(WEBHOOK_LAG_MS, undefined, { signal: run.options.signal });
    case "record-writable":
      return untilRecordWritable(run, phase.backend);
    default:
      return phase satisfies never;
  }
}
