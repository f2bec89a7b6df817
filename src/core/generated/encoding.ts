// Charts wrap generated text in base64, in a Secret's data and inside other text. It is compared unwrapped.
import { toBase64 } from "../objects/secrecy.js";

/** Unicode's noncharacters, which no text holds, stand around what was decoded. */
const [OPEN, CLOSE] = ["\uFDD0", "\uFDD1"];
const INNERMOST = /\uFDD0([^\uFDD0\uFDD1]*)\uFDD1/g;
/** A shorter run of random letters would too often decode to text by chance. */
const BASE64_RUN = /[A-Za-z0-9+/]{16,}={0,2}/g;

function decodedRun(run: string): string {
  const text = Buffer.from(run, "base64").toString();
  if (toBase64(text) !== run) return run;
  return /[^\P{Cc}\t\r\n]|[\uFDD0\uFDD1]/u.test(text) ? run : `${OPEN}${decoded(text)}${CLOSE}`;
}

/** The text with each run of base64 that holds text decoded. `isBase64` says that all of it is one run. */
export function decoded(text: string, isBase64 = false): string {
  return isBase64 ? decodedRun(text) : text.replace(BASE64_RUN, decodedRun);
}

/** The inverse of `decoded`. */
export function encoded(text: string): string {
  const next = text.replace(INNERMOST, (_whole, inner: string) => toBase64(inner));
  return next === text ? text : encoded(next);
}

/** Decoded text without the signs of where its base64 began and ended. */
export function bare(text: string): string {
  return text.replace(/[\uFDD0\uFDD1]/g, "");
}
