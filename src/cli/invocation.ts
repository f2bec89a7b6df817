import { constants } from "node:os";
import type { Connection } from "../cluster/transport.js";
import { TrueupError } from "../core/errors.js";
import type { Style } from "../render/rows.js";
import { Progress } from "./progress.js";

type Format = "text" | "json" | "markdown";

function styleOf(stream: NodeJS.WriteStream): Style {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env;
  const colors = FORCE_COLOR ? FORCE_COLOR !== "0" : stream.isTTY === true && TERM !== "dumb";
  return { color: colors && !NO_COLOR, width: stream.columns || Number.POSITIVE_INFINITY, now: Date.now() };
}

/** One invocation: its streams, its signals and its connections. */
export class Invocation {
  /** `trueup` or `kubectl trueup`. */
  readonly program: string;
  readonly format: Format;
  readonly cwd = process.cwd();
  readonly env = process.env;
  readonly progress = new Progress(process.stderr);
  verbose = false;
  readonly #abort = new AbortController();
  readonly #connections = new Set<Connection>();

  constructor(program: string, format: string | undefined) {
    this.program = program;
    this.format = format === "json" || format === "markdown" ? format : "text";
    // A reader that has gone, as `head` does, must not end a run half-way.
    process.stderr.on("error", () => {});
    process.stdout.on("error", (error: NodeJS.ErrnoException) => {
      if (error.code === "EPIPE") return;
      this.note(`error: cannot write the output: ${error.code}`);
      process.once("exit", () => {
        process.exitCode ||= 1;
      });
    });
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  get style(): Style {
    return styleOf(process.stdout);
  }

  get noteStyle(): Style {
    return styleOf(process.stderr);
  }

  /** From here on, a first signal stops the command cleanly and a second one at once. */
  start(verbose: boolean): void {
    this.verbose = verbose;
    for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
      process.on(name, () => {
        // A closing terminal may send SIGHUP twice, and nobody is waiting then.
        if (this.signal.aborted && name !== "SIGHUP") process.exit(128 + constants.signals[name]);
        this.#abort.abort(new TrueupError("interrupted", `interrupted by ${name}`));
        setTimeout(() => this.note("Stopping. A second signal ends it at once."), 200).unref();
      });
    }
  }

  /** Prints a result. The text is already escaped. */
  print(text: string): void {
    this.progress.erase();
    if (text) process.stdout.write(`${text}\n`);
  }

  /** Prints anything that is not a result. The text is already escaped. */
  note(text: string): void {
    this.progress.erase();
    process.stderr.write(`${text}\n`);
  }

  closeAtEnd(connection: Connection): void {
    this.#connections.add(connection);
  }

  /** Also ends what a failure left running, such as a read of stdin. */
  close(): void {
    this.progress.stop();
    this.#abort.abort(new TrueupError("interrupted", "the command has ended"));
    for (const connection of this.#connections) connection.close();
  }
}
