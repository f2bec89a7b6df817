import { describe, place, type Ref, type Source } from "./objects/object.js";

/** One thing that is wrong, and where. The message never holds a Secret value. */
export interface Problem {
  readonly message: string;
  readonly source?: Source;
  /** The object that it is about, where that is known. */
  readonly ref?: Ref;
  /** With `ref`: the message without the object's name. */
  readonly reason?: string;
}

/** The reason reads on from the name: `failed: BackoffLimitExceeded`. */
export function problemOf(ref: Ref, reason: string): Problem {
  return { ref, reason, message: `${describe(ref)} ${reason}` };
}

/** `blocked`, `conflict`, `unconfirmed`, `locked` and `stale` are stops for safety; the rest are faults. */
export type ErrorCode =
  | "input"
  | "connection"
  | "server"
  | "record"
  | "not-ready"
  | "interrupted"
  | "internal"
  | "blocked"
  | "conflict"
  | "unconfirmed"
  | "locked"
  | "stale";

/** Every failure that trueup expects. Anything else that is thrown is a bug. */
export class TrueupError extends Error {
  override readonly name: string = "TrueupError";
  readonly code: ErrorCode;
  readonly problems: readonly Problem[];

  constructor(code: ErrorCode, what: string | readonly Problem[], options?: ErrorOptions) {
    const problems = typeof what === "string" ? [{ message: what }] : what;
    super(problems.map(problemText).join("\n"), options);
    this.code = code;
    this.problems = problems;
  }
}

export function problemText({ message, source }: Problem): string {
  return source ? `${place(source)}: ${message}` : message;
}

export function isSafetyStop(code: ErrorCode): boolean {
  return ["blocked", "conflict", "unconfirmed", "locked", "stale"].includes(code);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function orNothing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** The user gave something that cannot be used. */
export function inputError(what: string | readonly Problem[], options?: ErrorOptions): TrueupError {
  return new TrueupError("input", what, options);
}

/** Throws the messages as one error of the input, if there are any. */
export function refuseInput(messages: readonly string[]): void {
  const problems = messages.map((message) => ({ message }));
  if (problems.length > 0) throw inputError(problems);
}
