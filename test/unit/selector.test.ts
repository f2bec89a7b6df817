import { expect, test } from "vitest";
import { matches, parseSelector } from "../../src/core/objects/selector.js";

const labels = { app: "web", "example.com/tier": "front", blank: "", size: "10", in: "notin", gone: null };

test.each([
  ["", true],
  ["app=web", true],
  [" app == web ,\tsize ", true],
  ["app=web,size=9", false],
  ["app!=web", false],
  ["missing!=web", true],
  ["example.com/tier in (back, front)", true],
  ["app notin(web)", false],
  ["missing notin (a)", true],
  ["blank=", true],
  ["blank=,app", true],
  ["missing=", false],
  ["blank in ()", true],
  ["blank in (a,)", true],
  ["!app", false],
  ["! missing", true],
  ["gone", false],
  ["constructor", false],
  ["size>9,size<11", true],
  ["size>10", false],
  ["app<5", false],
  ["in in (notin)", true],
])("%j matches: %s", (text, expected) => {
  expect(matches(parseSelector(text), labels)).toBe(expected);
});

test.each([
  ["a=b,", "expected a label key, but found the end"],
  ["=b", 'expected a label key, but found "="'],
  ["a b", 'expected =, ==, !=, in, notin, > or <, but found "b"'],
  ["a=b c=d", 'expected a comma or the end, but found "c"'],
  ["!a=b", 'expected a comma or the end, but found "="'],
  ["a in b", 'expected (, but found "b"'],
  ["a in (b", "expected a comma or ), but found the end"],
  ["a>b", "> needs an integer"],
  ["a>9223372036854775808", "> needs an integer"],
  ["a=b/c", '"b/c" is not a label value'],
  [`a=${"b".repeat(64)}`, "is not a label value"],
  ["Example.com/a", "is not a label key"],
  ["/a", "is not a label key"],
  ["a/b/c", "is not a label key"],
])("%j is refused with its cause", (text, cause) => {
  expect(() => parseSelector(text)).toThrow(cause);
});
