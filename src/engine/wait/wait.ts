import { hasStatus } from "../../cluster/api-error.js";
import type { Client } from "../../cluster/client.js";
import { mapPool } from "../../core/collections.js";
import { type Problem, problemOf, TrueupError } from "../../core/errors.js";
import { type KubeObject, type Ref, refOf } from "../../core/objects/object.js";
import { failed, type Health } from "../../core/rules/readiness/health.js";
import { type FirstStatuses, firstStatus } from "./first-status.js";
import { type Goal, gone, type Judging, readiness } from "./goals.js";
import { type Listener, type WatchedObject, Watcher, within } from "./watcher.js";

export interface Progress {
  readonly done: number;
  readonly total: number;
  readonly pending: readonly { readonly ref: Ref; readonly reason: string }[];
}

interface WaitEntry extends WatchedObject {
  last: KubeObject;
  health: Health;
  /** Why the latest read failed, if it did. */
  unread?: string;
}

/** Where each awaited object stands. One that has reached the goal, or failed, is not judged again. */
class WaitState implements Listener<WaitEntry> {
  readonly entries: readonly WaitEntry[];
  onChange: ((entry: WaitEntry) => void) | undefined;
  readonly #goal: Goal;

  constructor(objects: readonly WatchedObject[], goal: Goal) {
    this.#goal = goal;
    this.entries = objects.map(({ resource, object }) => ({
      resource,
      object,
      last: object,
      health: goal.atStart(object),
    }));
  }

  inState(state: Health["state"]): WaitEntry[] {
    return this.entries.filter(({ health }) => health.state === state);
  }

  progress(): Progress {
    const pending = this.entries
      .filter(({ health }) => health.state !== "ready")
      .map(({ object, health }) => ({ ref: refOf(object), reason: health.reason }));
    return { done: this.entries.length - pending.length, total: this.entries.length, pending };
  }

  needs(entry: WaitEntry): boolean {
    return entry.health.state === "progressing";
  }

  async see(client: Client, entry: WaitEntry, seen: KubeObject | undefined): Promise<void> {
    entry.unread = undefined;
    if (seen && seen.metadata.uid === entry.object.metadata.uid) {
      entry.last = seen;
      this.#set(entry, await this.#goal.present(client, seen, entry.object));
    } else {
      this.#set(entry, await this.#goal.absent(client, { resource: entry.resource, object: entry.last }));
    }
  }

  miss(entry: WaitEntry, error: TrueupError): void {
    if (hasStatus(error, 403)) this.#set(entry, failed(`it cannot be read: ${error.message}`));
    else entry.unread = error.message;
  }

  #set(entry: WaitEntry, health: Health): void {
    if (health.state === entry.health.state && health.reason === entry.health.reason) return;
    entry.health = health;
    this.onChange?.(entry);
  }
}

export interface WaitOptions extends Judging {
  /** With 0, the objects are read once. */
  readonly timeoutMs: number;
  /** With this, new custom resources get a while to report a first status. */
  readonly firstStatuses?: FirstStatuses;
  /** Called at the start, at most ten times a second after that, and at the end. Never if there is no wait. */
  readonly onProgress?: (progress: Progress) => void;
}

const PROGRESS_MS = 100;
/** The time, past the deadline, for one last read, and again for finding causes. */
const GRACE_MS = 5000;
const MAX_EXPLAINED = 20;

/** Throws `not-ready` with the objects that failed or, when time runs out, with all that are not ready. */
export async function waitUntilReady(
  client: Client,
  objects: readonly WatchedObject[],
  options: WaitOptions,
): Promise<void> {
  const { timeoutMs, firstStatuses } = options;
  const deadline = performance.now() + timeoutMs;
  const left = (): number => Math.max(0, deadline - performance.now());
  const goal = readiness(options);
  await waitFor(goal, client, objects, options, timeoutMs);

  // This comes second, because the controller that owes the status may be among the objects above.
  const owed = (await firstStatuses?.owed(objects, options.ruleOf)) ?? [];
  if (!firstStatuses || owed.length === 0) return;
  const [patience, time] = [firstStatuses.timeFor(owed), left()];
  const waitState = await watch(firstStatus, client, owed, options, Math.min(patience, time));
  if (time < patience || waitState.inState("failed").length > 0)
    await conclude(firstStatus, client, waitState, timeoutMs);
  for (const { object } of waitState.inState("progressing")) firstStatuses.reportMissing(object);
  const reported = waitState.inState("ready").map(({ resource, last }) => ({ resource, object: last }));
  await waitFor(goal, client, reported, options, left());
}

/** An object is gone when nothing has its name, or something with another UID does. */
export function waitUntilGone(
  client: Client,
  objects: readonly WatchedObject[],
  options: WaitOptions,
): Promise<void> {
  return waitFor(gone, client, objects, options, options.timeoutMs);
}

export async function waitFor(
  goal: Goal,
  client: Client,
  objects: readonly WatchedObject[],
  options: WaitOptions,
  milliseconds: number,
): Promise<void> {
  await conclude(goal, client, await watch(goal, client, objects, options, milliseconds), options.timeoutMs);
}

/** Follows the objects until all have reached the goal, one has failed or the time is over. */
async function watch(
  goal: Goal,
  client: Client,
  objects: readonly WatchedObject[],
  options: WaitOptions,
  milliseconds: number,
): Promise<WaitState> {
  client.signal?.throwIfAborted();
  const waitState = new WaitState(objects, goal);
  const undecided = (): boolean =>
    waitState.inState("failed").length === 0 && waitState.inState("progressing").length > 0;
  if (undecided()) {
    const watcher = new Watcher(waitState);
    const report = (): void => options.onProgress?.(waitState.progress());
    let timer: NodeJS.Timeout | undefined;
    report();
    await within(client, milliseconds, (scoped, stop) => {
      waitState.onChange = ({ health }) => {
        if (health.state === "failed") stop();
        timer ??= setTimeout(() => {
          timer = undefined;
          report();
        }, PROGRESS_MS);
      };
      return watcher.follow(scoped, waitState.entries).finally(() => {
        waitState.onChange = undefined;
        clearTimeout(timer);
      });
    });
    // A watch may have gone silent, and the verdict must rest on the present state.
    if (undecided()) await within(client, GRACE_MS, (scoped) => watcher.readOnce(scoped, waitState.entries));
    report();
  }
  return waitState;
}

async function conclude(goal: Goal, client: Client, waitState: WaitState, timeoutMs: number): Promise<void> {
  const failures = waitState.inState("failed");
  const culprits = failures.length > 0 ? failures : waitState.inState("progressing");
  if (culprits.length === 0) return;
  const verdict = failures.length > 0 ? "failed" : `${goal.unmet} after ${duration(timeoutMs)}`;
  throw new TrueupError("not-ready", await problemsOf(client, goal, culprits, verdict));
}

async function problemsOf(
  client: Client,
  goal: Goal,
  culprits: readonly WaitEntry[],
  verdict: string,
): Promise<Problem[]> {
  const causes = new Map<WaitEntry, readonly string[] | undefined>();
  await within(client, GRACE_MS, (scoped) =>
    mapPool(culprits.slice(0, MAX_EXPLAINED), MAX_EXPLAINED, async (entry) => {
      if (!entry.unread) causes.set(entry, await goal.explain?.(scoped, entry.last, entry.health.reason));
    }),
  );
  return culprits.map((entry) => {
    const more = entry.unread ? [`it could not be read again: ${entry.unread}`] : (causes.get(entry) ?? []);
    const why = [entry.health.reason, ...more].join("; ");
    return problemOf(refOf(entry.object), `${verdict}: ${why}`);
  });
}

function duration(milliseconds: number): string {
  const minutes = milliseconds / 60_000;
  return minutes > 0 && Number.isInteger(minutes) ? `${minutes}m` : `${Math.round(milliseconds / 100) / 10}s`;
}
