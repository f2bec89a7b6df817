/** Limits the requests in flight. Like TCP, it halves under throttling and grows by one each full round. */
export class Limiter {
  readonly #most: number;
  readonly #waiting = new Set<() => void>();
  #limit: number;
  #active = 0;
  #cutAt = Number.NEGATIVE_INFINITY;

  constructor(most: number) {
    this.#most = most;
    this.#limit = most;
  }

  /** Runs `work` when a slot is free, in order of arrival. */
  async run<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    if (this.#waiting.size === 0 && this.#hasRoom()) this.#active++;
    else await this.#turn(signal);
    try {
      return await work();
    } finally {
      this.#active--;
      for (const admit of this.#waiting) {
        if (!this.#hasRoom()) break;
        admit();
      }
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

  #hasRoom(): boolean {
    return this.#active + 1 <= this.#limit;
  }

  #turn(signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        this.#waiting.delete(admit);
        reject(signal.reason);
      };
      const admit = (): void => {
        this.#waiting.delete(admit);
        signal.removeEventListener("abort", leave);
        this.#active++;
        resolve();
      };
      this.#waiting.add(admit);
      signal.addEventListener("abort", leave, { once: true });
    });
  }
}
