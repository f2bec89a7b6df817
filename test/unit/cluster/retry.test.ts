import { expect, test } from "vitest";
import { retryAfterOf, warningsOf } from "../../../src/cluster/http/headers.js";
import { Retries } from "../../../src/cluster/http/retry.js";

function delays(...setback: Parameters<Retries["next"]>) {
  const retries = new Retries();
  const all = [];
  for (let delay = retries.next(...setback); delay !== undefined; delay = retries.next(...setback)) {
    all.push(delay);
  }
  return all;
}

test.each([
  ["throttled", 10],
  ["gateway", 5],
  ["dropped", 6],
] as const)("a %s request waits about twice as long each time, %i times", (setback, count) => {
  const waits = delays(setback, 0);
  expect(waits).toHaveLength(count);
  waits.forEach((wait, index) => {
    const most = Math.min(50 * 2 ** index, 3200);
    expect(wait).toBeGreaterThanOrEqual(most / 2);
    expect(wait).toBeLessThanOrEqual(most);
  });
});

test("a slow failure is tried once more, and no oftener", () => {
  expect(delays("gateway", 30_000)).toHaveLength(1);
});

test("Retry-After is obeyed for up to a minute in all", () => {
  const waits = delays("throttled", 0, 25_000);
  expect(waits).toHaveLength(2);
  expect(Math.min(...waits)).toBeGreaterThanOrEqual(25_000);
  expect(delays("throttled", 0, 3_600_000)).toEqual([]);
});

test("Retry-After is seconds, or a time on the server's clock", () => {
  const date = "Mon, 01 Jan 2001 00:00:00 GMT";
  expect(retryAfterOf({ "retry-after": "3" })).toBe(3000);
  expect(retryAfterOf({ "retry-after": "Mon, 01 Jan 2001 00:00:07 GMT", date })).toBe(7000);
  expect(retryAfterOf({ "retry-after": "soon", date })).toBeUndefined();
});

test("warnings keep their commas, quotes and accents, and a cache's are left out", () => {
  const header = String.raw`299 - "a, \"b\"", 110 cache "stale", 299 - "café" "Mon, 01 Jan 2001 00:00:00 GMT"`;
  expect(warningsOf(Buffer.from(header).toString("latin1"))).toEqual(['a, "b"', "café"]);
});
