import { countLines } from "../../core/text.js";

/** A piece of a stream that parses alone, and the line it starts on. */
export interface Piece {
  readonly text: string;
  readonly line: number;
}

const SEPARATOR = /(?<![^\n])---(?:[ \t]*(?:#[^\n]*)?(?:\n|$)|(?=[ \t]))/g;

/**
 * Cuts a stream at `---` lines, as kubectl does, and between concatenated JSON objects. Parsing
 * piece by piece bounds memory, and a syntax error hides no later one.
 */
export function* splitStream(text: string): Generator<Piece> {
  let from = 0;
  let line = 1;
  for (const { 0: separator, index } of text.matchAll(SEPARATOR)) {
    const followsDirective = text[text.lastIndexOf("\n", index - 2) + 1] === "%";
    if (followsDirective) continue;
    yield* splitJson(text.slice(from, index), line);
    const next = separator === "---" ? index : index + separator.length;
    line += countLines(text, from, next);
    from = next;
  }
  yield* splitJson(text.slice(from), line);
}

function* splitJson(text: string, firstLine: number): Generator<Piece> {
  let from = 0;
  let line = firstLine;
  for (let end = endOfObject(text, 0); startsObject(text, end); end = endOfObject(text, end)) {
    yield { text: text.slice(from, end), line };
    line += countLines(text, from, end);
    from = end;
  }
  yield { text: text.slice(from), line };
}

const OBJECT_START = /\s*\{\s*["}]/y;

function startsObject(text: string, at: number): boolean {
  OBJECT_START.lastIndex = at;
  return OBJECT_START.test(text);
}

/** Where the JSON object at `from` ends; the end of the text if there is none. */
function endOfObject(text: string, from: number): number {
  if (!startsObject(text, from)) return text.length;
  let depth = 0;
  let quoted = false;
  for (let at = from; at < text.length; at++) {
    const char = text[at];
    if (char === '"') quoted = !quoted;
    else if (quoted) at += char === "\\" ? 1 : 0;
    else if (char === "{") depth++;
    else if (char === "}" && --depth === 0) return at + 1;
  }
  return text.length;
}
