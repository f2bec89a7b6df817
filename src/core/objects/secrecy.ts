import { entries, equal, isList, isObject, type Json, mapValues, own } from "./json.js";
import { type KubeObject, kindOf } from "./object.js";
import { type Pattern, rewriteAt, valuesAt } from "./pattern.js";

const SENSITIVE = "trueup/sensitive";
const IDENTITY = ["apiVersion", "kind", "metadata"];

/** Where any of these versions of an object holds secret values. Empty for an ordinary object. */
export function secretsOf(
  versions: readonly (KubeObject | undefined)[],
  masked: readonly Pattern[] = [],
): Pattern[] {
  const objects = versions.filter((object) => object !== undefined);
  const found = [...masked];
  if (objects.some((object) => kindOf(object) === "Secret")) {
    found.push(["data"], ["stringData"]);
  } else if (objects.some((object) => object.metadata.annotations?.[SENSITIVE]?.toLowerCase() === "true")) {
    const keys = new Set(objects.flatMap(Object.keys).filter((key) => !IDENTITY.includes(key)));
    found.push(...[...keys].map((key) => [key]));
  }
  // Tools keep copies and checksums of an object in its annotations.
  return found.length > 0 ? [...found, ["metadata", "annotations"]] : [];
}

/** The same keys and items, with every value emptied. */
export function blank(value: Json): Json {
  if (isList(value)) return value.map(blank);
  if (isObject(value)) return mapValues(value, blank);
  return value === null ? null : "";
}

export function withhold(object: KubeObject, secrets: readonly Pattern[]): KubeObject {
  return rewriteAt(object, secrets, blank);
}

function covers(live: Json | undefined, stated: Json): boolean {
  if (isList(stated)) {
    return isList(live) && live.length === stated.length && stated.every((item, i) => covers(live[i], item));
  }
  if (isObject(stated)) return entries(stated).every(([key, value]) => covers(own(live, key), value));
  return equal(live, stated);
}

/** Whether the live object holds every secret value that the manifest states. */
export function secretsMatch(object: KubeObject, live: KubeObject, secrets: readonly Pattern[]): boolean {
  let same = true;
  const compare = (value: Json, twin: Json | undefined): Json => {
    same &&= covers(twin, value);
    return value;
  };
  rewriteAt(object, secrets, compare, live);
  return same;
}

function leaves(value: Json): string[] {
  if (isList(value)) return value.flatMap(leaves);
  if (isObject(value)) return entries(value).flatMap(([, item]) => leaves(item));
  return value === null || value === "" ? [] : [String(value)];
}

const HIDDEN = "(hidden)";
const WORD = /[\p{L}\p{N}]+/gu;
/** Go prints a value that it cannot place as a struct or as bytes. */
const GO_VALUE = /&?value\.\w+\{.*|\[\](?:byte|uint8)\{[^}]*\}?/gs;

/**
 * Takes these objects' secret values out of the server's words. It may have quoted, escaped,
 * decoded or cut a value, so each word of a value goes too.
 */
export function redact(
  message: string,
  versions: readonly (KubeObject | undefined)[],
  secrets: readonly Pattern[],
): string {
  if (secrets.length === 0) return message;
  const stated = versions.flatMap((object) => (object ? valuesAt(object, secrets).flatMap(leaves) : []));
  const values = stated.flatMap((value) => [value, Buffer.from(value, "base64").toString(), toBase64(value)]);
  const words = new Set(values.flatMap((value) => value.match(WORD) ?? []));
  const isSecret = (word: string): boolean =>
    word.length >= 8 ? values.some((value) => value.includes(word)) : words.has(word);
  return values
    .filter((value) => value.length >= 4)
    .sort((a, b) => b.length - a.length)
    .reduce((text, value) => text.replaceAll(value, "\0"), message.replace(GO_VALUE, "\0"))
    .replace(/\\(?:[nrt]|u[0-9a-f]{4}|x[0-9a-f]{2})|[\p{L}\p{N}]+/gu, (word) =>
      isSecret(word) ? "\0" : word,
    )
    .replace(/\0+/g, HIDDEN);
}

export function toBase64(text: string): string {
  return Buffer.from(text).toString("base64");
}
