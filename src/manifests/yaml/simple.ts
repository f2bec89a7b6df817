// A fast path for the plain block style that most manifests are written in. It judges nothing: at
// anything else, valid or not, it gives up, and js-yaml reads the document. A test holds the two equal.
import { type Json, type MutableObject, put } from "../../core/objects/json.js";
import { LIMITS } from "../limits.js";
import { resolvePlain } from "./scalars.js";

interface Simple {
  /** Null for an empty document. */
  readonly value: Json;
  /** The offset of its first key. */
  readonly start: number;
  readonly values: number;
}

const UNUSUAL = /[^\n -~\xa0-\u2027\u202a-\ufefe\uff00-\ufffd]/;
const KEY = /(?:\w[\w./-]{0,400}|"[^"\\\n]{0,400}"):(?=[ \n])/y;
const ENCLOSED = /^(?:"[^"\\]*(?:\\.[^"\\]*)*"|'[^']*(?:''[^']*)*'|\{\}|\[\])(?= *$| +#)/;
const NOT_PLAIN = /^(?:[?:,[\]{}&*!|>'"%@`]|-(?: |$))|:(?: |$)/;
const GIVE_UP = Symbol("not simple");
const SPACE = 32;

export function readSimple(text: string): Simple | undefined {
  // Below this size no limit can be reached but that of nesting.
  if (text.length > LIMITS.documentValues / 2 || UNUSUAL.test(text)) return undefined;
  try {
    return new Cursor(text.endsWith("\n") ? text : `${text}\n`).document();
  } catch (error) {
    if (error === GIVE_UP) return undefined;
    throw error;
  }
}

class Cursor {
  private at = 0;
  /** The column of the node at `at`; -1 at the end. */
  private column = 0;
  private values = 0;

  constructor(private readonly text: string) {}

  document(): Simple {
    this.nextLine(0);
    const start = this.at;
    const value = this.column < 0 ? null : this.mapping(0, 1);
    return { value, start, values: this.values };
  }

  private pastSpaces(from: number): number {
    let at = from;
    while (this.text.charCodeAt(at) === SPACE) at++;
    return at;
  }

  /** Moves to the first line from `from` that is neither blank nor a comment. */
  private nextLine(from: number): void {
    for (let line = from; line < this.text.length; line = this.text.indexOf("\n", this.at) + 1) {
      this.at = this.pastSpaces(line);
      this.column = this.at - line;
      if (!this.atLineEnd()) return;
    }
    this.column = -1;
  }

  private atLineEnd(): boolean {
    return this.text[this.at] === "\n" || this.text[this.at] === "#";
  }

  private atDash(): boolean {
    return this.text[this.at] === "-" && this.text.charCodeAt(this.at + 1) <= SPACE;
  }

  private atKey(): boolean {
    KEY.lastIndex = this.at;
    return KEY.test(this.text);
  }

  private collection(depth: number): Json {
    if (depth >= LIMITS.depth) throw GIVE_UP;
    return this.atDash() ? this.sequence(this.column, depth) : this.mapping(this.column, depth);
  }

  private mapping(indent: number, depth: number): Json {
    const result: MutableObject = {};
    while (this.column >= indent) {
      if (this.column > indent || !this.atKey()) throw GIVE_UP;
      const written = this.text.slice(this.at, KEY.lastIndex - 1);
      const key = written[0] === '"' ? written.slice(1, -1) : resolvePlain(written);
      // The items of a List each need their line, which only js-yaml's events give.
      if (typeof key !== "string" || Object.hasOwn(result, key) || (depth === 1 && key === "items"))
        throw GIVE_UP;
      this.at = this.pastSpaces(KEY.lastIndex);
      this.values += 2;
      put(result, key, this.value(indent, depth, true));
    }
    return result;
  }

  private sequence(indent: number, depth: number): Json {
    const items: Json[] = [];
    while (this.column === indent && this.atDash()) {
      const dash = this.at;
      this.at = this.pastSpaces(dash + 1);
      this.column += this.at - dash;
      this.values++;
      items.push(
        this.atKey() || this.atDash() ? this.collection(depth + 1) : this.value(indent, depth, false),
      );
    }
    if (this.column > indent) throw GIVE_UP;
    return items;
  }

  /** What follows a key or a dash. Under a key, a list may stand at the key's own indent. */
  private value(indent: number, depth: number, underKey: boolean): Json {
    const end = this.text.indexOf("\n", this.at);
    const rest = this.atLineEnd() ? "" : this.text.slice(this.at, end);
    if (rest === "|" || rest === "|-") return this.literal(end + 1, indent) + (rest === "|" ? "\n" : "");
    this.nextLine(end + 1);
    if (rest !== "") return scalar(rest);
    const below = this.column > indent || (underKey && this.column === indent && this.atDash());
    return below ? this.collection(depth + 1) : null;
  }

  private literal(from: number, indent: number): string {
    const width = this.pastSpaces(from) - from;
    if (width <= indent || this.text[from + width] === "\n") throw GIVE_UP;
    const lines: string[] = [];
    let line = from;
    while (line < this.text.length) {
      const content = this.pastSpaces(line);
      const end = this.text.indexOf("\n", content);
      if (content - line < width && content < end) break;
      lines.push(this.text.slice(line + width, end));
      line = end + 1;
    }
    while (lines.at(-1) === "") lines.pop();
    this.nextLine(line);
    return lines.join("\n");
  }
}

function scalar(rest: string): Json {
  if (!`"'{[`.includes(rest.charAt(0))) {
    const comment = rest.indexOf(" #");
    let end = comment < 0 ? rest.length : comment;
    while (rest.charCodeAt(end - 1) === SPACE) end--;
    const plain = rest.slice(0, end);
    const value = resolvePlain(plain);
    if (NOT_PLAIN.test(plain) || (typeof value === "number" && !Number.isFinite(value))) throw GIVE_UP;
    return value;
  }
  const [enclosed = ""] = ENCLOSED.exec(rest) ?? [];
  if (enclosed[0] === "'") return enclosed.slice(1, -1).replaceAll("''", "'");
  try {
    // JSON's escapes are some of YAML's.
    return JSON.parse(enclosed);
  } catch {
    throw GIVE_UP;
  }
}
