import { type Event, parseEvents, YAMLException } from "js-yaml";
import { countLines } from "../../core/text.js";
import { count, LIMITS, TOO_DEEP } from "../limits.js";
import type { Piece } from "./split.js";

/** A piece with its events. Their offsets count in `text`, which has the piece's lines. */
export interface Parsed {
  readonly text: string;
  readonly events: readonly Event[];
  lineAt(offset: number): number;
}

/** Something wrong in a document. The message quotes no value, since the file may hold a Secret. */
export class YamlFault extends Error {
  constructor(
    message: string,
    readonly line: number,
    /** The text is not the YAML that it was meant to be, as when it is still a template. */
    readonly malformed = false,
  ) {
    super(message);
  }
}

/** js-yaml's reasons that quote the input, or that do not say what to do. The others are fixed text. */
const REWORDED: readonly (readonly [RegExp, string])[] = [
  [/^nesting exceeded/, TOO_DEEP],
  [/\btag\b/i, "invalid YAML: a malformed tag; quote a value that starts with !"],
  [/^null byte/, "a NUL byte: this is a binary file, or UTF-16 with no byte order mark; save it as UTF-8"],
  [/^tab characters/, "invalid YAML: a tab in the indentation; indent with spaces"],
  [/^deficient indentation/, "invalid YAML: a line inside brackets or quotes must be indented further"],
  [/^bad indentation of a mapping/, "invalid YAML: bad indentation, or a value that needs quotes"],
];

/** How much text one piece may have parsed again for `reindent`: a few of its passes, or many of a small one. */
const REPARSE_BYTES = 16 * 1024 * 1024;

export function parsePiece(piece: Piece): Parsed {
  let text = piece.text;
  let firstReindent: number | undefined;
  for (let allowance = REPARSE_BYTES; ; allowance -= text.length) {
    const lineAt = lineFinder(text, piece.line);
    try {
      return { text, events: parseEvents(text, { maxDepth: depthLimit(text, piece.line) }), lineAt };
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error;
      const at = Math.min(error.mark?.position ?? 0, text.length);
      const line = lineAt(Math.min(at, text.trimEnd().length));
      const next = error.reason === "deficient indentation" && allowance > 0 ? reindent(text, at) : text;
      if (next === text) {
        const reason = REWORDED.find(([pattern]) => pattern.test(error.reason))?.[1];
        const hint = firstReindent ? ` (is a quote or bracket still open at line ${firstReindent}?)` : "";
        throw new YamlFault((reason ?? `invalid YAML: ${error.reason}`) + hint, line, true);
      }
      firstReindent ??= line;
      text = next;
    }
  }
}

/**
 * kubectl takes any indentation inside brackets and quotes, such as a `]` under its key, and tabs
 * around brackets. YAML 1.2 does not. White space there has no meaning, so it can be changed.
 */
function reindent(text: string, at: number): string {
  const start = text.lastIndexOf("\n", at - 1) + 1;
  const before = text.slice(start, at);
  if (before.trim() === "") return text.slice(0, start) + " ".repeat(32) + text.slice(start);
  const kept = before.trimEnd().replace(/[[{]$/, "").trimEnd().length;
  return text.slice(0, start + kept) + before.slice(kept).replaceAll("\t", " ") + text.slice(at);
}

/**
 * js-yaml holds all of a document's events at once and has no limit on their number. It compares
 * `maxDepth` once a node, so for a text that could hold too many, that comparison does the counting.
 */
function depthLimit(text: string, line: number): number {
  // The parser's own count runs ahead of the nesting: by the scalar, and by its attempt at a key.
  const depth = LIMITS.depth + 2;
  if (text.length < LIMITS.documentValues) return depth;
  let left: number = LIMITS.documentValues;
  const countNode = (): number => {
    if (left-- > 0) return depth;
    const limit = count(LIMITS.documentValues);
    throw new YamlFault(`more than the limit of ${limit} values in one document; split it with ---`, line);
  };
  return { valueOf: countNode } as unknown as number;
}

/** Counts from the last offset asked for, since offsets mostly come in order. */
function lineFinder(text: string, firstLine: number): (offset: number) => number {
  let last = 0;
  let line = firstLine;
  return (offset) => {
    line += offset < last ? -countLines(text, offset, last) : countLines(text, last, offset);
    last = offset;
    return line;
  };
}
