import { ApiError } from "../../cluster/api-error.js";
import type { Client } from "../../cluster/client.js";
import { mapPool } from "../../core/collections.js";
import { type Problem, problemOf, TrueupError } from "../../core/errors.js";
import { describe, type KubeObject, keyOf, refOf } from "../../core/objects/object.js";
import {
  isPrune,
  isWrite,
  type PlannedChange,
  type PlannedObject,
  type PlannedPrune,
  refOfStep,
} from "../../core/plan/change.js";
import { hideInChange } from "../../core/plan/hide-in-plan.js";
import type { Change, Plan } from "../../core/plan/plan.js";
import { changeOf } from "../../core/plan/public-plan.js";
import type { PreparedPlan } from "../../core/plan/request.js";
import { expires } from "../../core/rules/kinds.js";
import { healthOf } from "../../core/rules/readiness.js";
import type { ExecuteOptions } from "../events.js";
import { problemWith, withoutSecrets } from "../problems.js";
import { interrupted, Session } from "../session.js";
import { FirstStatuses } from "../wait/first-status.js";
import { type WatchedObject, waitUntilGone, waitUntilReady } from "../wait/wait.js";

const DEFAULT_TIMEOUT_MS = 5 * 60_000;
/** After an abort, writes that are under way get this long to tell us how they ended. */
const GRACE_MS = 5000;

export interface Written {
  readonly object: KubeObject;
  /** Nobody else had a hand in it, so its fingerprint may be kept. */
  readonly settled: boolean;
}

const keyOfStep = (step: PlannedChange): string => (isPrune(step) ? step.key : step.key);

/** One carrying-out of one plan: its clients, and what has been done so far. */
export class Run {
  readonly prepared: PreparedPlan;
  readonly options: ExecuteOptions;
  readonly session: Session;
  /** Writes the stack's own Secrets. It goes on after an abort, so that the record can be closed. */
  readonly recordClient: Client;
  /** Writes members, while the run holds the lock and has not been aborted. */
  readonly writer: Client;
  readonly written = new Map<string, Written>();
  /** Expiring Jobs that are to be awaited and have not been seen to succeed. Once they are gone, they must not count as done. */
  readonly unfinishedJobs: Set<string>;
  /** Stops the writes by throwing. */
  checkLock: () => void = () => {};
  readonly #states = new Map<string, "done" | "failed">();
  readonly #pending: Promise<void>[] = [];
  #stepsByKey: ReadonlyMap<string, PlannedObject | PlannedPrune> | undefined;
  readonly #firstStatuses: FirstStatuses;
  readonly #late = new AbortController();
  #grace: NodeJS.Timeout | undefined;

  constructor(prepared: PreparedPlan, options: ExecuteOptions) {
    const { connection, request, plan } = prepared;
    this.prepared = prepared;
    this.options = options;
    const awaited = new Set(prepared.stages.flatMap(({ awaits }) => awaits));
    const expiring = prepared.steps.filter((step) => isWrite(step) && expires(step.manifest));
    this.unfinishedJobs = new Set(
      expiring.map(({ key }) => key).filter((key) => options.wait || awaited.has(key)),
    );
    this.session = new Session(connection, options, request.kubectl, plan.warnings);
    const existing = new Set(prepared.steps.map(({ live }) => live?.metadata.uid));
    this.#firstStatuses = new FirstStatuses(
      this.session,
      (object) => this.written.has(keyOf(refOf(object))) && !existing.has(object.metadata.uid),
    );
    this.recordClient = this.session.client.with({ writable: true, signal: undefined });
    const beforeWrite = (): void => {
      if (options.signal?.aborted) throw interrupted();
      this.checkLock();
    };
    this.session.conceal([...prepared.steps, ...prepared.prunes.flat()], prepared.guardContext.policy.mask);
    this.session.setSensitiveValues(prepared.sensitiveValues);
    this.writer = this.recordClient.with({ signal: this.#late.signal, beforeWrite });
    options.signal?.addEventListener("abort", this.#onAbort);
  }

  readonly #onAbort = (): void => {
    this.#grace = setTimeout(() => this.#late.abort(interrupted()), GRACE_MS);
  };

  close(): void {
    clearTimeout(this.#grace);
    this.options.signal?.removeEventListener("abort", this.#onAbort);
  }

  get timeoutMs(): number {
    return this.options.timeoutMs ?? DEFAULT_TIMEOUT_MS;
  }

  /** Whether any change was made, or may have been. */
  get touched(): boolean {
    return this.#states.size > 0;
  }

  stateOf(key: string): NonNullable<Change["state"]> {
    return this.#states.get(key) ?? "skipped";
  }

  /** A step counts as failed from the moment that it may have had an effect, until it is done. */
  begin(step: PlannedChange): void {
    if (!this.#states.has(keyOfStep(step))) this.#states.set(keyOfStep(step), "failed");
  }

  /**
   * Sends a request that changes the step's object. If an attempt gets no answer the step has
   * begun, whatever stops it then: the record must not forget an object that may exist.
   */
  async change<T>(step: PlannedChange, request: (client: Client) => Promise<T>): Promise<T> {
    let attempts = 0;
    const beforeWrite = (): void => {
      // An abort lets a step that is under way finish: a recreate must not end with the delete.
      const underWay = attempts > 0 || this.#states.has(keyOfStep(step));
      if (this.options.signal?.aborted && !underWay) throw interrupted();
      this.checkLock();
      attempts++;
    };
    try {
      return await request(this.writer.with({ beforeWrite }));
    } catch (error) {
      if (attempts > (error instanceof ApiError ? 1 : 0)) this.begin(step);
      throw error;
    }
  }

  finish(step: PlannedChange): void {
    this.#states.set(keyOfStep(step), "done");
    const { stages, prunes } = this.prepared;
    const total = [...stages.map(({ steps }) => steps), ...prunes].reduce(
      (sum, { length }) => sum + length,
      0,
    );
    this.session.progress(isPrune(step) ? "pruning" : "writing", this.#states.size, total);
    this.options.onEvent?.({
      type: "change",
      change: { ...hideInChange(changeOf(step, []), this.prepared.sensitiveValues), state: "done" },
    });
  }

  /** Works on steps side by side. After a failure no more are started, and every failure is reported. */
  async each<T extends PlannedChange>(steps: readonly T[], work: (step: T) => Promise<void>): Promise<void> {
    const failures: TrueupError[] = [];
    await mapPool(steps, this.session.width, async (step) => {
      if (failures.length > 0) return;
      try {
        await work(step);
      } catch (error) {
        if (!(error instanceof TrueupError)) throw error;
        if (error instanceof ApiError || error.code === "connection") this.begin(step);
        failures.push(
          error instanceof ApiError ? new TrueupError("server", [problemWith(error, step)]) : error,
        );
      }
    });
    const [first] = failures;
    const problems = new Map(
      failures.flatMap((failure) => failure.problems).map((problem) => [problem.message, problem]),
    );
    if (first) throw new TrueupError(first.code, [...problems.values()]);
  }

  /** Starts work that later stages need not wait for. `catchUp` awaits it, and throws its failure. */
  meanwhile(step: PlannedChange, work: () => Promise<void>): void {
    const pending = this.each([step], work);
    pending.catch(() => {});
    this.#pending.push(pending);
  }

  async catchUp(): Promise<void> {
    const outcomes = await Promise.allSettled(this.#pending.splice(0));
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  }

  async untilReady(objects: readonly WatchedObject[], betweenWaves: boolean): Promise<void> {
    const expiring = objects.map(({ object }) => object).filter(expires);
    const settle = (isPending: (object: KubeObject) => boolean): void => {
      for (const object of expiring)
        this.unfinishedJobs[isPending(object) ? "add" : "delete"](keyOf(refOf(object)));
    };
    settle((object) => healthOf(object).state !== "ready");
    await this.#waiting(({ timeoutMs, onProgress }) =>
      waitUntilReady(this.session.client, objects, {
        timeoutMs,
        betweenWaves,
        firstStatuses: this.#firstStatuses,
        onProgress: (progress) => {
          const pending = new Set(progress.pending.map(({ ref }) => keyOf(ref)));
          settle((object) => pending.has(keyOf(refOf(object))));
          onProgress?.(progress);
        },
      }),
    );
    settle(() => false);
  }

  async untilGone(objects: readonly WatchedObject[]): Promise<void> {
    await this.#waiting((options) => waitUntilGone(this.session.client, objects, options));
  }

  async #waiting(wait: (options: Parameters<typeof waitUntilGone>[2]) => Promise<void>): Promise<void> {
    try {
      await wait({
        timeoutMs: this.timeoutMs,
        onProgress: ({ done, total, pending: [first] }) =>
          this.session.progress(
            "waiting",
            done,
            total,
            first && this.#relay(problemOf(first.ref, `(${first.reason})`)).message,
          ),
      });
    } catch (error) {
      if (!(error instanceof TrueupError)) throw error;
      throw new TrueupError(
        error.code,
        error.problems.map((problem) => this.#relay(problem)),
      );
    }
  }

  /** An object's conditions and events can quote its secret values. */
  #relay(problem: Problem): Problem {
    const { ref, reason } = problem;
    const { steps, prunes } = this.prepared;
    this.#stepsByKey ??= new Map([...steps, ...prunes.flat()].map((step) => [keyOf(refOfStep(step)), step]));
    const about = ref && this.#stepsByKey.get(keyOf(ref));
    return ref && reason && about ? problemOf(ref, withoutSecrets(reason, about)) : problem;
  }

  /** The plan with what became of each change. */
  report(): Plan {
    const { plan, stages, prunes } = this.prepared;
    const keys = [...stages.flatMap(({ steps }) => steps), ...prunes.flat()].map(keyOfStep);
    const changes = plan.changes.map((change, index) => ({
      ...change,
      state: this.stateOf(keys[index] ?? ""),
    }));
    return { ...plan, outcome: "applied", warnings: this.session.warnings, changes };
  }
}

export function staleError(
  step: PlannedChange,
  what = "it has changed since the plan was made",
): TrueupError {
  return new TrueupError("stale", `${describe(refOfStep(step))}: ${what}. Plan again.`);
}
