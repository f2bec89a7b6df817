import { setTimeout as sleep } from "node:timers/promises";
import type { SchedulePhase, Wait } from "../../core/plan/schedule.js";
import { growClaim, growStatefulSet } from "./growth.js";
import { prune } from "./prune.js";
import { recheck } from "./recheck.js";
import { createRecordNamespace, markNamespace } from "./record-namespace.js";
import { restoreAll } from "./restore.js";
import type { Run } from "./run.js";
import { verify } from "./verify.js";
import { untilPrunesGone, untilReady } from "./waits.js";
import { write } from "./write.js";

/** A new webhook takes effect when the server's own watch delivers it, and nothing shows when that is. */
const WEBHOOK_LAG_MS = 500;

/** Runs phases in order, and stops at the first that fails. What to do was decided by the schedule. */
export async function runPhases(run: Run, phases: readonly SchedulePhase[]): Promise<void> {
  try {
    for (const phase of phases) {
      run.phase = phase;
      await runPhase(run, phase);
    }
  } catch (error) {
    await run.catchUp().catch(() => {});
    throw error;
  }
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
      return recheck(run, phase.changes);
    case "write":
      run.progress("writing");
      return run.each(phase.changes, (change) => write(run, change, !phase.provisional.has(change.key)));
    case "prune":
      return run.each(phase.changes, (change) => prune(run, change));
    case "grow-claims":
      return run.each(phase.changes, (change) => growClaim(run, change));
    case "recreate-around-pods":
      return run.each(phase.changes, (change) => growStatefulSet(run, change));
    case "restore":
      return restoreAll(run, phase.stages);
    case "wait":
      return wait(run, phase);
  }
}

async function wait(run: Run, phase: Wait): Promise<void> {
  switch (phase.until) {
    case "ready":
      return phase.ifAsked && !run.options.wait ? undefined : untilReady(run, phase.keys, !phase.ifAsked);
    case "gone":
      return untilPrunesGone(run);
    case "managed-fields-merged":
      return run.catchUp();
    case "admission-loaded":
      return sleep(WEBHOOK_LAG_MS, undefined, { signal: run.options.signal });
    default:
      return phase satisfies never;
  }
}
