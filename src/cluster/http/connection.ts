import { addAbortListener, setMaxListeners } from "node:events";
import type { OutgoingHttpHeaders } from "node:http";
import { addAbortSignal } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { TrueupError } from "../../core/errors.js";
import { ApiError } from "../api-error.js";
import { credentialSource } from "../credentials/credentials.js";
import { connectionError, type Target } from "../kubeconfig/target.js";
import type { ConnectOptions, Host } from "../options.js";
import type { Connection, HttpRequest, HttpResponse } from "../transport.js";
import { explainFailure, explainUnauthorized, natureOf } from "./causes.js";
import { type Answer, exchange, type Failure, failureOf, type Outgoing } from "./exchange.js";
import { dateOf, retryAfterOf, warningsOf } from "./headers.js";
import { Limiter } from "./limiter.js";
import { chooseProxy, isLoopback, type ProxyChoice } from "./proxy.js";
import { Retries, setbackOf } from "./retry.js";
import { type Route, Router } from "./route.js";

interface Attempt {
  readonly route: Route;
  readonly took: number;
  readonly outcome: Answer | Failure;
}

const DEFAULT_CONCURRENCY = 32;
const DEFAULT_TIMEOUT_MS = 60_000;

/** Stops waiting when the signal fires. The work goes on, for others who wait for it. */
function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const listener = addAbortListener(signal, () => reject(signal.reason));
    work.then(resolve, reject).finally(() => listener[Symbol.dispose]());
  });
}

export class HttpConnection implements Connection {
  readonly context: string;
  readonly server: string;
  readonly namespace: string;
  readonly concurrency: number;
  readonly #proxy: ProxyChoice | undefined;
  readonly #router: Router;
  readonly #limiter: Limiter;
  readonly #closed = new AbortController();
  readonly #joined = new WeakMap<AbortSignal, AbortSignal>();
  readonly #prefix: string;
  readonly #compress: boolean;
  readonly #timeoutMs: number;
  readonly #onRequest: ConnectOptions["onRequest"];
  #hasAnswered = false;

  constructor(target: Target, options: ConnectOptions, host: Host) {
    this.context = target.context;
    this.server = target.server;
    this.namespace = target.namespace;
    this.concurrency = options.concurrency ?? DEFAULT_CONCURRENCY;
    if (!Number.isInteger(this.concurrency) || this.concurrency < 1) {
      throw new TrueupError("input", "concurrency must be a whole number of at least 1");
    }
    setMaxListeners(0, this.#closed.signal);
    this.#proxy = chooseProxy(target, host.env);
    this.#router = new Router(target, this.#proxy, credentialSource(target, host), this.#closed.signal);
    this.#limiter = new Limiter(this.concurrency);
    this.#prefix = target.server.slice(target.url.origin.length);
    // On loopback, compressing costs more time than it saves.
    const near = !this.#proxy && isLoopback(target.url);
    this.#compress = !target.cluster.disableCompression && !near;
    this.#timeoutMs = options.requestTimeoutMs || DEFAULT_TIMEOUT_MS;
    this.#onRequest = options.onRequest;
  }

  async send(request: HttpRequest): Promise<HttpResponse> {
    const { status, body, message } = await this.#persist(this.#outgoing(request, false), !request.urgent);
    const { warning, date } = message.headers;
    return { status, body, warnings: warningsOf(warning), date: dateOf(date) };
  }

  async *lines(request: HttpRequest): AsyncIterable<string> {
    const { createInterface } = await import("node:readline");
    const outgoing = this.#outgoing(request, true);
    const answer = await this.#persist(outgoing, false);
    if (answer.status !== 200) throw new ApiError(answer);
    const input = addAbortSignal(outgoing.signal, answer.message);
    try {
      // An abort between two lines is emitted once more after the loop has stopped listening.
      for await (const line of createInterface({ input }).on("error", () => {})) {
        outgoing.signal.throwIfAborted();
        if (line) yield line;
      }
    } catch (error) {
      outgoing.signal.throwIfAborted();
      throw this.#errorOf(failureOf(error));
    } finally {
      input.destroy();
    }
  }

  close(): void {
    this.#closed.abort(connectionError(this, "the connection is closed"));
  }

  /** Fires with the caller's signal or on `close`. Requests that share a signal share this one too. */
  #join(signal: AbortSignal | undefined): AbortSignal {
    if (!signal) return this.#closed.signal;
    let joined = this.#joined.get(signal);
    if (!joined) {
      joined = AbortSignal.any([signal, this.#closed.signal]);
      setMaxListeners(0, joined);
      this.#joined.set(signal, joined);
    }
    return joined;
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
    const signal = this.#join(request.signal);
    return { method, path, headers, body, stream, signal, beforeSend, timeoutMs: this.#timeoutMs };
  }

  /** Tries until there is an answer worth returning, or no retry is left. */
  async #persist(outgoing: Outgoing, queued: boolean): Promise<Answer> {
    const { signal } = outgoing;
    const retries = new Retries();
    let renewed = false;
    for (let number = 1; ; number++) {
      const once = (): Promise<Attempt> => this.#attempt(outgoing, number);
      const { outcome, route, took } = await (queued ? this.#limiter.run(signal, once) : once());
      let delay: number | undefined;
      if (outcome.status === undefined) {
        this.#router.dropIdleSockets();
        delay = this.#worthRetrying(outcome) ? retries.next("dropped", took) : undefined;
        if (delay === undefined) throw this.#errorOf(outcome);
      } else if (outcome.status === 401) {
        if (renewed) throw connectionError(this, explainUnauthorized(route.credentials));
        renewed = true;
        this.#router.distrust(route);
      } else {
        const setback = setbackOf(outcome.status);
        delay = setback && retries.next(setback, took, retryAfterOf(outcome.message.headers));
        if (delay === undefined) return outcome;
      }
      if (delay) await sleep(delay, undefined, { signal }).catch(() => signal.throwIfAborted());
    }
  }

  async #attempt(outgoing: Outgoing, number: number): Promise<Attempt> {
    const { method, path: url, signal } = outgoing;
    signal.throwIfAborted();
    const route = this.#router.current ?? (await unlessAborted(this.#router.renew(), signal));
    const sentAt = performance.now();
    const outcome = await exchange(route, outgoing);
    const took = performance.now() - sentAt;
    const { status } = outcome;
    if (status !== undefined) {
      this.#hasAnswered = true;
      this.#limiter.observe(status === 429, sentAt);
    }
    this.#onRequest?.({ method, url, status, milliseconds: Math.round(took), attempt: number });
    return { route, took, outcome };
  }

  #worthRetrying(failure: Failure): boolean {
    const nature = natureOf(failure);
    return nature === "drop" || (nature === "outage" && this.#hasAnswered);
  }

  #errorOf(failure: Failure): TrueupError {
    return connectionError(this, explainFailure(failure, this.#proxy, this.#timeoutMs));
  }
}
