import { expect, test } from "vitest";
import { bcryptLike } from "../../../src/core/generated/bcrypt.js";
import { aligned, earlierName, nextRender } from "../../../src/core/generated/renders.js";
import { decoded, encoded, partsIn, templateOf } from "../../../src/core/generated/template.js";

const b64 = (text) => Buffer.from(text).toString("base64");
const parts = (first, other, live) => partsIn(templateOf(first, [other]), live);

test.each([
  ["salt=Ab3dEf\nlevel=1\n", "salt=Zq9xWv\nlevel=1\n", "salt=old123\nlevel=1\n", ["old123"]],
  [
    "db://Ab3dEf:Gh5jKl@db",
    "db://Zq9xWv:Ut7sRp@db",
    "db://user00:longerPassword@db",
    ["user00", "longerPassword"],
  ],
  ["v1Ab3dEf", "v1Zq9xWv", "v1old123", ["old123"]],
  ["k=a+b/cdef== x", "k=zyxwvu+t== x", "k=11/2233+== x", ["11/2233+=="]],
  [
    "at 2026-12-29T10:00:01Z.",
    "at 2026-12-29T10:00:02Z.",
    "at 2019-01-02T03:04:05+01:00.",
    ["2019-01-02T03:04:05+01:00"],
  ],
  [
    "Tue, 29 Dec 2026 10:00:01 UTC",
    "Tue, 29 Dec 2026 10:00:02 UTC",
    "Mon, 02 Jan 2006 15:04:05 MST",
    ["Mon, 02 Jan 2006 15:04:05 MST"],
  ],
  ["1.2.3-1798538401", "1.2.3-1798538402", "1.2.3-1600000000", ["1600000000"]],
  ["(c) 2026 us", "(c) 2028 us", "(c) 2019 us", ["2019"]],
  ["7 3 * * *", "41 3 * * *", "59 3 * * *", ["59"]],
])("%j and %j leave room for another generated part", (first, other, live, found) => {
  expect(parts(first, other, live)).toEqual(found);
});

test.each([
  ["salt=Ab3dEf\nlevel=2\n", "salt=Zq9xWv\nlevel=2\n", "salt=old123\nlevel=1\n"],
  ["salt=Ab3dEf\n", "salt=Zq9xWv\n", "salt=old123\nremoved=1\n"],
  ["salt=Ab3dEf", "salt=Zq9xWv", "salt=old123,removed=1"],
  ["v2Ab3dEf", "v2Zq9xWv", "v1old123"],
  ["Ab3dEf:2:Gh5jKl", "Zq9xWv:2:Ut7sRp", "old123:1:old456"],
  [
    '{"a":"x+y/z","n":2,"b":"Gh5jKl"}',
    '{"a":"qrs+t","n":2,"b":"Ut7sRp"}',
    '{"a":"abcde","n":1,"b":"old456"}',
  ],
  ["1.2.4-1798538401", "1.2.4-1798538402", "1.2.3-1600000000"],
  ["7 4 * * *", "41 4 * * *", "59 3 * * *"],
])("%j and %j show that the fixed part of %j was edited", (first, other, live) => {
  expect(parts(first, other, live)).toBeUndefined();
});

test("base64 is unwrapped at any depth and wrapped again, and random bytes are left as they are", () => {
  const text = b64(`{"auth":"${b64("robot:Ab3dEfGh5jKl")}","key":"/////////////////////w=="}`);
  expect(decoded(text, true)).toContain("robot:Ab3dEfGh5jKl");
  expect(encoded(decoded(text, true))).toBe(text);
});

test("bcrypt gives the hash that crypt(3) gives", () => {
  const hash = "$2a$05$CCCCCCCCCCCCCCCCCCCCC.E5YPO9kmyuRGyh0XouQYb4YMJKvyOeW";
  expect(bcryptLike(hash, "U*U")).toBe(hash);
  expect(bcryptLike(hash, "U*V")).not.toBe(hash);
  expect(bcryptLike(hash.replace("05", "31"), "U*U")).toBeUndefined();
});

test("a chart is rendered once if it matches, twice to create, thrice to overwrite, and more while that is uncertain", () => {
  const renders = (state) => {
    const asked: string[] = [];
    const progress = { overwriting: [], generating: false, uncertain: false, ...state };
    for (;;) {
      const next = nextRender({ ...progress, renders: asked.length + 1 });
      if (!next) return asked;
      asked.push(next);
    }
  };
  expect(renders({})).toEqual([]);
  expect(renders({ generating: true })).toEqual(["now"]);
  expect(renders({ overwriting: ["web:1.25.3"] })).toEqual(["now", "now"]);
  expect(renders({ overwriting: [1798538401] })).toEqual(["later", "later"]);
  expect(renders({ overwriting: ["0123456789abcdef".repeat(4)] })).toEqual(["now", "later"]);
  expect(renders({ uncertain: true })).toHaveLength(7);
});

test("an object with a generated name is found in another render, and among the members", () => {
  const job = (name) => ({
    object: { apiVersion: "batch/v1", kind: "Job", metadata: { name } },
    source: { file: "a", line: 1 },
  });
  const found = aligned([job("run-abcde"), job("fixed")], [job("fixed"), job("run-vwxyz")]);
  expect(found.map((each) => each?.metadata.name)).toEqual(["run-vwxyz", "fixed"]);
  const ref = (name, kind = "Job") => ({ group: "batch", kind, namespace: "a", name });
  const others = [ref("ran-12345"), ref("run-by-hand"), ref("run-12345", "CronJob")];
  expect(earlierName(ref("run-abcde"), ["run-vwxyz"], others)).toBeUndefined();
  expect(earlierName(ref("run-abcde"), ["run-vwxyz"], [...others, ref("run-12345")])).toEqual(
    ref("run-12345"),
  );
});
