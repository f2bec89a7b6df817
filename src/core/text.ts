import { TrueupError } from "./errors.js";

/** Decodes UTF-8, or UTF-16 with a byte order mark, and ends every line with LF. */
export function decodeText(bytes: Uint8Array, file: string): string {
  const mark = ((bytes[0] ?? 0) << 8) | (bytes[1] ?? 0);
  const encoding = mark === 0xfffe ? "utf-16le" : mark === 0xfeff ? "utf-16be" : "utf-8";
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    return text.includes("\r") ? text.replace(/\r\n?/g, "\n") : text;
  } catch {
    const lossy = new TextDecoder(encoding).decode(bytes);
    const line = 1 + countLines(lossy, 0, lossy.indexOf("\uFFFD"));
    const message = `not valid ${encoding.toUpperCase()} (Latin-1 or Windows-1252, perhaps); save the file as UTF-8`;
    throw new TrueupError("input", [{ message, source: { file, line } }]);
  }
}

/** The number of line ends in `text` from `from` up to `to`. */
export function countLines(text: string, from: number, to: number): number {
  const span = text.slice(from, to);
  let lines = 0;
  for (let at = span.indexOf("\n"); at !== -1; at = span.indexOf("\n", at + 1)) lines++;
  return lines;
}
