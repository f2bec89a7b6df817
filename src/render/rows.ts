import picocolors from "picocolors";
import { printable } from "./escape.js";

/** How a stream shows text. */
export interface Style {
  readonly color: boolean;
  /** Infinite where the output is no terminal. */
  readonly width: number;
  readonly now: number;
}

export type Mark = "+" | "-" | "~" | "±" | "!" | "=" | ">" | " ";

/** One line of a plan, in any format. Its texts are not escaped yet. */
export interface Row {
  /** An object, one of its fields, or a line of that field's value. */
  readonly depth: 0 | 1 | 2;
  readonly mark: Mark;
  readonly text: string;
  readonly notes?: readonly string[];
}

const COLORS = {
  "+": "green",
  "-": "red",
  "~": "yellow",
  "±": "magenta",
  "!": "red",
  "=": "cyan",
  ">": "blue",
} as const;

const INDENTS = ["  ", "    ", "        "] as const;
/** An object's own notes start under its name, where they cannot be taken for one of its fields. */
const NOTE_INDENTS = ["    ", "        ", "            "] as const;
const NOTE_COLUMN = 48;
const GAP = "   ";

/** Nothing is cut to fit a narrow terminal: the notes move to lines of their own. */
export function rowText({ depth, mark, text, notes = [] }: Row, style: Style): string {
  const paint = mark === " " || !style.color ? String : picocolors.createColors(true)[COLORS[mark]];
  const plain = `${INDENTS[depth]}${mark} ${printable(text)}`;
  if (notes.length === 0) return paint(plain);
  const shown = notes.map(printable);
  const tail = GAP + shown.join(GAP);
  const room = style.width - plain.length - tail.length;
  if (room < 0) return [paint(plain), ...shown.map((note) => NOTE_INDENTS[depth] + note)].join("\n");
  const padding = depth === 0 ? Math.min(room, Math.max(0, NOTE_COLUMN - plain.length)) : 0;
  return paint(plain) + " ".repeat(padding) + tail;
}
