import { setMaxListeners } from "node:events";
import type { Client } from "../../cluster/client.js";

const MAX_TIMER_MS = 2 ** 31 - 1;

/**
 * Runs `work` with a client that stops after a time, or when `stop` is called, and resolves to
 * `undefined` if that cut the work short. The outer client's signal rejects with its reason.
 */
export async function within<T>(
  client: Client,
  milliseconds: number,
  work: (client: Client, stop: () => void) => Promise<T>,
): Promise<T | undefined> {
  const own = new AbortController();
  const signal = AbortSignal.any(client.signal ? [client.signal, own.signal] : [own.signal]);
  // Each kind and namespace listens to it while it pauses.
  setMaxListeners(0, signal);
  const stop = (): void => own.abort();
  const timer = setTimeout(stop, Math.min(milliseconds, MAX_TIMER_MS));
  try {
    return await work(client.with({ signal }), stop);
  } catch (error) {
    client.signal?.throwIfAborted();
    if (signal.aborted && error instanceof Error && error.name === "AbortError") return undefined;
    throw error;
  } finally {
    clearTimeout(timer);
  }
}
