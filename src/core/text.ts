// biome-ignore lint/style/noRestrictedImports: a pure check, with no I/O
import { isUtf8 } from "node:buffer";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { inputError } from "./errors.js";

/** Decodes as the Encoding Standard says, and ends every line with LF. Unlike kubectl, it lets no byte get lost. */
export function decodeText(bytes: Uint8Array, file: string): string {
  const text = legacyHookDecode(bytes).replace(/\r\n?/g, "\n");
  const lost = text.indexOf("\uFFFD");
  if (lost === -1 || isUtf8(bytes)) return text;
  const source = { file, line: 1 + countLines(text, 0, lost) };
  throw inputError([{ message: "not valid UTF-8; save the file as UTF-8", source }]);
}

/** The number of line ends in `text` from `from` up to `to`. */
export function countLines(text: string, from: number, to: number): number {
  const span = text.slice(from, to);
  let lines = 0;
  for (let at = span.indexOf("\n"); at !== -1; at = span.indexOf("\n", at + 1)) lines++;
  return lines;
}
