// Finds a run's sensitive values in any text. The time grows with the text, not with the number of values.

import { unique } from "../collections.js";
import { entries, unicodeEscape } from "./json.js";
import { type KubeObject, kindOf, type Manifest } from "./object.js";

/** Shorter values of a Secret, such as `admin` or `5432`, stand in too many places by chance. */
const MIN_SECRET_LENGTH = 8;
/** The least length of a value that a manifest names, and so of any spelling that is searched for. */
const MIN_LENGTH = 4;
/** As long as `password` and `postgres`. */
const MAX_WORD_LENGTH = 8;
/** The body of a key or certificate, which a template indents line by line. */
const OPAQUE_LINE = /^[\w+/=-]{32,}$/gm;
const BASE64_CHARACTER = /[\w+/=-]/;

export interface Match {
  readonly start: number;
  readonly end: number;
}

export interface SensitiveValues {
  isEmpty(): boolean;
  /** The ranges of the text that hold a value, in order and without overlaps. */
  find(text: string): Match[];
  /** Whether an object of the run has this name or namespace, which plans print in any case. */
  isName(text: string): boolean;
  /** Those that a chart may have put into a Secret's key. */
  inSecretKeys(): SensitiveValues;
}

interface Search {
  readonly spellings: Map<string, "plain" | "base64">;
  /** The lengths of the spellings, by the hash of their first characters. */
  readonly lengths: Map<number, Set<number>>;
  /** The hashes of the spellings' last characters, which rule out most places without reading all of one. */
  readonly endings: Set<number>;
}

function hashAt(text: string, start: number): number {
  let hash = 0;
  for (let i = start; i < start + MIN_LENGTH; i++) hash = ((hash << 7) ^ text.charCodeAt(i)) & 0x3fffffff;
  return hash;
}

/** The characters that only the value decides, at each of the three offsets that it can have in an encoded text. */
function base64Spellings(bytes: Buffer): string[] {
  return [0, 1, 2].flatMap((offset) => {
    const encoded = Buffer.concat([Buffer.alloc(offset), bytes]).toString("base64");
    const core = encoded.slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3));
    return [core, core.replaceAll("+", "-").replaceAll("/", "_")];
  });
}

/** The value as it is, and as JSON, YAML and URLs escape it. Go escapes more than JavaScript does. */
function plainSpellings(value: string): string[] {
  if (/^[\w.-]*$/.test(value)) return [value];
  const json = JSON.stringify(value).slice(1, -1);
  const url = encodeURIComponent(value);
  const goUrl = url.replace(/[!'()*]/g, (each) => `%${each.charCodeAt(0).toString(16).toUpperCase()}`);
  return [
    ...[value, json, json.replace(/[<>&]/g, unicodeEscape), value.replaceAll("'", "''")],
    ...[url, goUrl, goUrl.replaceAll("%20", "+")],
    ...(value.match(OPAQUE_LINE) ?? []),
  ];
}

function searchFor(stated: Iterable<string>, secrets: readonly KubeObject[]): Search {
  const search: Search = { spellings: new Map(), lengths: new Map(), endings: new Set() };
  const addSpelling = (text: string, encoding: "plain" | "base64"): void => {
    if (text.length < MIN_LENGTH || search.spellings.has(text)) return;
    const head = hashAt(text, 0);
    search.spellings.set(text, encoding);
    search.lengths.set(head, (search.lengths.get(head) ?? new Set<number>()).add(text.length));
    search.endings.add(hashAt(text, text.length - MIN_LENGTH));
  };
  const add = (bytes: Buffer, minLength: number): void => {
    const isText = Buffer.from(bytes.toString()).equals(bytes);
    const value = isText ? bytes.toString().trim() : bytes.toString("base64");
    if ((isText ? value : bytes).length < minLength) return;
    if (isText) for (const text of plainSpellings(value)) addSpelling(text, "plain");
    for (const text of base64Spellings(isText ? Buffer.from(value) : bytes)) addSpelling(text, "base64");
  };
  for (const value of stated) add(Buffer.from(value), MIN_LENGTH);
  for (const value of new Set(secrets.flatMap(({ data }) => entries(data).map(([, each]) => each))))
    if (typeof value === "string") add(Buffer.from(value, "base64"), MIN_SECRET_LENGTH);
  return search;
}

function findIn(text: string, { spellings, lengths, endings }: Search): Match[] {
  const matches: { start: number; end: number }[] = [];
  if (spellings.size === 0) return matches;
  for (let at = 0; at + MIN_LENGTH <= text.length; at++) {
    const candidates = lengths.get(hashAt(text, at));
    if (!candidates) continue;
    for (const length of candidates) {
      let [start, end] = [at, at + length];
      if (end > text.length || !endings.has(hashAt(text, end - MIN_LENGTH))) continue;
      const encoding = spellings.get(text.slice(start, end));
      if (!encoding) continue;
      const last = matches.at(-1);
      const covered = last?.end ?? 0;
      end = Math.max(end, covered);
      // The characters beside an encoded value hold some of its bits.
      while (encoding === "base64" && start > covered && BASE64_CHARACTER.test(text.charAt(start - 1)))
        start--;
      while (encoding === "base64" && BASE64_CHARACTER.test(text.charAt(end))) end++;
      if (last && start <= covered) last.end = end;
      else matches.push({ start, end });
    }
  }
  return matches;
}

/**
 * The values that the manifests name, and those of the Secrets among the objects.
 * Nothing is read before the first question, so a run that shows nothing pays nothing.
 */
export function sensitiveValuesOf(
  manifests: readonly Pick<Manifest, "sensitiveValues">[],
  objects: () => readonly KubeObject[],
): SensitiveValues {
  let search: Search | undefined;
  let inKeys: SensitiveValues | undefined;
  let names: Set<string | undefined> | undefined;
  const searched = (): Search =>
    (search ??= searchFor(
      statedValues(manifests),
      objects().filter((object) => kindOf(object) === "Secret"),
    ));
  return {
    isEmpty: () => searched().spellings.size === 0,
    find: (text) => findIn(text, searched()),
    isName(text) {
      names ??= new Set(objects().flatMap(({ metadata }) => [metadata.name, metadata.namespace]));
      return names.has(text);
    },
    inSecretKeys: () => (inKeys ??= withoutCommonWords(sensitiveValuesOf(manifests, () => []))),
  };
}

/** To hide `admin` in the key `admin-password` would tell the value. So a short one counts only as a whole text. */
function withoutCommonWords(values: SensitiveValues): SensitiveValues {
  return {
    ...values,
    find: (text) =>
      values
        .find(text)
        .filter(({ start, end }) => end - start > MAX_WORD_LENGTH || end - start === text.length),
  };
}

/** Each value that the manifests name, once. An array that many manifests share is read once. */
export function statedValues(manifests: readonly Pick<Manifest, "sensitiveValues">[]): string[] {
  return unique(unique(manifests.map((each) => each.sensitiveValues)).flatMap((values) => values ?? []));
}

export const NO_SENSITIVE_VALUES: SensitiveValues = sensitiveValuesOf([], () => []);

/** Shorter lines, such as `}` or `data:`, stand in too many places by chance. */
const MIN_LINE_LENGTH = 8;

/**
 * The lines of those sensitive values that have several. A log arrives line by line, so it never holds such a value
 * whole.
 */
export function sensitiveLinesOf(
  manifests: readonly Manifest[],
  objects: readonly KubeObject[],
): SensitiveValues {
  const secrets = objects.filter((object) => kindOf(object) === "Secret").flatMap(decodedData);
  const lines = [...statedValues(manifests), ...secrets]
    .map((value) => value.trim().split(/[\r\n]+/))
    .flatMap((each) => (each.length > 1 ? each : []))
    .filter((line) => line.trim().length >= MIN_LINE_LENGTH);
  return sensitiveValuesOf([{ sensitiveValues: lines }], () => []);
}

/** A Secret's values as text. */
export function decodedData({ data }: KubeObject): string[] {
  return entries(data).map(([, value]) => Buffer.from(String(value), "base64").toString());
}
