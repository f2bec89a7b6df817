import fc from "fast-check";
import { expect, test } from "vitest";
import { hideInObject, hideInText, restoreHidden } from "../../../src/core/objects/hide-values.js";
import { pathText } from "../../../src/core/objects/path.js";
import { sensitiveValuesOf } from "../../../src/core/objects/sensitive-values.js";
import { hideInChange, hideInField } from "../../../src/core/plan/hide-in-plan.js";

const base64 = (text) => Buffer.from(text).toString("base64");
const secret = (value, name = "db") => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
  data: { key: base64(value) },
});
const valuesOf = (...values) => sensitiveValuesOf([], () => values.map((value) => secret(value)));
const KEY_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj";

test.each([
  ["as it is", "hunter22", "pg://me:hunter22@db", "pg://me:(hidden)@db"],
  ["without its line end", "hunter22\n", "hunter22", "(hidden)"],
  ["in a URL", "p@ss word!", "me:p%40ss+word%21@db", "me:(hidden)@db"],
  ["in JSON", 'a"b&c\\defg', String.raw`{"a":"a\"b\u0026c\\defg"}`, '{"a":"(hidden)"}'],
  ["in quoted YAML", "it's mine", "a: 'it''s mine'", "a: '(hidden)'"],
  ["indented", `-----\n${KEY_LINE}\n-----`, `  -----\n  ${KEY_LINE}\n`, "  -----\n  (hidden)\n"],
  ["where it overlaps itself", "abcdabcd", "<abcdabcdabcd>", "<(hidden)>"],
  ["not if it has 7 characters", "hunter2", "me:hunter2@db", "me:hunter2@db"],
  ["not if a character differs", "hunter22", "hunter23 Hunter22", "hunter23 Hunter22"],
])("a Secret's value is hidden %s", (_, value, text, expected) => {
  expect(hideInText(text, valuesOf(value))).toBe(expected);
});

test("a value is hidden at any offset in base64, among many values that start alike", () => {
  const values = valuesOf(...Array.from({ length: 3000 }, (_, i) => `password-${i}-é`));
  fc.assert(
    fc.property(fc.string(), fc.nat(2999), fc.string(), (before, i, after) => {
      expect(hideInText(`<${base64(`${before}password-${i}-é${after}`)}>`, values)).toBe("<(hidden)>");
    }),
    { seed: 1, numRuns: 200 },
  );
  expect(hideInText("password-3000-é", values)).toBe("password-3000-é");
});

test("a manifest's own values count from 4 characters, and nothing is read before it is needed", () => {
  let reads = 0;
  const values = sensitiveValuesOf([{ sensitiveValues: ["8231", "no", ""] }], () => (reads++ ? [] : []));
  expect(reads).toBe(0);
  expect(hideInText(`no 8231 ${base64("8231")}`, values)).toBe("no (hidden) (hidden)");
});

test("an object's name stays readable as a name, and not as a value", () => {
  const values = sensitiveValuesOf([], () => [secret("postgres", "postgres"), secret("x", "postgres-tls")]);
  expect(hideInText("Secret a/postgres-tls: postgres1", values)).toBe("Secret a/postgres-tls: (hidden)1");
  const field = (key) => hideInField({ path: key, segments: [key], after: "postgres" }, values).after;
  expect(["secretName", "name", "value"].map(field)).toEqual(["postgres", "postgres", undefined]);
});

test.each([
  ["it changes", { before: "a:oldsecret", after: "a:newsecret" }, { sensitive: true, effect: "changed" }],
  [
    "its forerunner is unknown",
    { before: "a:lost", after: "a:newsecret" },
    { sensitive: true, effect: "changed" },
  ],
  ["it goes", { before: "a:oldsecret" }, { sensitive: true, effect: "removed" }],
  ["it is a number", { after: 12345678 }, { sensitive: true, effect: "added" }],
  [
    "only the text around it changes",
    { before: "a:newsecret", after: "b:newsecret" },
    { before: "a:(hidden)", after: "b:(hidden)", redacted: true },
  ],
  ["it comes with more", { after: ["-p", "newsecret"] }, { after: ["-p", "(hidden)"], redacted: true }],
  ["it is not there", { before: "a", after: "b" }, { before: "a", after: "b" }],
])("a field that holds a value, where %s", (_, change, expected) => {
  const place = { path: "data.url", segments: ["data", "url"] };
  const values = valuesOf("oldsecret", "newsecret", "12345678");
  expect(hideInField({ ...place, ...change }, values)).toEqual({ ...place, ...expected });
});

test("a key that holds a value is hidden in the path", () => {
  const segments = ["tokens", "newsecret", { id: "a-newsecret" }];
  const { path } = hideInField({ path: pathText(segments), segments, after: 1 }, valuesOf("newsecret"));
  expect(path).toBe('tokens["(hidden)"][a-(hidden)]');
});

test("hidden values come back from another version, unless the text around them differs", () => {
  const make = (host, a, b) => ({
    apiVersion: "v1",
    kind: "Thing",
    metadata: { name: "oldsecret" },
    spec: { url: `${a}@${host}`, users: { [a]: "x", [b]: "y" }, list: [{ name: a }] },
  });
  const { value: hidden } = hideInObject(
    make("db", "oldsecret", "newsecret"),
    valuesOf("oldsecret", "newsecret"),
  );
  expect(JSON.stringify(hidden.spec)).not.toContain("secret");
  expect(hidden.metadata.name).toBe("oldsecret");
  const other = make("db", "one", "two");
  expect(restoreHidden(hidden, other)).toMatchObject({ object: other, complete: true });
  expect(restoreHidden(hidden, make("elsewhere", "one", "two")).complete).toBe(false);
});

test("a Secret's key is hidden where it has a decrypted value, and not for a word or the Secret's own value", () => {
  const values = sensitiveValuesOf([{ sensitiveValues: ["alice", "tenant-4711", "postgres"] }], () => [
    secret("password"),
  ]);
  const keys = ["alice", "tenant-4711.pem", "postgres-password", "password"];
  const fields = keys.map((key) => ({ path: `data.${key}`, segments: ["data", key], sensitive: true }));
  const shown = hideInChange({ kind: "Secret", fields, blockedBy: [] }, values).fields;
  expect(shown.map(({ segments }) => segments[1])).toEqual([
    "(hidden)",
    "(hidden).pem",
    "postgres-password",
    "password",
  ]);
});
