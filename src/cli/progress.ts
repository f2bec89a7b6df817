import type { Phase, RunEvent } from "../engine/events.js";
import { printable } from "../render/escape.js";

type ProgressEvent = Extract<RunEvent, { type: "progress" }>;

const LABELS: Readonly<Record<Phase, string>> = {
  locked: "Waiting for the lock",
  checking: "Checking",
  writing: "Writing",
  waiting: "Waiting",
  pruning: "Pruning",
};

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 80;
const LOG_MS = 3000;
const ERASE_LINE = "\r\x1b[K";
/** With wrapping off, a line that is too long stays one line, which can be erased. */
const [WRAP_OFF, WRAP_ON] = ["\x1b[?7l", "\x1b[?7h"];

function describe([target, { phase, done, total, detail }]: [string, ProgressEvent]): string {
  const counted = total > 0 && phase !== "locked" ? ` ${done}/${total}` : "";
  return printable(`${target && `${target}: `}${LABELS[phase]}${counted}${detail ? `: ${detail}` : ""}`);
}

/** One live line on a terminal. Elsewhere, only what a long wait is for. */
export class Progress {
  readonly #stream: NodeJS.WriteStream;
  readonly #live: boolean;
  readonly #latest = new Map<string, ProgressEvent>();
  #timer: NodeJS.Timeout | undefined;
  #frame = 0;
  #drawn = false;
  #logged: readonly string[] = [];

  constructor(stream: NodeJS.WriteStream) {
    this.#stream = stream;
    this.#live = stream.isTTY === true && process.env.TERM !== "dumb";
  }

  update(target: string, event: ProgressEvent): void {
    this.#latest.set(target, event);
    this.#timer ??= setInterval(
      () => (this.#live ? this.#draw() : this.#log()),
      this.#live ? FRAME_MS : LOG_MS,
    ).unref();
    if (event.phase === "locked" && !this.#live) this.#log();
  }

  finish(target: string): void {
    this.#latest.delete(target);
    if (this.#latest.size === 0) this.stop();
  }

  erase(): void {
    if (this.#drawn) this.#stream.write(ERASE_LINE);
    this.#drawn = false;
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.erase();
  }

  #draw(): void {
    const line = `${SPINNER[this.#frame++ % SPINNER.length]} ${[...this.#latest].map(describe).join("; ")}`;
    this.#stream.write(ERASE_LINE + WRAP_OFF + line.slice(0, (this.#stream.columns || 80) - 1) + WRAP_ON);
    this.#drawn = true;
  }

  #log(): void {
    const lines = [...this.#latest]
      .filter(([, { phase }]) => phase === "waiting" || phase === "locked")
      .map(describe);
    for (const line of lines) if (!this.#logged.includes(line)) this.#stream.write(`${line}\n`);
    this.#logged = lines;
  }
}
