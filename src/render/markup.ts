// Markdown's ways to keep text from outside as text.
import { printable } from "./escape.js";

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
