import { inputError, type Problem } from "../../core/errors.js";
import type { Json } from "../../core/objects/json.js";
import { countLines, decodeText } from "../../core/text.js";
import { type Budget, fullBudget } from "../limits.js";
import { explainSyntax } from "../strays.js";
import { Builder, type YamlOptions } from "./build.js";
import { parsePiece, YamlFault } from "./events.js";
import { type KeyPath, type Position, positionAt } from "./locate.js";
import { readSimple } from "./simple.js";
import { type Piece, splitStream } from "./split.js";

export interface Document {
  readonly value: Json;
  readonly position: Position;
}

type Warn = (message: string, line: number) => void;

/** A piece takes about as long as this many values, also when it is empty. */
const PIECE_COST = 20;

/** The documents of a piece that are not empty: nearly always one or none. Throws a `YamlFault`. */
export function documentsOf(piece: Piece, budget: Budget, warn: Warn, options: YamlOptions = {}): Document[] {
  budget.values -= PIECE_COST;
  const simple = readSimple(piece.text);
  if (!simple) return parseDocuments(piece, budget, warn, options);
  budget.values -= simple.values;
  if (simple.value === null) return [];
  // Only an error asks for more than the first line, so the events are made on demand.
  let full: Position | undefined;
  const position: Position = {
    lineOf(path) {
      if (path.length === 0) return piece.line + countLines(piece.text, 0, simple.start);
      full ??= positionAt(parsePiece(piece), 1);
      return full.lineOf(path);
    },
    itemsOf: () => [],
  };
  return [{ value: simple.value, position }];
}

export function parseDocuments(
  piece: Piece,
  budget: Budget,
  warn: Warn,
  options: YamlOptions = {},
): Document[] {
  const parsed = parsePiece(piece);
  budget.values -= parsed.events.length;
  const documents: Document[] = [];
  for (let start = 0; start < parsed.events.length; ) {
    const builder = new Builder(parsed, start + 1, budget, warn, options);
    const value = builder.value(0);
    if (value !== null) documents.push({ value, position: positionAt(parsed, start + 1) });
    start = builder.index + 1;
  }
  return documents;
}

/** What parsing a piece threw, as the user is to read it. Anything but a `YamlFault` is thrown on. */
export function problemOf(error: unknown, piece: Piece, file: string): Problem {
  if (!(error instanceof YamlFault)) throw error;
  const { message, line } = (error.malformed && explainSyntax(piece, error.line)) || error;
  return { message, source: { file, line } };
}

interface YamlFile {
  /** Null for an empty file. */
  readonly value: Json;
  readonly warnings: readonly Problem[];
  /** The line of the key or item at `path`, or of the nearest one above it that the file has. */
  lineOf(path: KeyPath): number;
}

/** Parses a file that holds one document, by the same rules as manifests. */
export function parseYamlFile(content: Uint8Array, file: string): YamlFile {
  const warnings: Problem[] = [];
  const warn = (message: string, line: number): void =>
    void warnings.push({ message, source: { file, line } });
  const budget = fullBudget();
  let only: Document | undefined;
  for (const piece of splitStream(decodeText(content, file))) {
    try {
      for (const document of documentsOf(piece, budget, warn)) {
        if (only)
          throw new YamlFault("a second document, where one is expected", document.position.lineOf([]));
        only = document;
      }
    } catch (error) {
      throw inputError([problemOf(error, piece, file)]);
    }
  }
  return { value: only?.value ?? null, warnings, lineOf: (path) => only?.position.lineOf(path) ?? 1 };
}
