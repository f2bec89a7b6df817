import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { RENDERED } from "../../../src/core/objects/object.js";
import { inputText } from "../../../src/core/undo/input.js";

let drawn = 0;
const bytes = (length) => createHash("sha512").update(String(drawn++)).digest().subarray(0, length);
const pick = (alphabet, length) =>
  [...bytes(length)].map((byte) => alphabet[byte % alphabet.length]).join("");
const ASCII = String.fromCharCode(...Array.from({ length: 95 }, (_, k) => 32 + k));
const ALPHANUMERIC = ASCII.replace(/[\W_]/g, "");

/** What the input comes to, if the Secret is stated with `stated` and the chart renders it with `generate`. */
function textOf(generate, stated?) {
  const secret = (value) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "s" },
    stringData: { value },
  });
  const renders = Array.from({ length: 4 }, () => [secret(generate())]);
  const object = stated ? secret(stated()) : renders[0][0];
  return inputText(
    [{ object, source: { file: "a", line: 1 }, [RENDERED]: { chart: { renders }, index: 0 } }],
    "ns",
  );
}

test.for([
  ["a password", () => pick(ALPHANUMERIC, 16)],
  ["one with signs", () => pick(ASCII, 20)],
  ["base64", () => bytes(32).toString("base64")],
  ["a URL", () => `db://user:${pick(ALPHANUMERIC, 16)}@host/name`],
  ["a file", () => `a = 1\nkey = "${pick(ASCII, 20)}"\nid = ${bytes(16).toString("hex")}\nb = 2\n`],
  ["a time", () => String(1_800_000_000 + drawn++)],
])("%s that is generated anew leaves the input the same", ([, generate]) => {
  const texts = Array.from({ length: 100 }, (_, k) => textOf(generate, k % 2 ? generate : undefined));
  expect(new Set(texts).size).toBe(1);
});

test("the text around a generated value, and a chosen value in its place, make another input", () => {
  const url = (host) => () => `db://user:${pick(ALPHANUMERIC, 16)}@${host}/name`;
  const texts = [
    textOf(url("a")),
    textOf(url("b")),
    textOf(() => "db://user:chosen@a/name"),
    textOf(url("a"), url("c")),
  ];
  expect(new Set(texts).size).toBe(4);
});
