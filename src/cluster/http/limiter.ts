import type { Call } from "./calls.js";

/** Limits the requests in flight. Like TCP, it halves under throttling and grows by one each full round. */
export class Limiter {
  readonly #most: number;
  readonly #waiting = new Set<() => void>();
  // One iterator for the queue's life: a new one would walk past every entry that was deleted before it.
  readonly #next = this.#waiting.values();
  #limit: number;
  #active = 0;
  #cutAt = Number.NEGATIVE_INFINITY;

  constructor(most: number) {
    this.#most = most;
    this.#limit = most;
  }

  /** Runs `work` when a slot is free, in order of arrival. */
  async run<T>(call: Call, work: () => Promise<T>): Promise<T> {
    let admitted = false;
    try {
      await call.wait<void>((resolve) => {
        const admit = (): void => {
          admitted = true;
          resolve();
        };
        this.#waiting.add(admit);
        this.#admit();
        return () => this.#waiting.delete(admit);
      });
      return await work();
    } finally {
      if (admitted) this.#active--;
      this.#admit();
    }
  }

  /** Hears the answer to a request that left at `sentAt`. */
  observe(throttled: boolean, sentAt: number): void {
    if (!throttled) {
      this.#limit = Math.min(this.#most, this.#limit + 1 / this.#limit);
    } else if (sentAt > this.#cutAt) {
      // Requests that left before the last cut say nothing about the new limit.
      this.#limit = Math.max(1, this.#limit / 2);
      this.#cutAt = performance.now();
    }
  }

  #admit(): void {
    while (this.#waiting.size > 0 && this.#active + 1 <= this.#limit) {
      const admit = this.#next.next().value;
      if (!admit) return;
      this.#waiting.delete(admit);
      this.#active++;
      admit();
    }
  }
}
