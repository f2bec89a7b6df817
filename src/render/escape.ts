import { stringifyJson, unicodeEscape } from "../core/objects/json.js";

/** What a terminal would obey or hide: controls, line separators, and marks that turn or conceal text. */
const UNPRINTABLE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}\u200b\ufeff]/gu;

const NAMED: Readonly<Record<string, string>> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

function escaped(character: string): string {
  return NAMED[character] ?? unicodeEscape(character);
}

/** Text from outside, as one line that a terminal only shows. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, escaped);
}

/** Like `printable`, for text that keeps its lines and tabs. */
export function printableLines(text: string): string {
  return text.replace(UNPRINTABLE, (found) => ("\n\t".includes(found) ? found : escaped(found)));
}

/** JSON itself escapes only the controls below the space. */
export function jsonText(document: object): string {
  return printableLines(stringifyJson(document, 2));
}

/** One argument, as it can be pasted into a shell. */
export function shellWord(word: string): string {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  if (printable(word) === word) return `'${word.replaceAll("'", "'\\''")}'`;
  return `$'${printable(word.replace(/[\\']/g, "\\$&"))}'`;
}

// Markdown's ways to keep text from outside as text.

function ticks(text: string, least: number): string {
  let longest = least - 1;
  for (const [run] of text.matchAll(/`+/g)) longest = Math.max(longest, run.length);
  return "`".repeat(longest + 1);
}

/** A code span, in which no HTML, link or mention takes effect. */
export function code(text: string): string {
  const shown = printable(text);
  const mark = ticks(shown, 1);
  return shown && (/^[` ]|[` ]$/.test(shown) ? `${mark} ${shown} ${mark}` : `${mark}${shown}${mark}`);
}

export function fenced(language: string, lines: readonly string[]): string {
  const body = lines.map(printable).join("\n");
  const fence = ticks(body, 3);
  return `${fence}${language}\n${body}\n${fence}`;
}

export function folded(summary: string, body: string): string {
  const label = printable(summary).replace(/[&<>`]/g, (found) => `&#${found.charCodeAt(0)};`);
  return `<details><summary><code>${label}</code></summary>\n\n${body}\n\n</details>`;
}
