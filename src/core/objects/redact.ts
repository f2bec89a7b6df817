// Takes secret values out of the server's words, and leaves the rest readable.

import { lastApplied } from "../fields/last-applied.js";
import { entries, isList, isObject, type Json } from "./json.js";
import { LAST_APPLIED, MEMBER } from "./marks.js";
import { type KubeObject, withMetadata } from "./object.js";
import { type Pattern, valuesAt } from "./pattern.js";
import { SENSITIVE, toBase64 } from "./secrecy.js";

export const HIDDEN = "(hidden)";
const GAP = "\0";
const WORD = /[\p{L}\p{N}]+/gu;
const ESCAPE_OR_WORD = /\\(?:[nrt]|u[0-9a-f]{4}|x[0-9a-f]{2})|%[0-9A-F]{2}|[\p{L}\p{N}]+/gu;
/** Go prints a value that it cannot place as a struct, as bytes, or by its first bad character. */
const GO_VALUE =
  /&?value\.\w+\{.*|&\{.*|\[\](?:byte|uint8)\{[^}]*\}?|\[\d+(?: \d+){2,}\]|(?<=invalid character )'.{1,6}?'/gs;
const LONG_RUN = /[A-Za-z0-9+/]{32,}={0,2}/g;

/** Hiding one of these would spoil the message, and tell its reader that the value holds that word. */
const SERVER_WORDS = new Set(
  `a admission allowed an and are at be by cannot character characters denied error failed field for forbidden
  found from has have immutable in invalid is it key may metadata more must name namespace no not of on only or
  policy request required set the than to too type unknown unsupported valid value values webhook when with`.split(
    /\s+/,
  ),
);

/** Every scalar in the value that is not empty, as text. */
export function leaves(value: Json): string[] {
  if (isList(value)) return value.flatMap(leaves);
  if (isObject(value)) return entries(value).flatMap(([, item]) => leaves(item));
  return value === null || value === "" ? [] : [String(value)];
}

function keysIn(value: Json): string[] {
  return isList(value)
    ? value.flatMap(keysIn)
    : entries(value).flatMap(([key, item]) => [key, ...keysIn(item)]);
}

function wordsOf(texts: readonly string[]): Set<string> {
  return new Set(texts.flatMap((text) => text.match(WORD) ?? []));
}

/** The values as they are stated, decoded and encoded. Our own annotations hold none. */
function spellings(object: KubeObject, secrets: readonly Pattern[]): string[] {
  const { [MEMBER]: _mark, [SENSITIVE]: _flag, ...rest } = object.metadata.annotations ?? {};
  // Read as text, every key and word of kubectl's copy would count as secret.
  const previous = lastApplied(object);
  const { [LAST_APPLIED]: _copy, ...others } = rest;
  const annotations = previous ? others : rest;
  // A copy of the object in an annotation holds values of its own, perhaps older ones.
  const embedded = leaves(annotations).flatMap((text) => text.match(/(?<=:")[\w+/]{4,}={0,2}(?=")/g) ?? []);
  const versions = [withMetadata(object, { annotations }), ...(isObject(previous) ? [previous] : [])];
  const stated = [...versions.flatMap((each) => valuesAt(each, secrets)).flatMap(leaves), ...embedded];
  const decoded = stated.map((value) => Buffer.from(value, "base64").toString());
  return [...stated, ...decoded.filter(Boolean), ...stated.map(toBase64)];
}

/** The longest secret is hidden first, or hiding a part of it would leave the rest to be read. */
export function hide(text: string, secrets: readonly string[], mark = HIDDEN): string {
  const longestFirst = secrets.filter(Boolean).sort((a, b) => b.length - a.length);
  return longestFirst.reduce((rest, secret) => rest.replaceAll(secret, mark), text);
}

/**
 * The message without long runs of base64 or hex, which may be a digest, or a value inside something else that is
 * encoded.
 */
export function withoutOpaque(message: string, mark = HIDDEN): string {
  return message.replace(LONG_RUN, (run) => (/\d/.test(run) ? mark : run));
}

/** The server may have quoted, escaped, decoded or cut a value, so each word of one goes too. */
export function redact(
  message: string,
  versions: readonly (KubeObject | undefined)[],
  secrets: readonly Pattern[],
): string {
  if (secrets.length === 0) return message;
  const objects = versions.filter((object) => object !== undefined);
  const values = new Set(objects.flatMap((object) => spellings(object, secrets)));
  const long = [...values].filter(({ length }) => length >= 4);
  const words = wordsOf([...values]);
  const open = wordsOf(
    objects.flatMap((each) => [
      each.kind,
      each.metadata.name,
      each.metadata.namespace ?? "",
      ...keysIn(each),
    ]),
  );
  const isSecret = (word: string): boolean => {
    if (values.has(word)) return true;
    if (open.has(word) || SERVER_WORDS.has(word.toLowerCase())) return false;
    return words.has(word) || (word.length >= 6 && long.some((value) => value.includes(word)));
  };
  const cut = hide(message.replace(GO_VALUE, GAP), long, GAP);
  return withoutOpaque(cut, GAP)
    .replace(ESCAPE_OR_WORD, (word) => (isSecret(word) ? GAP : word))
    .replace(/\0+/g, HIDDEN);
}
