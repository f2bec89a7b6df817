import { randomUUID } from "node:crypto";
import { unless } from "../cluster/api-error.js";
import type { Client } from "../cluster/client.js";
import { Postponed, type ServerClock } from "../cluster/transport.js";
import { orNothing, TrueupError } from "../core/errors.js";
import { equal, parseJson, textAt } from "../core/objects/json.js";
import { type Stack, stackText } from "../core/objects/marks.js";
import { withoutNulls } from "../core/objects/normalize.js";
import type { KubeObject } from "../core/objects/object.js";
import type { StackRecord } from "../core/record/record.js";
import { type Encoded, recordAddress, writeRecord } from "./stack-record.js";

const LOCK = "trueup/lock";
const LIFE_MS = 15_000;
/** Where writes are slow, a lock lasts this many times as long as the last one took. It must outlast two. */
const WRITES_IN_A_LIFE = 4;
/** Every release ignores a lock that has a minute or more left. */
const MAX_LIFE_MS = 58_000;
const RENEW_MS = 3000;
/** The API server gives up on a write after 34 s, and on a webhook after at most 30 s. */
const MAX_WRITE_MS = 35_000;
/** We stop this long before others may take over, for the clock's lag and for requests on their way. */
const MARGIN_MS = 4000;
const ATTEMPTS = 5;

function lockField(secret: KubeObject | undefined, field: "id" | "holder" | "expires"): string | undefined {
  return textAt(
    orNothing(() => parseJson(secret?.metadata.annotations?.[LOCK] ?? "")),
    field,
  );
}

/** Who holds the lock now. A lock that says it outlasts any real lock has been edited, and does not count. */
export function holderOf(secret: KubeObject | undefined, clock: ServerClock): string | undefined {
  const left = Date.parse(lockField(secret, "expires") ?? "") - clock.now();
  return left > 0 && left < 4 * LIFE_MS ? (lockField(secret, "holder") ?? "another run") : undefined;
}

export function lockedError(stack: Stack, holder: string, waited = false): TrueupError {
  const advice = waited ? "Give it a longer" : "Wait for it with";
  return new TrueupError(
    "locked",
    `stack ${stackText(stack)} is locked by ${holder}. ${advice} --lock-timeout; ` +
      `the lock of a run that has died expires within ${LIFE_MS / 1000} seconds, or a minute where writes are slow.`,
  );
}

/** The right to change a stack. It lives in the record, so taking it and growing the record are one write. */
export class Lock {
  readonly #client: Client;
  readonly #clock: ServerClock;
  readonly #stack: Stack;
  readonly #holder: string;
  readonly #id = randomUUID();
  #secret: KubeObject | undefined;
  /** When the lock lapses, on both clocks: one stands still while the machine sleeps, and the other can be set back. */
  #goodUntil = { steady: 0, wall: 0 };
  #lost = false;
  #timer: NodeJS.Timeout | undefined;
  /** When the latest renewal left, and how long the latest one that got through took. */
  #sentAt = 0;
  #latency = 0;
  /** The renewals that are under way. They name one version of the record, so only one can get through. */
  readonly #renewals = new Map<AbortController, Promise<void>>();

  /** `client` is writable, and outlives the run's abort signal so that the lock can be freed. */
  constructor(client: Client, clock: ServerClock, record: StackRecord, holder: string) {
    this.#client = client.with({ urgent: true });
    this.#clock = clock;
    this.#stack = record.stack;
    this.#secret = record.secret;
    this.#holder = holder;
  }

  /** Stores the grown index. Throws `locked` unless the record is ours, or free and as the plan read it. */
  async take(grown: Encoded): Promise<void> {
    if (this.#timer) {
      // After a takeover the version at hand is the other run's, and a write to it would get through.
      if ((await this.isHeld()) && this.#isOurs() && (await this.#hold(this.#client, grown))) return;
      throw this.#lostError();
    }
    if (holderOf(this.#secret, this.#clock) || !(await this.#hold(this.#client, grown))) {
      const holder = holderOf(this.#secret, this.#clock);
      if (holder) throw lockedError(this.#stack, holder);
      throw new TrueupError(
        "locked",
        `another run changed stack ${stackText(this.#stack)} after the plan was made. Run again.`,
      );
    }
    let tickedAt = performance.now();
    this.#timer = setInterval(() => {
      // A process that was paused for longer than a lock lasts does not count on a renewal from before.
      this.#lost ||= performance.now() - tickedAt > LIFE_MS - MARGIN_MS && this.#hasLapsed();
      tickedAt = performance.now();
      // A renewal that is overdue may be slow or lost. It is left to finish, and another is sent beside it.
      const due = this.#renewals.size === 0 || tickedAt - this.#sentAt > 2 * this.#latency;
      if (due && !this.#lost && !this.#hasLapsed()) this.#renew();
    }, RENEW_MS);
    this.#keepUp();
  }

  /** Runs right before each write leaves. */
  readonly check = (): void => {
    const news = this.#pendingRenewal();
    if (news) throw new Postponed(news);
    if (this.#lost) throw this.#lostError();
  };

  /** Whether nobody else has had the stack since this run took it. */
  async isHeld(): Promise<boolean> {
    for (let news = this.#pendingRenewal(); news; news = this.#pendingRenewal()) await news;
    return !this.#lost;
  }

  /** Stores the index and frees the lock in one write. Even a lapsed lock may do so while nobody has taken it. */
  async release(final: Encoded): Promise<void> {
    await this.stop();
    const change = { ...final, annotations: { ...final.annotations, [LOCK]: null } };
    const freed = this.#isOurs() && (await this.#write(this.#client, change));
    // Our own write, whose answer was lost, looks like someone else's.
    if (!freed && !equal(this.#secret?.data, withoutNulls(final.data))) throw this.#lostError();
  }

  async deleteRecord(): Promise<void> {
    await this.stop();
    const address = recordAddress(this.#stack);
    for (let attempts = 0; attempts < ATTEMPTS && this.#isOurs(); attempts++) {
      const { uid = "", resourceVersion } = this.#secret?.metadata ?? {};
      const deleted = this.#client.delete(address, { uid, resourceVersion }).then(() => true);
      this.#secret = (await unless([404, 409], deleted)) ? undefined : await this.#client.get(address);
    }
    if (this.#secret) throw this.#lostError();
  }

  async stop(): Promise<void> {
    clearInterval(this.#timer);
    this.#timer = undefined;
    // A renewal that gets through all the same looks to the next write like a renewal whose answer was lost.
    this.#cancelRenewals();
    await Promise.all(this.#renewals.values());
  }

  /** Whether the record named this run when it was last seen. */
  #isOurs(): boolean {
    return lockField(this.#secret, "id") === this.#id;
  }

  #hasLapsed(): boolean {
    return performance.now() > this.#goodUntil.steady || Date.now() > this.#goodUntil.wall;
  }

  /**
   * A lock that has lapsed is lost, unless a renewal is still under way: if that gets through, the record
   * has not changed, so nobody has taken the lock. In that case this returns the wait for news.
   */
  #pendingRenewal(): Promise<void> | undefined {
    if (this.#lost || !this.#hasLapsed()) return undefined;
    if (this.#renewals.size > 0) return Promise.race(this.#renewals.values());
    this.#lost = true;
    return undefined;
  }

  #lostError(): TrueupError {
    return new TrueupError(
      "locked",
      `this run lost the lock of stack ${stackText(this.#stack)} and has stopped writing. Run again.`,
    );
  }

  #renew(): void {
    const own = new AbortController();
    const deadline = setTimeout(() => own.abort(), MAX_WRITE_MS);
    const renewal = this.#hold(this.#client.with({ signal: own.signal }), {})
      // A renewal that fails is tried again on the next tick, and the lock lapses if none gets through.
      .catch(() => undefined)
      .then((held) => {
        clearTimeout(deadline);
        this.#renewals.delete(own);
        if (held === undefined || own.signal.aborted) return;
        this.#lost ||= !held;
        this.#cancelRenewals();
        this.#keepUp();
      });
    this.#renewals.set(own, renewal);
  }

  /** After a slow write much of the lock's life is over, so the next renewal does not wait for a tick. */
  #keepUp(): void {
    if (this.#timer && !this.#lost && this.#latency >= RENEW_MS) this.#renew();
  }

  #cancelRenewals(): void {
    for (const renewal of this.#renewals.keys()) renewal.abort();
  }

  async #hold(client: Client, change: Partial<Encoded>): Promise<boolean> {
    const life = Math.min(Math.max(LIFE_MS, WRITES_IN_A_LIFE * this.#latency), MAX_LIFE_MS);
    const sentAt = performance.now();
    this.#sentAt = sentAt;
    const until = { steady: sentAt + life - MARGIN_MS, wall: Date.now() + life - MARGIN_MS };
    const expires = new Date(this.#clock.now() + life).toISOString();
    const lock = JSON.stringify({ id: this.#id, holder: this.#holder, expires });
    const held = await this.#write(client, {
      ...change,
      annotations: { ...change.annotations, [LOCK]: lock },
    });
    if (held) {
      this.#goodUntil = until;
      this.#latency = performance.now() - sentAt;
    }
    return held;
  }

  /** A compare-and-swap. A record that moved but still holds our lock was moved by an answer that we lost. */
  async #write(client: Client, change: Partial<Encoded>): Promise<boolean> {
    for (let attempts = 0; attempts < ATTEMPTS; attempts++) {
      const refusals = this.#secret ? [404, 409] : [409];
      const written = await unless(refusals, writeRecord(client, this.#stack, this.#secret, change));
      this.#secret = written ?? (await client.get(recordAddress(this.#stack)));
      if (written || !this.#isOurs()) return written !== undefined;
    }
    return false;
  }
}
