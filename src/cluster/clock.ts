/** The API server's clock, as its `Date` headers show it. It is never ahead, and at most about a second behind. */
export class ServerClock {
  #offset: number | undefined;

  observe(date: number | undefined): void {
    if (date !== undefined) this.#offset = Math.max(this.#offset ?? -Infinity, date - performance.now());
  }

  now(): number {
    return this.#offset === undefined ? Date.now() : performance.now() + this.#offset;
  }
}
