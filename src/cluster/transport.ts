export interface HttpRequest {
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** Already escaped, and relative to the server's URL. */
  readonly path: string;
  readonly query?: Readonly<Record<string, string | undefined>>;
  readonly accept?: string;
  readonly contentType?: string;
  readonly body?: string;
  readonly signal?: AbortSignal;
  /** Leaves at once, however many requests are waiting for a slot. */
  readonly urgent?: boolean;
  /** Called right before each attempt leaves, retries included. Throwing cancels the request, or with `Postponed` delays it. */
  readonly beforeSend?: () => void;
}

/** Thrown by `beforeSend` to hold a request back. It is asked again once `until` has resolved. */
export class Postponed extends Error {
  constructor(readonly until: Promise<unknown>) {
    super("the request is postponed");
  }
}

export interface HttpResponse {
  readonly status: number;
  readonly body: string;
  /** The server's `Warning` headers, as plain text. */
  readonly warnings: readonly string[];
  /** The server's clock when it answered, in milliseconds, from its `Date` header. */
  readonly date: number | undefined;
  /** It has an `Audit-Id` header, as every answer of the API server does and a gateway's own does not. */
  readonly audited: boolean;
}

/** An authenticated line to one API server. */
export interface Connection {
  /** The kubeconfig context, or the server's host where there is none. */
  readonly context: string;
  /** The server's URL, without credentials. */
  readonly server: string;
  /** The context's namespace, else `default`. */
  readonly namespace: string;
  /** The most requests that are ever in flight. */
  readonly concurrency: number;
  /**
   * Resolves with the final answer, whatever its status. Redirects are followed. Throttling, gateway errors
   * and dropped connections are retried for every method, so each write must carry a precondition.
   */
  send(request: HttpRequest): Promise<HttpResponse>;
  /** Streams the lines of a watch. It takes no concurrency slot, is retried only until it starts, and throws unless 200. */
  lines(request: HttpRequest): AsyncIterable<string>;
  /** Says that about this many requests will soon be sent side by side, so that their sockets can be opened now. */
  expect(requests: number): void;
  close(): void;
}

/** The API server's clock, as its `Date` headers show it. It is never ahead, and at most about a second behind. */
export class ServerClock {
  #offset: number | undefined;

  observe(date: number | undefined): void {
    if (date !== undefined) this.#offset = Math.max(this.#offset ?? -Infinity, date - performance.now());
  }

  now(): number {
    return this.#offset === undefined ? Date.now() : performance.now() + this.#offset;
  }
}
