import { expect, test } from "vitest";
import { report } from "../../../tools/bench/report.js";

test("ratios compare medians with the fastest peer, which the floor is not", () => {
  const times = { set: [1, 9, 0.5], kubectl: [3, 5], helm: [6], floor: [0.25] };
  const results = Object.entries(times).flatMap(([tool, all]) =>
    all.map((seconds) => ({ tool, operation: "create", seconds, requests: 7, megabytes: seconds * 10 })),
  );
  const [seconds, ratios, , memory] = report(results, Object.keys(times), ["create"])
    .split("\n\n")
    .map((table) =>
      table
        .split("\n")
        .slice(2)
        .map((row) => Number(row.split("|")[2])),
    );
  expect(seconds).toEqual([1, 4, 6, 0.25]);
  expect(ratios).toEqual([4, 1, 0.67, 16]);
  expect(memory).toEqual([90, 50, 60, 3]);
});
