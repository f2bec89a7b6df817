import { backoffMs } from "../../core/backoff.js";

type Setback = "throttled" | "gateway" | "dropped";

const BACKOFF = { firstMs: 50, maxMs: 3200 };
/** The most that one request waits in all when the server asks it to. */
const MAX_WAIT_MS = 60_000;
/** `milliseconds` counts the retries' own time too, so that slow failures are not repeated as often. */
const BUDGETS: Readonly<Record<Setback, { readonly retries: number; readonly milliseconds: number }>> = {
  throttled: { retries: 10, milliseconds: MAX_WAIT_MS },
  // Short, because a dead aggregated API answers 503 for ever.
  gateway: { retries: 5, milliseconds: 2000 },
  dropped: { retries: 6, milliseconds: 4000 },
};

/** A 500 that names no time to come back is final: it is how server-side apply refuses an unknown field. */
export function setbackOf(status: number, retryAfter: number | undefined): Setback | undefined {
  if (status === 429 || (status >= 500 && retryAfter !== undefined)) return "throttled";
  return status >= 502 && status <= 504 ? "gateway" : undefined;
}

/** What one request has used of its retries. */
export class Retries {
  readonly #used = new Map<Setback, { retries: number; milliseconds: number }>();

  /** The wait before the next attempt, or `undefined` to give up. `took` is the failed attempt's time. */
  next(setback: Setback, took: number, retryAfter?: number): number | undefined {
    const before = this.#used.get(setback);
    const retries = before?.retries ?? 0;
    const spent = before ? before.milliseconds + took : 0;
    const backoff = backoffMs(BACKOFF, retries);
    // The jitter keeps requests that failed together from returning together.
    const delay = (retryAfter ?? 0) + backoff * (0.5 + Math.random() / 2);
    const budget = BUDGETS[setback];
    if (retries === budget.retries || spent + (retryAfter ?? delay) > budget.milliseconds) return undefined;
    this.#used.set(setback, { retries: retries + 1, milliseconds: spent + delay });
    return delay;
  }
}
