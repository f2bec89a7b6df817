import { setTimeout as sleep } from "node:timers/promises";
import { ApiError } from "../../cluster/api-error.js";
import { awaitsController, isBackendDown } from "../../core/rules/prerequisites.js";
import type { Run } from "./run.js";

const FIRST_PAUSE_MS = 50;
const MAX_PAUSE_MS = 2000;
const CACHE_MS = 3000;
const CONTROLLER_MS = 30_000;

/** For how long a refusal may be due to what this run has just written and the cluster has yet to take in. */
function patienceFor(refusal: ApiError, run: Run, justUnblocked: boolean): number {
  if (!run.touched) return 0;
  if (justUnblocked && isBackendDown(refusal)) return run.timeoutMs;
  if (refusal.unserved || awaitsController(refusal)) return Math.min(CONTROLLER_MS, run.timeoutMs);
  // Admission and validation work from caches, which follow a write within moments.
  return justUnblocked ? CACHE_MS : 0;
}

export async function retryWhileSettling<T>(
  run: Run,
  work: () => Promise<T>,
  justUnblocked = false,
): Promise<T> {
  const start = performance.now();
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(2 * pause, MAX_PAUSE_MS)) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof ApiError) || performance.now() - start >= patienceFor(error, run, justUnblocked))
        throw error;
      await sleep(pause, undefined, { signal: run.options.signal });
    }
  }
}
