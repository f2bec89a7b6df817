/** One request, from the queue to its last retry. It waits for one thing at a time, and can be stopped. */
export class Call {
  #stopped: { readonly reason: unknown } | undefined;
  #interrupt: ((reason: unknown) => void) | undefined;

  throwIfStopped(): void {
    if (this.#stopped) throw this.#stopped.reason;
  }

  /** Like `new Promise`, but `start` may return what undoes its work if the call is stopped first. */
  wait<T>(
    start: (resolve: (value: T) => void, reject: (reason: unknown) => void) => (() => void) | undefined,
  ): Promise<T> {
    return new Promise((resolve, reject) => {
      this.throwIfStopped();
      const undo = start(resolve, reject);
      this.#interrupt = (reason) => {
        reject(reason);
        undo?.();
      };
      // `start` runs the caller's hooks, which may have stopped the call.
      if (this.#stopped) this.#interrupt(this.#stopped.reason);
    });
  }

  sleep(milliseconds: number): Promise<void> {
    return this.wait((resolve) => {
      const timer = setTimeout(resolve, milliseconds);
      return () => clearTimeout(timer);
    });
  }

  stop(reason: unknown): void {
    if (this.#stopped) return;
    this.#stopped = { reason };
    this.#interrupt?.(reason);
  }
}

interface Group {
  readonly calls: Set<Call>;
  readonly onAbort: () => void;
}

/** The calls under way. Thousands may share a signal, so each signal gets one listener for all of them. */
export class Calls {
  readonly #groups = new Map<AbortSignal | undefined, Group>();

  begin(signal: AbortSignal | undefined): Call {
    signal?.throwIfAborted();
    let group = this.#groups.get(signal);
    if (!group) {
      const calls = new Set<Call>();
      const onAbort = (): void => {
        for (const call of calls) call.stop(signal?.reason);
      };
      group = { calls, onAbort };
      this.#groups.set(signal, group);
      signal?.addEventListener("abort", onAbort);
    }
    const call = new Call();
    group.calls.add(call);
    return call;
  }

  end(call: Call, signal: AbortSignal | undefined): void {
    const group = this.#groups.get(signal);
    if (!group?.calls.delete(call) || group.calls.size > 0) return;
    this.#groups.delete(signal);
    signal?.removeEventListener("abort", group.onAbort);
  }

  stopAll(reason: unknown): void {
    for (const { calls } of this.#groups.values()) for (const call of calls) call.stop(reason);
  }
}
