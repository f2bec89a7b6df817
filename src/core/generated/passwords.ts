// Finds the password that a bcrypt hash was made of.
import { unique } from "../collections.js";
import { entries, isList, isObject, type Json, own } from "../objects/json.js";
import { type KubeObject, kindOf } from "../objects/object.js";
import { bcryptLike } from "./bcrypt.js";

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
