import { openSync } from "node:fs";
import { setImmediate, setTimeout } from "node:timers/promises";
import { isatty, ReadStream } from "node:tty";
import { TrueupError } from "../core/errors.js";

/** Asks for a yes. Anything else is a no, and so is an interrupt. */
export type Ask = (question: string, signal: AbortSignal) => Promise<boolean>;

const QUIET_MS = 20;
/** Input that never pauses, as from `yes`, must not keep the question from being asked. */
const MAX_ROUNDS = 50;
const CTRL_C = 3;

/**
 * Drops what was typed before the question, since whoever typed it had not seen the plan. Raw mode also hands
 * over a line that has no Enter yet. Resolves with whether someone is still there to answer.
 */
async function discardPending(input: NodeJS.ReadStream): Promise<boolean> {
  let typed = true;
  let interrupted = false;
  const discard = (chunk: Buffer): void => {
    typed = true;
    interrupted ||= chunk.includes(CTRL_C);
  };
  input.setRawMode(true).on("data", discard);
  for (let round = 0; typed && round < MAX_ROUNDS; round++) {
    typed = false;
    await setTimeout(QUIET_MS);
    // On a busy machine the timer can fire before the terminal has been polled.
    await setImmediate();
  }
  input.off("data", discard).setRawMode(false);
  return !interrupted && input.readable;
}

function askOn(input: NodeJS.ReadStream): Ask {
  return async (question, signal) => {
    const { createInterface } = await import("node:readline");
    if (!(await discardPending(input))) {
      input.destroy();
      return false;
    }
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
