import type { OutgoingHttpHeaders } from "node:http";
import { TrueupError } from "../../core/errors.js";
import { ApiError } from "../api-error.js";
import { connectionError, type Target } from "../kubeconfig/target.js";
import type { ConnectOptions } from "../options.js";
import type { Connection, HttpRequest, HttpResponse } from "../transport.js";
import { type Call, Calls } from "./calls.js";
import { explainFailure, explainUnauthorized, natureOf } from "./causes.js";
import { type Answer, codeOf, exchange, type Failure, type Outgoing } from "./exchange.js";
import { dateOf, retryAfterOf, warningsOf } from "./headers.js";
import { Limiter } from "./limiter.js";
import { isLoopback, type ProxyChoice } from "./proxy.js";
import { Retries, setbackOf } from "./retry.js";
import type { Route, Router } from "./route.js";

interface Attempt {
  readonly route: Route;
  readonly took: number;
  readonly outcome: Answer | Failure;
}

const DEFAULT_CONCURRENCY = 32;
const DEFAULT_TIMEOUT_MS = 60_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** A server seems dead when a request gives up and nothing has been answered for this long. */
const SILENCE_MS = 1000;
/** After a slow failure to connect, new requests fail for this long without trying. */
const COOL_OFF_MS = 1000;

export class HttpConnection implements Connection {
  readonly context: string;
  readonly server: string;
  readonly namespace: string;
  readonly concurrency: number;
  readonly #proxy: ProxyChoice | undefined;
  readonly #router: Router;
  readonly #limiter: Limiter;
  readonly #calls = new Calls();
  readonly #prefix: string;
  readonly #compress: boolean;
  readonly #timeoutMs: number;
  readonly #onRequest: ConnectOptions["onRequest"];
  #answeredAt: number | undefined;
  /** Set when the server seems dead, until it answers. Requests begun before `until` share the error. */
  #outage: { readonly error: TrueupError; readonly until: number } | undefined;
  #closed: TrueupError | undefined;

  constructor(target: Target, proxy: ProxyChoice | undefined, router: Router, options: ConnectOptions) {
    this.context = target.context;
    this.server = target.server;
    this.namespace = target.namespace;
    this.concurrency = options.concurrency ?? DEFAULT_CONCURRENCY;
    if (!Number.isInteger(this.concurrency) || this.concurrency < 1) {
      throw new TrueupError("input", "concurrency must be a whole number of at least 1");
    }
    this.#proxy = proxy;
    this.#router = router;
    this.#limiter = new Limiter(this.concurrency);
    this.#prefix = target.server.slice(target.url.origin.length);
    // On loopback, compressing costs more time than it saves.
    this.#compress = !target.cluster.disableCompression && (proxy !== undefined || !isLoopback(target.url));
    this.#timeoutMs = Math.min(options.requestTimeoutMs || DEFAULT_TIMEOUT_MS, LONGEST_TIMER_MS);
    this.#onRequest = options.onRequest;
  }

  async send(request: HttpRequest): Promise<HttpResponse> {
    const call = this.#begin(request);
    try {
      const { status, body, message } = await this.#persist(this.#outgoing(request, false), call);
      return {
        status,
        body,
        warnings: warningsOf(message.headers.warning),
        date: dateOf(message.headers.date),
      };
    } finally {
      this.#calls.end(call, request.signal);
    }
  }

  async *lines(request: HttpRequest): AsyncIterable<string> {
    const call = this.#begin(request);
    try {
      const answer = await this.#persist(this.#outgoing(request, true), call);
      if (answer.status !== 200) throw new ApiError(answer);
      let partial = "";
      try {
        for await (const chunk of answer.message.setEncoding("utf8") as AsyncIterable<string>) {
          const [first = "", ...rest] = chunk.split("\n");
          const lines = [partial + first, ...rest];
          partial = lines.pop() ?? "";
          for (const line of lines) {
            call.throwIfStopped();
            if (line) yield line;
          }
        }
      } catch (error) {
        call.throwIfStopped();
        throw this.#errorOf({ code: codeOf(error), sent: true });
      }
      call.throwIfStopped();
      if (partial) yield partial;
    } finally {
      this.#calls.end(call, request.signal);
    }
  }

  close(): void {
    this.#closed ??= connectionError(this, "the connection is closed");
    this.#calls.stopAll(this.#closed);
    this.#router.close();
  }

  #begin(request: HttpRequest): Call {
    if (this.#closed) throw this.#closed;
    return this.#calls.begin(request.signal);
  }

  #outgoing(request: HttpRequest, stream: boolean): Outgoing {
    const { method, accept = "application/json", contentType, beforeSend } = request;
    const query = Object.entries(request.query ?? {})
      .flatMap(([key, value]) => (value === undefined ? [] : `${key}=${encodeURIComponent(value)}`))
      .join("&");
    const body = request.body === undefined ? undefined : Buffer.from(request.body);
    const headers: OutgoingHttpHeaders = { accept };
    if (contentType) headers["content-type"] = contentType;
    // Node gives a DELETE no length of its own, and the server would miss the preconditions.
    if (body) headers["content-length"] = body.length;
    if (this.#compress && !stream) headers["accept-encoding"] = "gzip";
    const path = `${this.#prefix}${request.path}${query && `?${query}`}`;
    return { method, path, headers, body, stream, beforeSend, timeoutMs: this.#timeoutMs };
  }

  /** Tries until there is an answer worth returning, or no retry is left. */
  async #persist(outgoing: Outgoing, call: Call): Promise<Answer> {
    const begunAt = performance.now();
    let retries: Retries | undefined;
    let renewed = false;
    for (let number = 1; ; number++) {
      const once = (): Promise<Attempt> => this.#attempt(outgoing, call, number, begunAt);
      const { outcome, route, took } = await (outgoing.stream ? once() : this.#limiter.run(call, once));
      if (outcome.status === undefined) {
        retries ??= new Retries();
        const delay = this.#worthRetrying(outcome) ? retries.next("dropped", took) : undefined;
        if (delay === undefined) throw this.#giveUp(outcome, took);
        await call.sleep(delay);
      } else if (outcome.status === 401) {
        if (renewed) throw connectionError(this, explainUnauthorized(route.credentials));
        renewed = true;
        this.#router.distrust(route);
      } else {
        if (outcome.status < 429) return outcome;
        const { headers } = outcome.message;
        const retryAfter = retryAfterOf(headers["retry-after"], dateOf(headers.date) ?? Date.now());
        const setback = setbackOf(outcome.status, retryAfter);
        retries ??= new Retries();
        const delay = setback && retries.next(setback, took, retryAfter);
        if (delay === undefined) return outcome;
        await call.sleep(delay);
      }
    }
  }

  async #attempt(outgoing: Outgoing, call: Call, number: number, begunAt: number): Promise<Attempt> {
    if (this.#outage && begunAt <= this.#outage.until) throw this.#outage.error;
    const route =
      this.#router.current ??
      (await call.wait<Route>((resolve, reject) => void this.#router.renew().then(resolve, reject)));
    const sentAt = performance.now();
    const outcome = await exchange(route, outgoing, call);
    const now = performance.now();
    const { status } = outcome;
    if (status !== undefined) {
      this.#answeredAt = now;
      this.#outage = undefined;
      this.#limiter.observe(status === 429, sentAt);
    }
    const took = now - sentAt;
    const { method, path: url } = outgoing;
    this.#onRequest?.({ method, url, status, milliseconds: Math.round(took), attempt: number });
    return { route, took, outcome };
  }

  #worthRetrying(failure: Failure): boolean {
    const nature = natureOf(failure);
    return !this.#outage && (nature === "drop" || (nature === "outage" && this.#answeredAt !== undefined));
  }

  #giveUp(failure: Failure, took: number): TrueupError {
    const error = this.#errorOf(failure);
    // While other requests get answers, the fault is this request's alone.
    if (this.#answeredAt === undefined || performance.now() - this.#answeredAt > Math.max(took, SILENCE_MS)) {
      const coolOff = !failure.sent && took > COOL_OFF_MS ? COOL_OFF_MS : 0;
      this.#outage = { error, until: performance.now() + coolOff };
    }
    return error;
  }

  #errorOf(failure: Failure): TrueupError {
    return connectionError(this, explainFailure(failure, this.#proxy, this.#timeoutMs));
  }
}
