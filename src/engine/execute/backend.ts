import { ApiError, attempt } from "../../cluster/api-error.js";
import { type Problem, TrueupError } from "../../core/errors.js";
import { backendPart, type Deferral, type DownBackend, type PlannedChange } from "../../core/plan/change.js";
import { isBackendDown } from "../../core/rules/refusals.js";
import { recordAddress, writeRecord } from "../../inventory/stack-record.js";
import { unwritable } from "../dry-run/record.js";
import { problemWith, withAdvice } from "../problems.js";
import type { Run } from "./run.js";
import { retryWhile, settlingTimeFor } from "./settling.js";
import { untilReady } from "./waits.js";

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

/** What to throw when a deferred change is still refused: the server's words, and what would end the wait. */
async function stillRefused(
  run: Run,
  problem: Problem,
  refusal: ApiError,
  { backend, advice }: Pick<Deferral, "backend" | "advice">,
): Promise<TrueupError> {
  if (!backend || !isBackendDown(refusal))
    return new TrueupError(refusal.unserved ? "not-ready" : "server", [withAdvice(problem, advice)]);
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
