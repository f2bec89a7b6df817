import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { TrueupError } from "../../../src/core/errors.js";
import { Reading } from "../../../src/manifests/reading.js";
import { parseYamlFile } from "../../../src/manifests/yaml/parse.js";
import { CANARY, configMap, places, problem, problems, readText } from "./support.js";

const parse = (text) => parseYamlFile(Buffer.from(text), "f.yaml");

test.each([
  ["[y, Yes, ON, true, n, No, OFF, False]", [true, true, true, true, false, false, false, false]],
  ["[yEs, t]", ["yEs", "t"]],
  ["[0644, 0o644, 08, 0x1F, 0b101, 1_000, +12]", [420, 420, 8, 31, 5, 1000, 12]],
  ["[9007199254740993, -9223372036854775808, 1e18]", [9007199254740993n, -(2n ** 63n), 10n ** 18n]],
  ["[1.10, 1., .5, 1e3]", [1.1, 1, 0.5, 1000]],
  [
    "[1:30, 2024-01-02, 2024-01-02T03:04:05Z, 123e456, =]",
    ["1:30", "2024-01-02", "2024-01-02T03:04:05Z", "123e456", "="],
  ],
  ["1,000", "1,000"],
  ["[!!binary aGk=, !custom 12]", ["hi", "12"]],
  ["[&x {a: 1}, &z {a: 2}, {<<: [*x, *z]}]", [{ a: 1 }, { a: 2 }, { a: 1 }]],
])("%s has kubectl's value", (text, value) => {
  expect(parse(text).value).toEqual(value);
});

test("a key that changes on reading is warned of, and one that stays is not", () => {
  const { value, warnings } = parse("on: a\n80: b\n0644: c\n");
  expect(value).toEqual({ true: "a", 80: "b", 420: "c" });
  expect(warnings.map(({ source, message }) => `${source.line} ${message}`)).toEqual([
    expect.stringContaining('1 the key on is read as "true"'),
    expect.stringContaining('3 the key 0644 is read as "420"'),
  ]);
});

test.each([
  ["a: 1\nb: .inf", "f.yaml:2: JSON has no infinity"],
  ["b: .nan", "f.yaml:1: JSON has no infinity or NaN"],
  ["{a: 2, <<: {a: 1}}", "ambiguous merge"],
  ["a:\n  b: 1\n  c: 2\n  'b': 3", 'f.yaml:4: duplicate key "b", first given at line 2'],
  ["y: 1\non: 2", 'f.yaml:2: duplicate key "true", first given at line 1'],
  ["<<: {a: 1}\na: 2\na: 3", 'f.yaml:3: duplicate key "a", first given at line 2'],
  ['{"a": 1,\n"a": 2}', 'f.yaml:2: duplicate key "a", first given at line 1'],
  ["a: &a [*a]", "an alias with no anchor"],
  ["a: &a 1\n---\nb: *a", "f.yaml:3: an alias with no anchor"],
  ["a:\n\tb: 1", "f.yaml:2: invalid YAML: a tab in the indentation"],
  ['a: "open\nb: 1\nc: 2\n', "still open at line 2"],
  ["~: 1", "this key is empty, null"],
  ["a: !!binary /w==", "not UTF-8"],
  ["a: 1\n---\nb: 2", "f.yaml:3: a second document"],
])("%j is refused", (text, message) => {
  expect(() => parse(text)).toThrow(message);
});

describe("a key that is given twice", () => {
  test.each([
    ['type: "a/b"\nx: 1\ntype: a/b', { type: "a/b", x: 1 }],
    ["s:\n  a: 1\n  b: [x]\ns: {b: [x], a: 1}", { s: { a: 1, b: ["x"] } }],
    ['{"a": 9007199254740993, "a": 9007199254740993}', { a: 9007199254740993n }],
    ["a: &x {b: 1}\na: *x\na: *x", { a: { b: 1 } }],
    ["a:\na: null", { a: null }],
  ])("is accepted with equal values: %j", (text, value) => {
    expect(parse(text)).toMatchObject({ value, warnings: [] });
  });

  test.each([
    'a: 1\na: "1"',
    "a: [x, z]\na: [z, x]",
    "a: {b: 1}\na: {b: 1, c: 2}",
    "a: {}\na:",
    "a: 1\na: 1\na: 2",
  ])("is refused with different values: %j", (text) =>
    expect(() => parse(text)).toThrow("first given at line 1 with another value"),
  );

  test("still shows a missing --- between two objects of one kind", async () => {
    expect(await problem(readText(configMap("a") + configMap("b")))).toMatch(
      /^stdin:5: duplicate key "metadata".*is a --- missing/,
    );
  });

  test("keeps its last value, with a warning, where the source asks for that", () => {
    const reading = new Reading();
    const text = configMap("a", `data:\n  k: ${CANARY}\n  k: last\n  same: x\n  same: x\n`);
    reading.parsePiece({ text, line: 1 }, "chart", reading, { lastKeyWins: true });
    expect(reading.manifests[0].object.data).toEqual({ k: "last", same: "x" });
    expect(reading.warnings).toEqual([
      {
        message: 'duplicate key "k" with another value; the last is used',
        source: { file: "chart", line: 7 },
      },
    ]);
  });
});

test("__proto__ and constructor are plain keys", () => {
  const { value } = parse("__proto__: {a: 1}\nconstructor: 2\nb: {<<: {__proto__: 3}}");
  expect(JSON.stringify(value)).toBe('{"__proto__":{"a":1},"constructor":2,"b":{"__proto__":3}}');
  expect(Object.getPrototypeOf(value)).toBe(Object.prototype);
});

test("a key path leads to its line, or to that of the nearest key above it", () => {
  const { lineOf } = parse(
    "# note\nversion: 1\ntargets:\n  web:\n    sources:\n      - a\n      - git: b\n        ref: c\n",
  );
  const paths = [
    [],
    ["targets", "web"],
    ["targets", "web", "sources", 1, "ref"],
    ["targets", "web", "nope", 3],
  ];
  expect(paths.map(lineOf)).toEqual([2, 4, 8, 4]);
});

describe("a file as people save it", () => {
  const clean = `${configMap("a", "data:\n  k: |\n    grüße\n    日本\n")}---\n${configMap("b")}`;
  const utf16 = Buffer.from(`\uFEFF${clean}`, "utf16le");

  test.each([
    ["a BOM", `\uFEFF${clean}`],
    ["a BOM on each document", `\uFEFF${clean.replace("---\n", "---\n\uFEFF")}`],
    ["CRLF", clean.replaceAll("\n", "\r\n")],
    ["CR", clean.replaceAll("\n", "\r")],
    ["UTF-16LE", utf16],
    ["UTF-16BE", Buffer.from(utf16).swap16()],
    ["a comment on the separator", clean.replace("---", "--- # next")],
    ["empty documents at the end", `${clean}---\n# none\n---\nnull\n...\n---`],
  ])("reads the same with %s", async (_name, content) => {
    expect(await readText(content)).toEqual(await readText(clean));
  });

  test("may start with a directive", async () => {
    expect(await places(readText(`%YAML 1.1\n---\n${configMap("a")}`))).toEqual(["a stdin:3"]);
  });

  test("is refused, with the cause, in Latin-1 or in UTF-16 with no mark", async () => {
    expect(await problem(readText(Buffer.from(clean, "latin1")))).toMatch(/^stdin:7: not valid UTF-8; save/);
    expect(await problem(readText(Buffer.from(configMap("a"), "utf16le")))).toContain("UTF-16");
  });
});

test("concatenated JSON keeps lines and 64-bit integers", async () => {
  const object = (name) =>
    `{"apiVersion":"v1",\n\t"kind":"A","metadata":{"name":"${name}"},"s":"}{\\"\\\\","n":9007199254740993}`;
  const reading = readText(`${object("a")}${object("b")}\n\n  ${object("c")}\n---\n${configMap("d")}`);
  expect(await places(reading)).toEqual(["a stdin:1", "b stdin:2", "c stdin:5", "d stdin:8"]);
  expect((await reading).manifests[2].object).toMatchObject({ s: '}{"\\', n: 9007199254740993n });
  expect(await problem(readText(object("a") + object("b").slice(0, -1)))).toMatch(
    /^stdin:3: .*unexpected end/,
  );
});

test("any JSON document reads as JSON.parse reads it", () => {
  const text = fc
    .tuple(fc.jsonValue({ stringUnit: "binary" }), fc.constantFrom(0, 2, "\t"))
    .map(([value, indent]) => JSON.stringify({ value }, null, indent));
  const plain = (value) =>
    JSON.stringify(value, (_key, item) => (typeof item === "bigint" ? Number(item) : item));
  fc.assert(
    fc.property(text, (json) => plain(parse(json).value) === plain(JSON.parse(json))),
    { seed: 1, numRuns: 500 },
  );
});

test("a syntax error hides none in later documents", async () => {
  const found = await problems(readText(`a: [\n---\n${configMap("ok")}---\nb: c: d\n`));
  expect(found.map((text) => text.split(": ")[0])).toEqual(["stdin:1", "stdin:8"]);
});

test("no error or warning quotes a value, however it is damaged", async () => {
  const marks = fc.array(
    fc.constantFrom(
      ..."!*&%@`'\"{}[]|>,?#\\\t\0 ",
      ": ",
      "- ",
      "!!",
      "!<",
      "!!int ",
      "!!binary ",
      "{{",
      "\n",
      "\n---",
      "\n%TAG ",
    ),
    { maxLength: 3 },
  );
  const damaged = fc
    .tuple(marks, marks, marks)
    .map((parts) => `${parts[0].join("")}${CANARY}${parts[1].join("")}${CANARY}${parts[2].join("")}`);
  let refused = 0;
  for (const value of fc.sample(damaged, { seed: 1, numRuns: 1500 })) {
    const said = await readText(configMap("a", `data:\n  password: ${value}\n`)).then(
      ({ warnings }) => warnings,
      (error) => {
        expect(error).toBeInstanceOf(TrueupError);
        refused++;
        return [error.stack, error.cause];
      },
    );
    expect(JSON.stringify(said)).not.toContain(CANARY);
  }
  expect(refused).toBeGreaterThan(500);
});
