// Divides a text into its fixed and its generated parts, by comparing what several renders made of it.

import { toBase64 } from "../objects/secrecy.js";

const MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}";
const WEEKDAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6}";
const ZONE = String.raw`(?:Z| ?[+-]\d{2,6}(?::\d\d)?)?(?: [A-Z]{3,5}\b)?(?: m=[+-][\d.]+)?`;
const TIME_OF_DAY = String.raw`\d\d[-:._]?\d\d(?:[-:._]?\d\d(?:\.\d+)?)?${ZONE}`;
const DATE = [
  String.raw`20\d\d[-./_]?[01]\d[-./_]?[0-3]\d`,
  String.raw`\d\d[-./]\d\d[-./]20\d\d`,
  String.raw`(?:${WEEKDAY},? )?(?:\d\d?[ -]${MONTH}[ -]\d{2,4}|${MONTH} +\d\d?(?:,? \d{4})?)`,
].join("|");

/** What is generated as a whole, although parts of it are alike in every render. */
const FORMS = {
  pem: String.raw`-----BEGIN [A-Z ]+-----(?:[A-Za-z0-9+/=\s]|\\n)+-----END [A-Z ]+-----`,
  bcrypt: String.raw`\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}`,
  uuid: "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
  digest: "[0-9a-f]{32,128}(?![A-Za-z0-9])",
  time: String.raw`(?:(?:${DATE})(?:[-T _.]?${TIME_OF_DAY}(?: 20\d\d)?)?|\d\d:\d\d:\d\d|1\d{9}(?:\d{3})*|${MONTH}|${WEEKDAY})(?![A-Za-z0-9])`,
};

type Form = keyof typeof FORMS | "text";

const TOKEN = new RegExp(`${Object.values(FORMS).join("|")}|[A-Za-z0-9]+|[^]`, "g");
const STICKY = new Map(
  Object.entries(FORMS).map(([form, source]) => [form as Form, new RegExp(source, "y")]),
);
/** Random punctuation agrees by chance for a character or two, but not for this many. */
const ANCHOR_LENGTH = 5;
const MAX_TOKENS_SKIPPED = 400;
/** How far beside a generated part a few renders may agree by chance. */
const MARGIN = 8;

export interface Part {
  /** As the first render has it. */
  readonly text: string;
  readonly form: Form;
  /** The characters other than letters and digits that any render has in it. */
  readonly signs: string;
}

/** `fixed` stands before, between and after the `parts`. */
export interface Template {
  readonly fixed: readonly string[];
  readonly parts: readonly Part[];
}

/** Where the first render differs from another, and what that one has there. */
interface Span {
  readonly start: number;
  readonly end: number;
  readonly other: string;
}

function formLength(form: Form, text: string, at: number): number {
  const pattern = STICKY.get(form);
  if (!pattern) return 0;
  pattern.lastIndex = at;
  return pattern.exec(text)?.[0].length ?? 0;
}

function formOf(text: string): Form {
  return [...STICKY.keys()].find((form) => text && formLength(form, text, 0) === text.length) ?? "text";
}

export function tokensOf(text: string): string[] {
  return text.match(TOKEN) ?? [];
}

function agree(a: readonly string[], b: readonly string[], i: number, j: number): boolean {
  for (let [k, length] = [0, 0]; length < ANCHOR_LENGTH; k++) {
    const token = a[i + k];
    if (token !== b[j + k]) return false;
    if (token === undefined || token === "\n") return true;
    length += token.length;
  }
  return true;
}

/** How many tokens of each list to skip until they agree again. */
function skipped(a: readonly string[], b: readonly string[], i: number, j: number): [number, number] {
  for (let sum = 1; sum <= MAX_TOKENS_SKIPPED; sum++) {
    for (let k = Math.max(0, sum - (b.length - j)); k <= Math.min(sum, a.length - i); k++)
      if (agree(a, b, i + k, j + sum - k)) return [k, sum - k];
  }
  let tail = 0;
  while (tail < Math.min(a.length - i, b.length - j) && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  return [a.length - i - tail, b.length - j - tail];
}

export function commonPrefix(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/** Two words without what they begin and end with alike. A number stays whole, since a clock's first digits agree. */
function narrowed(start: number, ours: string, theirs: string): Span {
  if (formOf(ours) !== "text") return { start, end: start + ours.length, other: theirs };
  const reversed = (text: string): string => text.split("").reverse().join("");
  const alike = (a: string, b: string): number => {
    const length = Math.min(commonPrefix(a, b), a.length - 1, b.length - 1);
    const inNumber = [a, b].every((text) => /^\d+(?![A-Za-z\d])|^\d{4}/.test(text.slice(length)));
    return Math.max(0, inNumber ? a.slice(0, length).replace(/\d+$/, "").length : length);
  };
  const head = alike(ours, theirs);
  const tail = alike(reversed(ours.slice(head)), reversed(theirs.slice(head)));
  return {
    start: start + head,
    end: start + ours.length - tail,
    other: theirs.slice(head, theirs.length - tail),
  };
}

/** Words with the same signs between them, as in `USER:PASSWORD`, are generated one by one. */
function spansAt(start: number, ours: readonly string[], theirs: readonly string[]): Span[] {
  const isSeparated = (token: string, k: number): boolean =>
    token === theirs[k] ? !"+/".includes(token) : /\w/.test(token) && /\w/.test(theirs[k] ?? "");
  if (ours.length !== theirs.length || !ours.every(isSeparated))
    return [narrowed(start, ours.join(""), theirs.join(""))];
  let at = start;
  return ours.flatMap((token, k) => {
    at += token.length;
    return token === theirs[k] ? [] : narrowed(at - token.length, token, theirs[k] ?? "");
  });
}

function spansBetween(a: readonly string[], b: readonly string[]): Span[] {
  const spans: Span[] = [];
  for (let [i, j, at] = [0, 0, 0]; i < a.length || j < b.length; ) {
    const same = a[i] === b[j];
    const [k, l] = same ? [1, 1] : skipped(a, b, i, j);
    const ours = a.slice(i, i + k);
    if (!same) spans.push(...spansAt(at, ours, b.slice(j, j + l)));
    [i, j, at] = [i + k, j + l, at + ours.join("").length];
  }
  return spans;
}

export function templateOf(first: string, others: readonly string[]): Template {
  const tokens = tokensOf(first);
  const spans: Span[] = [];
  const found = others.flatMap((other) => spansBetween(tokens, tokensOf(other)));
  for (const span of found.sort((a, b) => a.start - b.start)) {
    // The padding of random base64 is alike in every render, but is part of the value.
    const padding = /^={1,2}(?![\w=])/.exec(first.slice(span.end, span.end + 3))?.[0] ?? "";
    const [end, last] = [span.end + padding.length, spans.at(-1)];
    if (!last || last.end < span.start) spans.push({ ...span, end });
    else spans[spans.length - 1] = { ...last, end: Math.max(end, last.end), other: last.other + span.other };
  }
  const parts = spans.map(({ start, end, other }): Part => {
    const text = first.slice(start, end);
    return {
      text,
      form: formOf(text),
      signs: [...new Set((text + other).replace(/[A-Za-z0-9]/g, ""))].join(""),
    };
  });
  const fixed = [...spans, undefined].map((span, k) => first.slice(spans[k - 1]?.end ?? 0, span?.start));
  return { fixed, parts };
}

/** Where a part that begins at `at` may end, the likeliest first. */
function endsOf({ text, form, signs }: Part, value: string, at: number): number[] {
  const own = formLength(form, value, at);
  if (form === "pem") return own > 0 ? [at + own] : [];
  const ends = own > 0 ? [at + own] : [];
  if (!value.slice(at, at + text.length).includes("\n")) ends.push(at + text.length);
  const fits = (character: string): boolean =>
    /[A-Za-z0-9\uFDD0\uFDD1]/.test(character) || signs.includes(character);
  for (let end = at; end < value.length && fits(value.charAt(end)); end++) ends.push(end + 1);
  return ends;
}

interface Trail {
  readonly text: string;
  readonly before: Trail | undefined;
}

/** What the value has for each generated part, unless its fixed parts are others. */
export function partsIn({ fixed, parts }: Template, value: string): string[] | undefined {
  const [head = "", ...rest] = fixed;
  let reached = new Map<number, Trail | undefined>(value.startsWith(head) ? [[head.length, undefined]] : []);
  for (const [k, part] of parts.entries()) {
    const [next, after] = [new Map<number, Trail>(), rest[k] ?? ""];
    for (const [at, before] of reached) {
      for (const end of endsOf(part, value, at)) {
        if (value.startsWith(after, end) && !next.has(end + after.length))
          next.set(end + after.length, { text: value.slice(at, end), before });
      }
    }
    reached = next;
  }
  if (!reached.has(value.length)) return undefined;
  const found: string[] = [];
  for (let trail = reached.get(value.length); trail; trail = trail.before) found.push(trail.text);
  return found.reverse();
}

/** Whether the value differs from the template only right beside generated parts, where renders agree by chance. */
export function nearlyFits({ fixed }: Template, value: string): boolean {
  let at = 0;
  return fixed.every((text, k) => {
    const sure = text.slice(k > 0 ? MARGIN : 0, k < fixed.length - 1 ? -MARGIN : undefined);
    at = value.indexOf(sure, at);
    return at >= 0;
  });
}

/** Whether all of the value is one generated part. */
export function isWhole({ fixed, parts }: Template): boolean {
  return parts.length === 1 && bare(fixed.join("")).trim() === "";
}

export function filled({ fixed }: Template, texts: readonly string[]): string {
  return fixed.map((text, k) => text + (texts[k] ?? "")).join("");
}

// Charts wrap generated text in base64, in a Secret's data and inside other text. It is compared unwrapped.

/** Unicode's noncharacters, which no text holds, stand around what was decoded. */
const [OPEN, CLOSE] = ["\uFDD0", "\uFDD1"];
const INNERMOST = /\uFDD0([^\uFDD0\uFDD1]*)\uFDD1/g;
/** A shorter run of random letters would too often decode to text by chance. */
const BASE64_RUN = /[A-Za-z0-9+/]{16,}={0,2}/g;

function decodedRun(run: string): string {
  const text = Buffer.from(run, "base64").toString();
  if (toBase64(text) !== run) return run;
  return /[^\P{Cc}\t\r\n]|[\uFDD0\uFDD1]/u.test(text) ? run : `${OPEN}${decoded(text)}${CLOSE}`;
}

/** The text with each run of base64 that holds text decoded. `isBase64` says that all of it is one run. */
export function decoded(text: string, isBase64 = false): string {
  return isBase64 ? decodedRun(text) : text.replace(BASE64_RUN, decodedRun);
}

/** The inverse of `decoded`. */
export function encoded(text: string): string {
  const next = text.replace(INNERMOST, (_whole, inner: string) => toBase64(inner));
  return next === text ? text : encoded(next);
}

/** Decoded text without the signs of where its base64 began and ended. */
export function bare(text: string): string {
  return text.replace(/[\uFDD0\uFDD1]/g, "");
}
