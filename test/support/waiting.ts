import { vi } from "vitest";

/** Tries until `check` neither throws nor returns false, and returns its result. */
export function eventually<T>(check: () => T | Promise<T>, timeout = 60_000): Promise<T> {
  const attempt = async (): Promise<T> => {
    const result = await check();
    if (result === false) throw new Error(`Still false after ${timeout} ms: ${check}`);
    return result;
  };
  return vi.waitFor(attempt, { timeout, interval: 100 });
}
