import fc from "fast-check";
import { expect, test } from "vitest";
import { Limiter } from "../../../src/cluster/http/limiter.js";

const never = new AbortController().signal;

async function width(limiter: Limiter) {
  let active = 0;
  let most = 0;
  const work = async () => {
    most = Math.max(most, ++active);
    await new Promise(setImmediate);
    active--;
  };
  await Promise.all(Array.from({ length: 10 }, () => limiter.run(never, work)));
  return most;
}

test("one burst of 429s halves the limit once, later ones take it to 1, and answers restore it", async () => {
  const limiter = new Limiter(8);
  const sentAt = performance.now();
  for (let count = 0; count < 8; count++) limiter.observe(true, sentAt);
  expect(await width(limiter)).toBe(4);
  for (let count = 0; count < 8; count++) limiter.observe(true, Number.POSITIVE_INFINITY);
  expect(await width(limiter)).toBe(1);
  for (let count = 0; count < 100; count++) limiter.observe(false, sentAt);
  expect(await width(limiter)).toBe(8);
});

test("work starts in order, and neither failures nor aborts lose a slot", async () => {
  const decisions = fc.array(fc.constantFrom("passes", "fails", "aborted"), { maxLength: 20 });
  await fc.assert(
    fc.asyncProperty(fc.integer({ min: 1, max: 5 }), decisions, async (most, jobs) => {
      const limiter = new Limiter(most);
      const started: number[] = [];
      const runs = jobs.map((decision, index) => {
        const stop = new AbortController();
        const run = limiter.run(stop.signal, async () => {
          started.push(index);
          if (decision === "fails") throw new Error(decision);
        });
        if (decision === "aborted") stop.abort();
        return run;
      });
      await Promise.allSettled(runs);
      expect(started).toEqual([...jobs.keys()].filter((index) => index < most || jobs[index] !== "aborted"));
      expect(await width(limiter)).toBe(most);
    }),
    { seed: 1 },
  );
});
