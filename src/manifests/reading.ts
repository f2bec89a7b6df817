import { Readable } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { type Problem, TrueupError } from "../core/errors.js";
import type { Manifest, Source } from "../core/objects/object.js";
import { count, fullBudget, LIMITS, TOO_LARGE } from "./limits.js";
import { collectObjects, type Sink } from "./objects.js";
import { templateOffset } from "./strays.js";
import { countLines, decodeText } from "./text.js";
import { YamlFault } from "./yaml/events.js";
import { documentsOf } from "./yaml/parse.js";
import { type Piece, splitStream } from "./yaml/split.js";

/** How long parsing may keep the event loop from requests that are already under way. */
const TURN_MS = 4;

/** A limit on the whole input is passed, so nothing more is read. */
class Exhausted extends Error {}

/** What one run has read so far, and what it has found wrong. */
export class Reading implements Sink {
  readonly manifests: Manifest[] = [];
  readonly warnings: Problem[] = [];
  private readonly problems: Problem[] = [];
  private readonly seen = new Set<string>();
  private readonly budget = fullBudget();
  private readonly signal: AbortSignal | undefined;
  private turnStart = performance.now();

  constructor(signal?: AbortSignal) {
    this.signal = signal;
  }

  add(manifest: Manifest): void {
    if (this.manifests.push(manifest) <= LIMITS.objects) return;
    this.stop(
      `more than the limit of ${count(LIMITS.objects)} objects; split them into several stacks`,
      manifest.source,
    );
  }

  problem(problem: Problem): void {
    if (this.problems.push(problem) >= LIMITS.problems)
      this.stop(`stopped after ${count(LIMITS.problems)} problems`);
  }

  warn(warning: Problem): void {
    if (this.warnings.length < LIMITS.problems) this.warnings.push(warning);
  }

  /** True once for each identity, so that what is given twice is read once. */
  isNew(identity: string): boolean {
    return !this.seen.has(identity) && Boolean(this.seen.add(identity));
  }

  /** Counts bytes before they are read. */
  charge(bytes: number, file: string): void {
    this.budget.bytes -= bytes;
    if (this.budget.bytes < 0) this.stop(`${file}: ${TOO_LARGE}`);
  }

  async gather(stream: AsyncIterable<Uint8Array>, file: string): Promise<Uint8Array> {
    const chunks: Uint8Array[] = [];
    // Wrapped, so that an interrupt also ends the wait for a pipe that stays silent.
    for await (const chunk of Readable.from(stream, { signal: this.signal })) {
      this.charge(chunk.length, file);
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  }

  async parse(bytes: Uint8Array, file: string, sink: Sink = this): Promise<void> {
    for (const piece of splitStream(decodeText(bytes, file))) {
      this.parsePiece(piece, file, sink);
      if (this.turnIsOver()) await this.pause();
    }
  }

  parsePiece(piece: Piece, file: string, sink: Sink): void {
    const warn = (message: string, line: number): void => this.warn({ message, source: { file, line } });
    try {
      for (const { value, position } of documentsOf(piece, this.budget, warn)) {
        collectObjects(value, file, position, sink);
      }
    } catch (error) {
      if (!(error instanceof YamlFault)) throw error;
      const action = templateOffset(piece.text);
      const line = action < 0 ? undefined : piece.line + countLines(piece.text, 0, action);
      this.problem(
        line !== undefined && Math.abs(line - error.line) <= 1
          ? {
              message:
                "this is an unrendered template; render it first, or quote a value that starts with {{",
              source: { file, line },
            }
          : { message: error.message, source: { file, line: error.line } },
      );
    }
    this.charge(0, file);
    if (this.budget.values < 0) {
      this.stop(
        `more than the limit of ${count(LIMITS.values)} values; split the input into several stacks`,
        { file, line: piece.line },
      );
    }
  }

  turnIsOver(): boolean {
    return performance.now() - this.turnStart > TURN_MS;
  }

  async pause(): Promise<void> {
    await setImmediate();
    this.signal?.throwIfAborted();
    this.turnStart = performance.now();
  }

  /** Notes an input error and goes on, so that all of them are reported together. */
  absorb(error: unknown): void {
    if (!(error instanceof TrueupError) || error.code !== "input") throw error;
    for (const problem of error.problems) this.problem(problem);
  }

  /** Throws every problem so far, if there is one. `error` is what ended the reading early. */
  finish(error?: unknown): void {
    if (error !== undefined && !(error instanceof Exhausted)) throw error;
    if (this.problems.length > 0) throw new TrueupError("input", this.problems);
  }

  private stop(message: string, source?: Source): never {
    this.problems.push(source ? { message, source } : { message });
    throw new Exhausted();
  }
}
