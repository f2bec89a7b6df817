import { createHash } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { redact } from "../../../src/core/objects/redact.js";
import { secretsOf, toBase64 } from "../../../src/core/objects/secrecy.js";

function hide(message: string, value: string, annotations = {}): string {
  const metadata = { name: "db", namespace: "shop", annotations };
  const secret = { apiVersion: "v1", kind: "Secret", metadata, data: { password: toBase64(value) } };
  return redact(message, [secret], secretsOf([secret]));
}

test.for([
  ["raw", "hunter2", "got hunter2!", "got (hidden)!"],
  ["encoded", "hunter2", "got aHVudGVyMg==", "got (hidden)"],
  ["short", "x7", 'got "x7"', 'got "(hidden)"'],
  ["escaped", "one\ntwo", String.raw`got "one\ntwo"`, String.raw`got "(hidden)\n(hidden)"`],
  ["in a URL", "ab cd", "got ab%20cd", "got (hidden)%20(hidden)"],
  ["cut short", "correcthorsebattery", "got correct...", "got (hidden)..."],
  ["taken apart", "pg://me:pw1@host", "pw1 is weak", "(hidden) is weak"],
  ["as bytes", "hun", "got []byte{0x68, 0x75, 0x6e} or [104 117 110]", "got (hidden) or (hidden)"],
  ["by its first character", "hunter2", "invalid character 'h' at 0", "invalid character (hidden) at 0"],
  ["as a digest", "a", `got ${createHash("sha256").update("a").digest("hex")}`, "got (hidden)"],
  ["that is one of the server's words", "invalid", "got invalid", "got (hidden)"],
])("a value is hidden %s", ([, value = "", message = "", expected]) => {
  expect(hide(message, value)).toBe(expected);
});

test("an older value in a copy of the object is hidden", () => {
  const copy = JSON.stringify({ kind: "Secret", data: { password: toBase64("older") } });
  const annotations = { "kubectl.kubernetes.io/last-applied-configuration": copy };
  expect(hide("was older, or b2xkZXI=", "newer", annotations)).toBe("was (hidden), or (hidden)");
});

test("the server's own words, and the object's name and keys, are left", () => {
  const message =
    'Secret "db" is invalid: data[password]: Forbidden: field is immutable when `immutable` is set';
  const annotations = { "trueup/member": "shop/web:/Secret/shop/db" };
  expect(hide(message, "# this field is set by the db\npassword: x1", annotations)).toBe(message);
});

test("no word of a value survives any usual way of quoting it", () => {
  const quotings = [
    String,
    JSON.stringify,
    toBase64,
    (value: string) => toBase64(`{"padding":"xxxxxxxxxxxx1","a":"${value}"}`),
  ];
  const word = fc.stringMatching(/^q[a-zA-Z0-9]{3,12}$/);
  const separator = fc.constantFrom(" ", "\n", '"', "\\", "\t", ":", "\u0001");
  fc.assert(
    fc.property(
      fc.array(word, { minLength: 1 }),
      separator,
      fc.constantFrom(...quotings),
      (words, between, quote) => {
        const value = words.join(between);
        const rest = hide(`<${quote(value)}>`, value).replaceAll("(hidden)", "");
        expect(rest.replace(/\\(u0001|.)/g, "")).not.toMatch(/[a-zA-Z0-9]/);
      },
    ),
    { seed: 1, numRuns: 300 },
  );
});
