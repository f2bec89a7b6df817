import { ApiError } from "../../cluster/api-error.js";
import type { Client } from "../../cluster/client.js";
import { mapPool } from "../../core/collections.js";
import { TrueupError } from "../../core/errors.js";
import { blocksOn } from "../../core/guards/blocks.js";
import { type KubeObject, keyOf, type Ref, refOf } from "../../core/objects/object.js";
import { compareToApproved, staleProblem } from "../../core/plan/approve.js";
import {
  isPrune,
  isWrite,
  type PlannedChange,
  type PlannedObject,
  type PlannedPrune,
} from "../../core/plan/change.js";
import { hideInChange } from "../../core/plan/hide-in-plan.js";
import type { SchedulePhase } from "../../core/plan/phase.js";
import {
  type Change,
  type Held,
  type Hook,
  keyOfChange,
  type Plan,
  type Undo,
} from "../../core/plan/plan.js";
import { changeOf } from "../../core/plan/public-plan.js";
import { awaitedIn } from "../../core/plan/schedule.js";
import type { Result } from "../../core/record/next-record.js";
import { expires } from "../../core/rules/kinds.js";
import type { Sent } from "../../core/undo/select.js";
import type { ExecuteOptions, Phase } from "../events.js";
import type { PreparedPlan } from "../plan.js";
import { problemWith } from "../problems.js";
import { interrupted, Session } from "../session.js";
import { FirstStatuses } from "../wait/first-status.js";
import type { WatchedObject } from "../wait/watcher.js";

const DEFAULT_TIMEOUT_MS = 5 * 60_000;
/** After an abort, writes that are under way get this long to tell us how they ended. */
const GRACE_MS = 5000;

interface DeletedFirst {
  readonly change: PlannedChange;
  /** The keys of the changes that it makes way for. */
  readonly neededBy: readonly string[];
}

/** One carrying-out of one plan: its clients, and what has been done so far. */
export class Run {
  readonly session: Session;
  /** Writes the stack's own Secrets. It goes on after an abort, so that the record can be closed. */
  readonly recordClient: Client;
  /** Writes members, while the run holds the lock and has not been aborted. */
  readonly writer: Client;
  /** The desired objects, the prunes and the objects of hooks, by key. */
  readonly planned: ReadonlyMap<string, PlannedObject | PlannedPrune>;
  /** The server's answers about the changes that it could not judge when the plan was made, by key. */
  readonly verified = new Map<string, PlannedObject>();
  /** The objects that were deleted ahead of other changes, by key. */
  readonly deletedFirst = new Map<string, DeletedFirst>();
  /** The copies of its own bindings that the run has made and not yet deleted, by key. */
  readonly copies = new Map<string, Ref>();
  readonly results = new Map<string, Result>();
  /** The object that each started hook wrote, by the id of the hook. */
  readonly hookObjects = new Map<string, KubeObject>();
  /** The planned deletes that were still in use when their turn came, by key. */
  readonly held = new Map<string, Held>();
  /** Pruned objects whose finalizers have yet to run. */
  readonly terminating: (WatchedObject & { readonly change: PlannedPrune })[] = [];
  /** The keys of expiring Jobs that are to be awaited and have not been seen to succeed. */
  readonly unfinishedJobs: Set<string>;
  readonly firstStatuses: FirstStatuses;
  /** The revision that records the run, once it is stored. */
  revision: number | undefined;
  /** The last write that was sent for each object, by key. An undo starts from these. */
  readonly sent = new Map<string, Sent>();
  /** The phase that is under way, or in which the run failed. */
  phase: SchedulePhase | undefined;
  /** What was put back after the run failed. */
  undo: Undo | undefined;
  /** Stops the writes by throwing. */
  checkLock: () => void = () => {};
  readonly #pending: Promise<void>[] = [];
  readonly #late = new AbortController();
  #grace: NodeJS.Timeout | undefined;

  constructor(
    readonly prepared: PreparedPlan,
    readonly options: ExecuteOptions,
  ) {
    const { connection, request, plan, objects, prunes } = prepared;
    this.planned = new Map(
      [...(prepared.hooks?.started ?? []).map(({ change }) => change), ...objects, ...prunes].map((each) => [
        each.key,
        each,
      ]),
    );
    const awaited = awaitedIn(prepared.schedule, options.wait === true);
    const expiring = objects.filter((each) => isWrite(each) && expires(each.manifest));
    this.unfinishedJobs = new Set(expiring.map(({ key }) => key).filter((key) => awaited.has(key)));
    this.session = new Session(connection, options, request, plan.warnings);
    const existing = new Set(objects.map(({ live }) => live?.metadata.uid));
    this.firstStatuses = new FirstStatuses(
      this.session,
      (object) => this.results.has(keyOf(refOf(object))) && !existing.has(object.metadata.uid),
    );
    this.recordClient = this.session.client.with({ writable: true, signal: undefined });
    const beforeWrite = (): void => {
      if (options.signal?.aborted) throw interrupted();
      this.checkLock();
    };
    this.session.conceal([...this.planned.values()], prepared.policy.mask);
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

  /** A desired object, or one that it depends on, as the run last saw it. */
  lastSeen(key: string): WatchedObject | undefined {
    const planned = this.verified.get(key) ?? this.planned.get(key);
    const object = this.results.get(key)?.object ?? planned?.live;
    return planned && object ? { resource: planned.resource, object } : this.prepared.outside.get(key);
  }

  withoutHeld<T extends PlannedChange>(changes: readonly T[]): readonly T[] {
    return changes.filter(({ key }) => !this.held.has(key));
  }

  /** Says that the change may have had an effect. */
  begin({ key }: PlannedChange): void {
    if (!this.results.has(key)) this.results.set(key, { state: "failed" });
  }

  /**
   * Sends a request that changes the object. If an attempt gets no answer the change has begun, whatever stops it then:
   * the record must not forget an object that may exist.
   */
  async send<T>(change: PlannedChange, request: (client: Client) => Promise<T>): Promise<T> {
    let attempts = 0;
    const beforeWrite = (): void => {
      // An abort lets a change that is under way finish: a recreate must not end with the delete.
      const underWay = attempts > 0 || this.results.has(change.key);
      if (this.options.signal?.aborted && !underWay) throw interrupted();
      this.checkLock();
      attempts++;
    };
    try {
      return await request(this.writer.with({ beforeWrite }));
    } catch (error) {
      if (attempts > (error instanceof ApiError ? 1 : 0)) this.begin(change);
      throw error;
    }
  }

  progress(phase: Phase): void {
    const { changes, plan } = this.prepared;
    this.session.progress(phase, this.results.size, changes.length + plan.hooks.length);
  }

  /** Throws `stale` unless what the object needs now is the approved change, or that change with its details filled in. */
  checkApproved(approved: PlannedChange, now: PlannedChange): void {
    const blocks = blocksOn(now, this.prepared.guardContext);
    const comparison = compareToApproved(changeOf(approved, []), changeOf(now, blocks));
    if (comparison.result === "different")
      throw new TrueupError("stale", [staleProblem(now.ref, comparison.why)]);
  }

  finish(planned: PlannedChange, result?: Omit<Result, "state">): void {
    this.results.set(planned.key, { ...result, state: "done" });
    this.progress(isPrune(planned) ? "pruning" : "writing");
    this.options.onEvent?.({
      type: "change",
      change: { ...hideInChange(changeOf(planned, []), this.prepared.sensitiveValues), state: "done" },
    });
  }

  /** Works on changes side by side. After a failure no more are started, and every failure is reported. */
  async each<T extends PlannedChange>(
    changes: readonly T[],
    work: (change: T) => Promise<void>,
  ): Promise<void> {
    const failures: TrueupError[] = [];
    await mapPool(changes, this.session.width, async (change) => {
      if (failures.length > 0) return;
      try {
        await work(change);
      } catch (error) {
        if (!(error instanceof TrueupError)) throw error;
        if (error instanceof ApiError || error.code === "connection") this.begin(change);
        failures.push(
          error instanceof ApiError ? new TrueupError("server", [problemWith(error, change)]) : error,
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
  meanwhile(change: PlannedChange, work: () => Promise<void>): void {
    const pending = this.each([change], work);
    pending.catch(() => {});
    this.#pending.push(pending);
  }

  async catchUp(): Promise<void> {
    const outcomes = await Promise.allSettled(this.#pending.splice(0));
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  }

  /** The plan with what became of each change. */
  report(): Plan {
    const { plan } = this.prepared;
    const changes = plan.changes
      .filter((change) => !this.held.has(keyOfChange(change)))
      .map(
        (change): Change => ({
          ...change,
          state: this.results.get(keyOfChange(change))?.state ?? "skipped",
        }),
      );
    const hooks = plan.hooks.map((hook, index): Hook => {
      const { id = "", change } = this.prepared.hooks?.started[index] ?? {};
      const state = this.results.get(id)?.state;
      return state && change ? { ...hook, name: change.ref.name, state } : { ...hook, state: "skipped" };
    });
    return {
      ...plan,
      hooks,
      outcome: "applied",
      warnings: this.session.warnings,
      changes,
      held: [...plan.held, ...this.held.values()],
      summary: { ...plan.summary, delete: plan.summary.delete - this.held.size },
      ...(this.revision && { revision: this.revision }),
      ...(this.undo && { undo: this.undo }),
    };
  }
}
