// js-yaml's writer quotes, folds and sorts otherwise than kubectl, whose output ours must equal in
// `diff` and `-o yaml`. These are the layout rules of go-yaml v2.
import { entries, isList, isObject, type Json } from "../core/objects/json.js";
import { formatFloat, resolvePlain } from "../manifests/yaml/scalars.js";

const WIDTH = 80;
const MAX_SIMPLE_KEY_LENGTH = 128;

/** One YAML document, as `kubectl -o yaml` prints it. */
export function toYaml(value: Json): string {
  return `${node(value, 0, 0)}\n`;
}

/** A value that starts at `column`, whose further lines start at `indent`. No line end follows it. */
function node(value: Json, indent: number, column: number): string {
  const nextLine = `\n${" ".repeat(indent)}`;
  if (isList(value))
    return value.map((item) => `- ${node(item, indent + 2, indent + 2)}`).join(nextLine) || "[]";
  if (isObject(value)) {
    const sorted = entries(value).sort(([a], [b]) => compareKeys(a, b));
    return sorted.map(([key, child]) => entry(key, child, indent)).join(nextLine) || "{}";
  }
  if (typeof value === "string") return text(value, Math.max(indent, 2), column);
  return typeof value === "number" && !Number.isSafeInteger(value) ? formatFloat(value) : String(value);
}

function entry(key: string, value: Json, indent: number): string {
  const inner = indent + 2;
  if (key.includes("\n") || key.includes("\r") || Buffer.byteLength(key) > MAX_SIMPLE_KEY_LENGTH) {
    return `? ${text(key, inner, inner)}\n${" ".repeat(indent)}: ${node(value, inner, inner)}`;
  }
  // Unquoted, << would be read back as a merge.
  const name = key === "<<" ? '"<<"' : text(key, inner, Number.NEGATIVE_INFINITY);
  const below = isList(value) ? value.length > 0 : entries(value).length > 0;
  if (!below) return `${name}: ${node(value, inner, indent + name.length + 2)}`;
  const start = isList(value) ? indent : inner;
  return `${name}:\n${" ".repeat(start)}${node(value, start, start)}`;
}

const UNPRINTABLE = /[^\n\x20-\x7e\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd]/;
const NOT_PLAIN = /^(?:---|\.\.\.|[ #,[\]{}&*!|>'"%@`]|[?-](?: |$))|:(?: |$)| #| $/;
const BASE_60 = /^[-+]?\d[\d_]*(?::[0-5]?\d)+(?:\.[\d_]*)?$/;
const TIME = String.raw`(?:[01]?\d|2[0-3]):[0-5]?\d:[0-5]?\d(?:[.,]\d+)?`;
const TIMESTAMP = new RegExp(
  String.raw`^(\d{4})-(\d\d?)-(\d\d?)(?:[Tt]${TIME}(?:Z|[-+]\d\d:\d\d)| +${TIME})?$`,
);

function text(value: string, indent: number, column: number): string {
  const special = UNPRINTABLE.test(value);
  if (value.includes("\n")) {
    if (!special && !/ (?:\n|$)/.test(value)) return literal(value, indent);
  } else if (!special && resolvePlain(value) === value && !BASE_60.test(value) && !isTimestamp(value)) {
    if (!NOT_PLAIN.test(value)) return fold(value, indent, column, false);
    return `'${fold(value.replaceAll("'", "''"), indent, column + 1, false)}'`;
  }
  return `"${fold(value.replace(ESCAPED, escapeCharacter), indent, column + 1, true)}"`;
}

function isTimestamp(value: string): boolean {
  const [, year, month = 0, day] = TIMESTAMP.exec(value)?.map(Number) ?? [];
  return year !== undefined && new Date(Date.UTC(year + 400, month - 1, day)).getUTCMonth() === month - 1;
}

function literal(value: string, indent: number): string {
  const width = /^[ \n]/.test(value) ? "2" : "";
  const chomping = !value.endsWith("\n") ? "-" : value === "\n" || value.endsWith("\n\n") ? "+" : "";
  const body = `\n${value.replace(/\n$/, "")}`.replace(/\n(?=[^\n])/g, `\n${" ".repeat(indent)}`);
  return `|${width}${chomping}${body}`;
}

/** Breaks at the first space past the width. Only double quotes can break where another space follows. */
function fold(value: string, indent: number, column: number, escapes: boolean): string {
  let folded = "";
  let from = 0;
  let start = column;
  for (let at = value.indexOf(" ", Math.max(1, WIDTH + 1 - start)); at !== -1 && at < value.length - 1; ) {
    const doubled = value[at + 1] === " ";
    if (value[at - 1] !== " " && (escapes || !doubled)) {
      folded += `${value.slice(from, at)}\n${" ".repeat(indent)}${doubled ? "\\" : ""}`;
      from = at + 1;
      start = indent + (doubled ? 1 : 0);
    }
    at = value.indexOf(" ", Math.max(at + 1, from + WIDTH + 1 - start));
  }
  return folded + value.slice(from);
}

const ESCAPED = new RegExp(`["\\\\\\n]|${UNPRINTABLE.source}`, "gu");
const [NAMED, NAMES] = ['\0\x07\b\t\n\v\f\r\x1b"\\\x85\u2028\u2029', '0abtnvfre"\\NLP'];

function escapeCharacter(character: string): string {
  const name = NAMES[NAMED.indexOf(character)];
  if (name) return `\\${name}`;
  const hex = (character.codePointAt(0) ?? 0).toString(16).toUpperCase();
  return hex.length <= 2
    ? `\\x${hex.padStart(2, "0")}`
    : hex.length <= 4
      ? `\\u${hex.padStart(4, "0")}`
      : `\\U${hex.padStart(8, "0")}`;
}

const LETTER = /\p{L}/u;

/** Letters sort after everything else, and runs of digits by their number. */
function compareKeys(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  const [left, right] = [a[at], b[at]];
  if (left === undefined || right === undefined) return a.length - b.length;
  const [leftLetter, rightLetter] = [LETTER.test(left), LETTER.test(right)];
  if (leftLetter !== rightLetter) return leftLetter ? 1 : -1;
  const byCharacter = left < right ? -1 : 1;
  if (leftLetter) return byCharacter;
  const inNumber = (left === "0" || right === "0") && /[1-9]0*$/.test(a.slice(0, at));
  const [x = "", y = ""] = [a, b].map((key) => (inNumber ? "1" : "") + /^\d*/.exec(key.slice(at)));
  return Number(x) - Number(y) || x.length - y.length || byCharacter;
}
