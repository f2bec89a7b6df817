interface Backoff {
  readonly firstMs: number;
  readonly maxMs: number;
}

/** The pause after this many earlier retries. It doubles each time. */
export function backoffMs({ firstMs, maxMs }: Backoff, retries: number): number {
  return Math.min(firstMs * 2 ** retries, maxMs);
}
