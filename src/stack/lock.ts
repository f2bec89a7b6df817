import { randomUUID } from "node:crypto";
import { unless } from "../cluster/api-error.js";
import type { Client } from "../cluster/client.js";
import type { ServerClock } from "../cluster/clock.js";
import { orNothing, TrueupError } from "../core/errors.js";
import { equal, parseJson, textAt } from "../core/objects/json.js";
import { type Stack, stackText } from "../core/objects/marks.js";
import { withoutNulls } from "../core/objects/normalize.js";
import type { KubeObject } from "../core/objects/object.js";
import { type Encoded, recordAddress, type StackRecord, writeRecord } from "./record.js";

const LOCK = "trueup/lock";
const LIFE_MS = 15_000;
const RENEW_MS = 3000;
/** We stop this long before others may take over, for the clock's lag and for requests on their way. */
const MARGIN_MS = 4000;
const ATTEMPTS = 5;

function lockField(secret: KubeObject | undefined, field: "id" | "holder" | "expires"): string | undefined {
  return textAt(
    orNothing(() => parseJson(secret?.metadata.annotations?.[LOCK] ?? "")),
    field,
  );
}

/** Who holds the lock now. One that claims to outlast any real lock has been edited, and does not count. */
export function holderOf(secret: KubeObject | undefined, clock: ServerClock): string | undefined {
  const left = Date.parse(lockField(secret, "expires") ?? "") - clock.now();
  return left > 0 && left < 4 * LIFE_MS ? (lockField(secret, "holder") ?? "another run") : undefined;
}

export function lockedError(stack: Stack, holder: string, waited = false): TrueupError {
  const advice = waited ? "Give it a longer" : "Wait for it with";
  return new TrueupError(
    "locked",
    `stack ${stackText(stack)} is locked by ${holder}. ${advice} --lock-timeout; ` +
      `the lock of a run that has died expires within ${LIFE_MS / 1000} seconds.`,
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
  /** On both clocks: one stands still while the machine sleeps, and the other can be set back. */
  #goodUntil = { steady: 0, wall: 0 };
  #lost = false;
  #timer: NodeJS.Timeout | undefined;
  #renewal: Promise<unknown> | undefined;

  /** `client` is writable, and outlives the run's abort signal so that the lock can be freed. */
  constructor(client: Client, clock: ServerClock, record: StackRecord, holder: string) {
    this.#client = client.with({ urgent: true });
    this.#clock = clock;
    this.#stack = record.stack;
    this.#secret = record.secret;
    this.#holder = holder;
  }

  /** Throws `locked` unless the record is free, and still the one that the plan was made from. */
  async take(grown: Encoded): Promise<void> {
    if (holderOf(this.#secret, this.#clock) || !(await this.#hold(this.#client, grown))) {
      const holder = holderOf(this.#secret, this.#clock);
      if (holder) throw lockedError(this.#stack, holder);
      throw new TrueupError(
        "locked",
        `another run changed stack ${stackText(this.#stack)} after the plan was made. Run again.`,
      );
    }
    this.#timer = setInterval(() => {
      this.#renewal ??= this.#renew();
    }, RENEW_MS);
  }

  /** Runs right before each write leaves. */
  readonly check = (): void => {
    if (!this.isHeld()) throw this.#lostError();
  };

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
    await this.#renewal;
  }

  /** Whether the record named this run when it was last seen. */
  #isOurs(): boolean {
    return lockField(this.#secret, "id") === this.#id;
  }

  isHeld(): boolean {
    this.#lost ||= performance.now() > this.#goodUntil.steady || Date.now() > this.#goodUntil.wall;
    return !this.#lost;
  }

  #lostError(): TrueupError {
    return new TrueupError(
      "locked",
      `this run lost the lock of stack ${stackText(this.#stack)} and has stopped writing. Run again.`,
    );
  }

  async #renew(): Promise<void> {
    const client = this.#client.with({ signal: AbortSignal.timeout(RENEW_MS) });
    // A renewal that fails is tried again on the next tick, and the lock lapses if none gets through.
    const held = await Promise.resolve(this.isHeld() && this.#hold(client, {})).catch(() => true);
    this.#lost ||= !held;
    this.#renewal = undefined;
  }

  async #hold(client: Client, change: Partial<Encoded>): Promise<boolean> {
    const good = LIFE_MS - MARGIN_MS;
    const until = { steady: performance.now() + good, wall: Date.now() + good };
    const expires = new Date(this.#clock.now() + LIFE_MS).toISOString();
    const lock = JSON.stringify({ id: this.#id, holder: this.#holder, expires });
    const held = await this.#write(client, {
      ...change,
      annotations: { ...change.annotations, [LOCK]: lock },
    });
    if (held) this.#goodUntil = until;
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
