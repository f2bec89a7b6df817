import { openSync } from "node:fs";
import { isatty, ReadStream } from "node:tty";
import { TrueupError } from "../../core/errors.js";

/** Asks for a yes. Anything else is a no, and so is an interrupt. */
export type Ask = (question: string, signal: AbortSignal) => Promise<boolean>;

function askOn(input: NodeJS.ReadStream): Ask {
  return async (question, signal) => {
    const { createInterface } = await import("node:readline");
    process.stderr.write(`${question} [y/N] `);
    let answer: string | undefined;
    // The terminal edits the line itself, and so still turns Ctrl-C into a signal.
    for await (answer of createInterface({ input, terminal: false, signal })) break;
    input.destroy();
    if (answer === undefined) process.stderr.write("\n");
    return /^y(?:es)?$/i.test(answer?.trim() ?? "");
  };
}

/** A way to ask, if someone is at a terminal. */
export function openTerminal(stdinHeldManifests: boolean): Ask | undefined {
  if (!stdinHeldManifests) return isatty(0) ? askOn(process.stdin) : undefined;
  if (!isatty(2)) return undefined;
  try {
    return askOn(new ReadStream(openSync(process.platform === "win32" ? "\\\\.\\CONIN$" : "/dev/tty", "r+")));
  } catch {
    return undefined;
  }
}

/** Asks whether to go ahead. Resolves with the error that stops the run, unless the answer is yes. */
export async function confirm(
  ask: Ask | undefined,
  where: string,
  signal: AbortSignal,
  withoutTerminal: string,
): Promise<TrueupError | undefined> {
  if (await ask?.(`Make these changes on ${where}?`, signal)) return undefined;
  return new TrueupError("unconfirmed", ask ? "not confirmed; nothing was changed" : withoutTerminal);
}
