import { setTimeout as sleep } from "node:timers/promises";
import { ApiError } from "../../cluster/api-error.js";
import { backoffMs } from "../../core/backoff.js";
import { awaitsController, exceedsQuota, isBackendDown } from "../../core/rules/refusals.js";
import type { Run } from "./run.js";

const BACKOFF = { firstMs: 50, maxMs: 2000 };
const CACHE_MS = 3000;
const CONTROLLER_MS = 30_000;

/** For how long a refusal may be due to what this run has just written and the cluster has yet to take in. */
export function settlingTimeFor(refusal: ApiError, run: Run, justUnblocked: boolean): number {
  if (run.results.size === 0) return 0;
  if (justUnblocked && isBackendDown(refusal)) return run.timeoutMs;
  if (refusal.unserved || awaitsController(refusal)) return Math.min(CONTROLLER_MS, run.timeoutMs);
  // A controller takes a deleted object off a quota's count.
  if (run.deletedFirst.size > 0 && exceedsQuota(refusal)) return Math.min(CONTROLLER_MS, run.timeoutMs);
  // Admission and validation work from caches, which follow a write within moments.
  return justUnblocked ? CACHE_MS : 0;
}

export function retryWhileSettling<T>(run: Run, work: () => Promise<T>, justUnblocked = false): Promise<T> {
  return retryWhile((refusal) => settlingTimeFor(refusal, run, justUnblocked), work, run.options.signal);
}

/** Repeats the work for as many milliseconds as `patience` allows for its latest refusal. */
export async function retryWhile<T>(
  patience: (refusal: ApiError) => number,
  work: () => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  const start = performance.now();
  for (let retries = 0; ; retries++) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof ApiError) || performance.now() - start >= patience(error)) throw error;
      await sleep(backoffMs(BACKOFF, retries), undefined, { signal });
    }
  }
}
