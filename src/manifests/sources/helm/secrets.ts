import { load } from "js-yaml";
import { unique } from "../../../core/collections.js";
import { orNothing } from "../../../core/errors.js";
import { entries, type Json, listAt, own, textAt } from "../../../core/objects/json.js";
import { RECORD_TYPE } from "../../../core/objects/marks.js";

/**
 * The values of these types of Secret are large, compressed and of no use to a template, but they turn up in every list
 * of Secrets.
 */
const BOOKKEEPING = [RECORD_TYPE, "helm.sh/release.v1"];
/** A shorter part of a value, such as a line with one keyword, is more likely to be met by chance. */
const SHORTEST_PART = 8;
/** Under such a key, a short value such as `admin` or `5432` is no credential, and stands in many places by chance. */
const ORDINARY_KEY =
  /(user(name)?|login|host(name)?|port|database|db|name(space)?|type|scheme|protocol|region|mode|enabled)$/i;
const CREDENTIAL_KEY = /pass(word|wd|phrase)|pwd|secret|token/i;

function isOrdinary(key: string, encoded: string): boolean {
  const value = Buffer.from(encoded, "base64").toString().trim();
  const isShortSetting = value.length < SHORTEST_PART && ORDINARY_KEY.test(key) && !CREDENTIAL_KEY.test(key);
  return isShortSetting || value === "true" || value === "false";
}

function secretsIn(answer: Json): readonly Json[] {
  if (textAt(answer, "apiVersion") !== "v1") return [];
  const kind = textAt(answer, "kind");
  if (kind === "Secret") return [answer];
  if (kind !== "SecretList") return [];
  return listAt(answer, "items").filter((item) => !BOOKKEEPING.includes(textAt(item, "type") ?? ""));
}

/** What `fromYaml` or `fromJson` would find in a value. An alias is followed once, however often it is used. */
function textsInside(value: string): string[] {
  const found = new Set<unknown>([orNothing(() => load(value, { json: true }))]);
  for (const each of found)
    if (each && typeof each === "object") for (const item of Object.values(each)) found.add(item);
  return [...found].filter((each) => typeof each === "string");
}

/** A template may indent a value's lines, or pick a field, a setting or a URL's password out of it. */
function partsOf(value: string): string[] {
  const lines = value.split("\n").map((line) => line.trim());
  const settings = lines.flatMap((line) => /^[\w. -]+=\s*["']?(.+?)["']?$/.exec(line)?.[1] ?? []);
  const passwords = value.match(/(?<=:\/\/[^\s:/@]{0,256}:)[^\s/@]+(?=@)/g) ?? [];
  return [...lines, ...settings, ...passwords, ...textsInside(value)].filter(
    (part) => part.length >= SHORTEST_PART && !/^-----(BEGIN|END) [A-Z ]+-----$/.test(part),
  );
}

/** As `quote`, `toJson` and `urlquery` write a value into a longer text. */
function escapesOf(value: string): string[] {
  const hex = (character: string): string => character.charCodeAt(0).toString(16);
  const quoted = JSON.stringify(value).slice(1, -1);
  const query = encodeURIComponent(Buffer.from(value).toString())
    .replace(/[!'()*]/g, (character) => `%${hex(character).toUpperCase()}`)
    .replaceAll("%20", "+");
  return [quoted, quoted.replace(/[<>&]/g, (character) => `\\u00${hex(character)}`), query];
}

/** The values of the Secrets among what `lookup` found, in the forms in which a template may write them. */
export function secretValuesIn(found: readonly Json[]): string[] {
  const encoded = unique(found)
    .flatMap(secretsIn)
    .flatMap((secret) => entries(own(secret, "data")))
    .flatMap(([key, value]) => (isOrdinary(key, String(value ?? "")) ? [] : String(value ?? "")));
  const plain = unique(encoded).map((value) => Buffer.from(value, "base64").toString());
  const texts = unique(plain.flatMap((value) => [value, value.trim(), ...partsOf(value)]));
  // The base64 of a value that is not text cannot be made again from its text.
  const binary = encoded.filter((value) => Buffer.from(value, "base64").toString().includes("\ufffd"));
  return unique([...texts, ...texts.flatMap(escapesOf), ...binary]).filter(Boolean);
}
