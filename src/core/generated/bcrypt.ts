// Helm's `htpasswd` and `bcrypt` salt their result, so only hashing again shows which password one stands for.
// Node has no bcrypt. This follows Provos and Mazières, "A Future-Adaptable Password Scheme".

import { unique } from "../collections.js";
import { entries, isList, isObject, type Json, own } from "../objects/json.js";
import { type KubeObject, kindOf } from "../objects/object.js";

const ALPHABET = "./ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
/** Blowfish's state: this many subkeys, then four boxes of 256 words. */
const SUBKEYS = 18;
const WORDS = SUBKEYS + 4 * 256;
/** Helm uses 10. Each step doubles the time. */
const HIGHEST_COST = 12;

let initialState: Int32Array | undefined;

/** Blowfish starts from the fraction of pi, which Machin's formula gives. */
function fractionOfPi(): Int32Array {
  const bits = BigInt(32 * WORDS + 64);
  const arccotangent = (x: bigint): bigint => {
    let sum = 0n;
    for (let [term, n] = [(1n << bits) / x, 1n]; term !== 0n; [term, n] = [term / -(x * x), n + 2n])
      sum += term / n;
    return sum;
  };
  const digits = (16n * arccotangent(5n) - 4n * arccotangent(239n)).toString(16).slice(1);
  return Int32Array.from({ length: WORDS }, (_, k) => Number.parseInt(digits.slice(8 * k, 8 * k + 8), 16));
}

/** Encrypts the two words at `at` in place. */
function encrypt(state: Int32Array, block: Int32Array, at = 0): void {
  let left = block[at] ?? 0;
  let right = block[at + 1] ?? 0;
  for (let round = 0; round < 16; round++) {
    const x = left ^ (state[round] ?? 0);
    const high = (state[SUBKEYS + (x >>> 24)] ?? 0) + (state[SUBKEYS + 256 + ((x >>> 16) & 255)] ?? 0);
    left =
      right ^
      ((high ^ (state[SUBKEYS + 512 + ((x >>> 8) & 255)] ?? 0)) + (state[SUBKEYS + 768 + (x & 255)] ?? 0));
    right = x;
  }
  block[at] = right ^ (state[17] ?? 0);
  block[at + 1] = left ^ (state[16] ?? 0);
}

/** So many words of the bytes, which are repeated as needed. */
function wordsOf(bytes: Buffer, length: number): Int32Array {
  const repeated = Buffer.alloc(4 * length, bytes);
  return Int32Array.from({ length }, (_, k) => repeated.readInt32BE(4 * k));
}

function expand(state: Int32Array, key: Int32Array, salt: Int32Array): void {
  for (let k = 0; k < SUBKEYS; k++) state[k] = (state[k] ?? 0) ^ (key[k] ?? 0);
  const block = new Int32Array(2);
  for (let k = 0; k < WORDS; k += 2) {
    block[0] = (block[0] ?? 0) ^ (salt[k & 3] ?? 0);
    block[1] = (block[1] ?? 0) ^ (salt[(k + 1) & 3] ?? 0);
    encrypt(state, block);
    state[k] = block[0] ?? 0;
    state[k + 1] = block[1] ?? 0;
  }
}

const translated = (text: string, from: string, to: string): string =>
  [...text].map((character) => to.charAt(from.indexOf(character))).join("");

/** The hash of the password with the cost and the salt of `model`. There is none if that is no hash, or too costly. */
export function bcryptLike(model: string, password: string): string | undefined {
  const [setting, cost, saltText = ""] = /^\$2[aby]\$(\d\d)\$([./A-Za-z0-9]{22})/.exec(model) ?? [];
  if (!setting || Number(cost) > HIGHEST_COST) return undefined;
  const salt = wordsOf(Buffer.from(translated(saltText, ALPHABET, BASE64), "base64"), SUBKEYS);
  const key = wordsOf(Buffer.from(`${password}\0`), SUBKEYS);
  initialState ??= fractionOfPi();
  const [state, unsalted] = [initialState.slice(), new Int32Array(4)];
  expand(state, key, salt);
  for (let round = 0; round < 2 ** Number(cost); round++) {
    expand(state, key, unsalted);
    expand(state, salt, unsalted);
  }
  const text = wordsOf(Buffer.from("OrpheanBeholderScryDoubt"), 6);
  for (let round = 0; round < 64 * 3; round++) encrypt(state, text, 2 * (round % 3));
  const bytes = Buffer.alloc(24);
  for (const [k, word] of text.entries()) bytes.writeInt32BE(word, 4 * k);
  return setting + translated(bytes.subarray(0, 23).toString("base64").slice(0, 31), BASE64, ALPHABET);
}

// Finds the password that a bcrypt hash was made of.

/** Each try takes about a tenth of a second. */
const MAX_TRIES = 40;
const LONGEST_PASSWORD = 72;
/** The likeliest first. */
const HINTS = [/(?:pass|pw)[^/]*$/i, /pass|pw|secret|token|auth|user|cred/i];

function settingsIn(value: Json, path: string): { path: string; text: string }[] {
  if (isList(value)) return value.flatMap((item) => settingsIn(item, path));
  if (isObject(value)) return entries(value).flatMap(([key, item]) => settingsIn(item, `${path}/${key}`));
  return value === null || typeof value === "boolean" ? [] : [{ path, text: String(value) }];
}

/** What may be a password among a chart's values and in its Secrets, the likeliest first. */
export function possiblePasswords(values: readonly Json[], objects: readonly KubeObject[]): string[] {
  const stored = objects
    .filter((object) => kindOf(object) === "Secret")
    .flatMap((secret) => entries(own(secret, "data")))
    .map(([key, value]) => ({
      path: `secret/${key}`,
      text: Buffer.from(String(value), "base64").toString(),
    }));
  const all = [...values.flatMap((value) => settingsIn(value, "")), ...stored];
  const ranked = [...HINTS.flatMap((hint) => all.filter(({ path }) => hint.test(path))), ...all];
  // Charts also take `USER:PASSWORD`.
  return unique(ranked.flatMap(({ text }) => [text, text.replace(/^[^:/]+:(?!\/)/, "")]));
}

export function isHashOf(hash: string, password: string): boolean {
  return bcryptLike(hash, password) === hash;
}

export function passwordOf(hash: string, candidates: readonly string[]): string | undefined {
  return candidates
    .filter((text) => text !== "" && text.length <= LONGEST_PASSWORD && !/\n|\$2[aby]\$/.test(text))
    .slice(0, MAX_TRIES)
    .find((text) => isHashOf(hash, text));
}
