import { orNothing, TrueupError } from "../core/errors.js";
import { listAt, parseJson, textAt } from "../core/objects/json.js";
import type { HttpResponse } from "./transport.js";

export interface Cause {
  readonly reason: string;
  readonly field: string;
  readonly message: string;
}

/** The server said no. Its words can echo what was sent, so they are redacted before anyone sees them. */
export class ApiError extends TrueupError {
  readonly status: number;
  readonly reason: string;
  /** A 404 that names no object: the kind or its version is not served. */
  readonly unserved: boolean;
  /** A 404 that is not the API server's own, and so proves nothing absent. */
  readonly fromGateway: boolean;
  readonly causes: readonly Cause[];

  constructor({ status, body, audited }: Pick<HttpResponse, "status" | "body"> & Partial<HttpResponse>) {
    const answer = orNothing(() => parseJson(body));
    const notFound = textAt(answer, "kind") === "Status" && textAt(answer, "reason") === "NotFound";
    // For a group that it does not serve, the API server too answers in plain text.
    const fromGateway = status === 404 && audited === false && !notFound;
    const words = textAt(answer, "message");
    const text = body.slice(0, 200).trim();
    super(
      "server",
      fromGateway
        ? `a gateway or proxy answered 404 in place of the API server: ${words ?? text}`
        : (words ?? `the server answered ${status}: ${text}`),
    );
    this.fromGateway = fromGateway;
    this.status = status;
    this.reason = textAt(answer, "reason") ?? "";
    this.unserved = status === 404 && textAt(answer, "details", "kind") === undefined;
    this.causes = listAt(answer, "details", "causes").map((cause) => ({
      reason: textAt(cause, "reason") ?? "",
      field: textAt(cause, "field") ?? "",
      message: textAt(cause, "message") ?? "",
    }));
  }
}

/** The user may not list this, or the server cannot. */
export const UNLISTABLE = [403, 404, 405];

export function hasStatus(error: unknown, ...statuses: readonly number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** Turns the given refusals into `undefined`, and lets every other failure through, a gateway's 404 too. */
export async function unless<T>(statuses: readonly number[], work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (hasStatus(error, ...statuses) && !error.fromGateway) return undefined;
    throw error;
  }
}

/** For callers that have another way to learn what a list would tell, whoever refused it. */
export async function ifListable<T>(list: Promise<T>): Promise<T | undefined> {
  try {
    return await list;
  } catch (error) {
    if (hasStatus(error, ...UNLISTABLE)) return undefined;
    throw error;
  }
}

/** Returns the server's refusal as a value, for callers that learn from it. */
export async function attempt<T>(work: Promise<T>): Promise<T | ApiError> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof ApiError) return error;
    throw error;
  }
}
