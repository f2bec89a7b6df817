import { setTimeout as sleep } from "node:timers/promises";
import { ApiError, attempt } from "../../cluster/api-error.js";
import { backoffMs } from "../../core/backoff.js";
import { type Problem, TrueupError } from "../../core/errors.js";
import { kindOf } from "../../core/objects/object.js";
import { backendPart, type Deferral, type DownBackend, type PlannedChange } from "../../core/plan/change.js";
import { awaitsController, exceedsQuota, isBackendDown, isPolicyDenial } from "../../core/rules/refusals.js";
import { recordAddress, writeRecord } from "../../inventory/stack-record.js";
import { unwritable } from "../dry-run/record.js";
import { problemWith, withAdvice } from "../problems.js";
import type { Run } from "./run.js";
import { untilReady } from "./waits.js";

const BACKOFF = { firstMs: 50, maxMs: 2000 };
const CACHE_MS = 3000;
const CONTROLLER_MS = 30_000;

/** Admission reads a quota's status, where a controller lowers the count after a delete, and copies a new limit. */
const hasMadeRoom = ({ deletedFirst, sent }: Run): boolean =>
  deletedFirst.size > 0 ||
  [...sent.values()].some(({ before }) => before && kindOf(before) === "ResourceQuota");

/** For how long a refusal may be due to what this run has just written and the cluster has yet to take in. */
function settlingTimeFor(refusal: ApiError, run: Run, justUnblocked: boolean): number {
  if (run.results.size === 0) return 0;
  if (justUnblocked && isBackendDown(refusal)) return run.timeoutMs;
  if (refusal.unserved || awaitsController(refusal)) return Math.min(CONTROLLER_MS, run.timeoutMs);
  if (exceedsQuota(refusal) && hasMadeRoom(run)) return Math.min(CONTROLLER_MS, run.timeoutMs);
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

/** Repeats a request of a change that was deferred, while its cause may still be on its way out. */
export async function whenAdmitted<T>(run: Run, change: PlannedChange, work: () => Promise<T>): Promise<T> {
  const isAwaited = (refusal: ApiError): boolean =>
    "manifest" in change && change.unserved !== undefined && (refusal.unserved || isBackendDown(refusal));
  const patience = (refusal: ApiError): number =>
    isAwaited(refusal) ? run.timeoutMs : settlingTimeFor(refusal, run, true);
  const answer = await attempt(retryWhile(patience, work, run.options.signal));
  if (!(answer instanceof ApiError)) return answer;
  throw change.deferral
    ? await stillRefused(
        run,
        problemWith(answer, change),
        answer,
        backendPart(change.deferral) ?? change.deferral,
      )
    : answer;
}

const WAS_HIDDEN =
  "The backend that was down hid this refusal. Run again: the plan then shows the way past it, if there is one";

/** Throws the error, with what would end the wait if it is that of a change whose backend never came. */
export async function explained(run: Run, change: PlannedChange, error: unknown): Promise<never> {
  const deferral = backendPart(change.deferral);
  throw deferral && error instanceof ApiError && isBackendDown(error)
    ? await stillRefused(run, problemWith(error, change), error, deferral)
    : error;
}

/** What to throw when a deferred change is still refused: the server's words, and what would end the wait. */
async function stillRefused(
  run: Run,
  problem: Problem,
  refusal: ApiError,
  { backend, advice }: Pick<Deferral, "backend" | "advice">,
): Promise<TrueupError> {
  if (!backend || !isBackendDown(refusal)) {
    const next = advice ?? (backend && isPolicyDenial(refusal) ? WAS_HIDDEN : undefined);
    return new TrueupError(refusal.unserved ? "not-ready" : "server", [withAdvice(problem, next)]);
  }
  const causes = await untilReady(run, backend.workloads, true, 0).then(
    () => [],
    (error) => (error instanceof TrueupError ? error.problems : []),
  );
  const now = causes.map((cause) => ({ ...cause, message: cause.message.replace(" after 0s:", ":") }));
  return new TrueupError("not-ready", [...now, withAdvice(problem, backend.advice)]);
}

/** A webhook that has a say in the record has to answer, or be gone, before the run can go on or end. */
export async function untilRecordWritable(run: Run, backend: DownBackend | undefined): Promise<void> {
  const { stack } = run.prepared.policy;
  if (!stack) return;
  const { client } = run.session;
  const probe = async () => writeRecord(client, stack, await client.get(recordAddress(stack)), {});
  const patience = (refusal: ApiError): number => (isBackendDown(refusal) ? run.timeoutMs : 0);
  // A conflict is with the lock's renewal, and comes before admission has had its say.
  const answer = await attempt(
    retryWhile((refusal) => (refusal.status === 409 ? 1000 : patience(refusal)), probe, run.options.signal),
  );
  if (answer instanceof ApiError && isBackendDown(answer))
    throw await stillRefused(run, unwritable(stack, answer), answer, { backend });
}
