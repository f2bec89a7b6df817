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
  /** The fields that the server names as the causes. */
  readonly fields: readonly string[];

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
    this.fields = this.causes.map(({ field }) => field);
  }
}

/** The user may not list this, or the server cannot. */
export const UNLISTABLE = [403, 404, 405];

export function hasStatus(error: unknown, ...statuses: readonly number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** Turns the given refusals into `undefined`, and lets every other failure through, a gateway's 404 too. */
export function unless<T>(statuses: readonly number[], work: Promise<T>): Promise<T | undefined> {
  return work.catch((error) =>
    hasStatus(error, ...statuses) && !error.fromGateway ? undefined : Promise.reject(error),
  );
}

/** For callers that have another way to learn what a list would tell, whoever refused it. */
export function ifListable<T>(list: Promise<T>): Promise<T | undefined> {
  return list.catch((error) => (hasStatus(error, ...UNLISTABLE) ? undefined : Promise.reject(error)));
}

/** Returns the server's refusal as a value, for callers that learn from it. */
export function attempt<T>(work: Promise<T>): Promise<T | ApiError> {
  return work.catch((error) => (error instanceof ApiError ? error : Promise.reject(error)));
}

/** How often an object may change between our reading it and the server's judging our request. */
const MAX_CONFLICT_RETRIES = 10;

/**
 * Sends a request that is bound to one version of an object. When the server answers that the object has
 * changed or gone, `reread` gives the state for the next attempt, or throws to give up.
 */
export async function retryOnConflict<State, T>(
  first: State,
  request: (state: State) => Promise<T>,
  reread: (state: State, refusal: ApiError) => Promise<State>,
): Promise<T> {
  for (let state = first, retries = 0; ; retries++) {
    try {
      return await request(state);
    } catch (error) {
      if (retries === MAX_CONFLICT_RETRIES || !hasStatus(error, 404, 409)) throw error;
      state = await reread(state, error);
    }
  }
}
