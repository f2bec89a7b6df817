import { addAbortListener, setMaxListeners } from "node:events";
import type { OutgoingHttpHeaders } from "node:http";
import { addAbortSignal } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { inputError, type TrueupError } from "../../core/errors.js";
import { ApiError } from "../api-error.js";
import { credentialSource } from "../credentials/credentials.js";
import { connectionError, type Endpoint } from "../kubeconfig/endpoint.js";
import type { ConnectOptions, Host } from "../options.js";
import { type Connection, type HttpRequest, type HttpResponse, Postponed } from "../transport.js";
import { explainFailure, explainUnauthorized, natureOf } from "./causes.js";
import { type Answer, exchange, type Failure, failureOf, type Outgoing } from "./exchange.js";
import { dateOf, retryAfterOf, warningsOf } from "./headers.js";
import { Limiter } from "./limiter.js";
import { chooseProxy, isLoopback, type ProxyChoice } from "./proxy.js";
import { isRedirect, redirectTarget } from "./redirect.js";
import { Retries, setbackOf } from "./retry.js";
import { type Route, Router } from "./route.js";

interface Attempt {
  readonly route: Route;
  readonly took: number;
  readonly outcome: Answer | Failure;
}

/** The way to one origin. */
interface Origin {
  readonly router: Router;
  readonly proxy: ProxyChoice | undefined;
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

/** Makes the attempt, and makes it again later whenever its `beforeSend` postpones it. */
async function whenAllowed(signal: AbortSignal, attempt: () => Promise<Attempt>): Promise<Attempt> {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof Postponed)) throw error;
      await unlessAborted(error.until, signal);
    }
  }
}

export class HttpConnection implements Connection {
  readonly context: string;
  readonly server: string;
  readonly namespace: string;
  readonly concurrency: number;
  readonly #endpoint: Endpoint;
  readonly #env: Host["env"];
  readonly #server: Origin;
  /** The origins that redirects have led to. They get no credentials. */
  readonly #others = new Map<string, Origin>();
  readonly #limiter: Limiter;
  readonly #closed = new AbortController();
  readonly #joined = new WeakMap<AbortSignal, AbortSignal>();
  readonly #prefix: string;
  readonly #compress: boolean;
  readonly #timeoutMs: number;
  readonly #onRequest: ConnectOptions["onRequest"];
  #hasAnswered = false;

  constructor(endpoint: Endpoint, options: ConnectOptions, host: Host) {
    this.context = endpoint.context;
    this.server = endpoint.server;
    this.namespace = endpoint.namespace;
    this.concurrency = options.concurrency ?? DEFAULT_CONCURRENCY;
    if (!Number.isInteger(this.concurrency) || this.concurrency < 1) {
      throw inputError("concurrency must be a whole number of at least 1");
    }
    setMaxListeners(0, this.#closed.signal);
    this.#endpoint = endpoint;
    this.#env = host.env;
    const proxy = chooseProxy(endpoint, host.env);
    const router = new Router(endpoint, proxy, credentialSource(endpoint, host), this.#closed.signal);
    this.#server = { router, proxy };
    this.#limiter = new Limiter(this.concurrency);
    this.#prefix = endpoint.server.slice(endpoint.url.origin.length);
    // On loopback, compressing costs more time than it saves.
    const near = !proxy && isLoopback(endpoint.url);
    this.#compress = !endpoint.cluster.disableCompression && !near;
    this.#timeoutMs = options.requestTimeoutMs || DEFAULT_TIMEOUT_MS;
    this.#onRequest = options.onRequest;
  }

  async send(request: HttpRequest): Promise<HttpResponse> {
    const { status, body, message } = await this.#follow(this.#outgoing(request, false), !request.urgent);
    const { warning, date, "audit-id": auditId } = message.headers;
    return {
      status,
      body,
      warnings: warningsOf(warning),
      date: dateOf(date),
      audited: auditId !== undefined,
    };
  }

  async *lines(request: HttpRequest): AsyncIterable<string> {
    const { createInterface } = await import("node:readline");
    const outgoing = this.#outgoing(request, true);
    const answer = await this.#follow(outgoing, false);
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
      throw this.#errorOf(failureOf(error), this.#server);
    } finally {
      input.destroy();
    }
  }

  expect(requests: number): void {
    if (!this.#closed.signal.aborted) this.#server.router.expect(Math.min(requests, this.concurrency));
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

  /** Follows redirects. Credentials stay behind for good once one has led away from the server's origin. */
  async #follow(first: Outgoing, queued: boolean): Promise<Answer> {
    let [origin, base, outgoing] = [this.#server, this.#endpoint.url.origin, first];
    for (let requests = 1; ; requests++) {
      const answer = await this.#persist(origin, outgoing, queued);
      if (!isRedirect(answer)) return answer;
      const to = redirectTarget(new URL(base + outgoing.path), outgoing.method, answer, requests);
      if (typeof to === "string") throw connectionError(this, to);
      if (to.origin !== base) origin = this.#other(to.origin);
      base = to.origin;
      outgoing = { ...first, path: to.pathname + to.search };
    }
  }

  /** As in kubectl, the cluster's TLS and proxy settings hold for the other origin too. */
  #other(address: string): Origin {
    let origin = this.#others.get(address);
    if (!origin) {
      const endpoint = { ...this.#endpoint, url: new URL(address) };
      const proxy = chooseProxy(endpoint, this.#env);
      const anonymous = { origin: `a request without credentials, which was redirected to ${address}` };
      origin = { router: new Router(endpoint, proxy, async () => anonymous, this.#closed.signal), proxy };
      this.#others.set(address, origin);
    }
    return origin;
  }

  /** Tries until there is an answer worth returning, or no retry is left. */
  async #persist(origin: Origin, outgoing: Outgoing, queued: boolean): Promise<Answer> {
    const { signal } = outgoing;
    const retries = new Retries();
    let renewed = false;
    for (let number = 1; ; number++) {
      const once = (): Promise<Attempt> => this.#attempt(origin.router, outgoing, number);
      const { outcome, route, took } = await whenAllowed(signal, () =>
        queued ? this.#limiter.run(signal, once) : once(),
      );
      let delay: number | undefined;
      if (outcome.status === undefined) {
        origin.router.dropIdleSockets();
        delay = this.#worthRetrying(outcome) ? retries.next("dropped", took) : undefined;
        if (delay === undefined) throw this.#errorOf(outcome, origin);
      } else if (outcome.status === 401) {
        if (origin !== this.#server)
          throw connectionError(
            this,
            `the server answered 401 Unauthorized to ${route.credentials.origin}. Use that address as the server`,
          );
        if (renewed) throw connectionError(this, explainUnauthorized(route.credentials));
        renewed = true;
        origin.router.distrust(route);
      } else {
        const retryAfter = retryAfterOf(outcome.message.headers);
        const setback = setbackOf(outcome.status, retryAfter);
        delay = setback && retries.next(setback, took, retryAfter);
        if (delay === undefined) return outcome;
      }
      if (delay) await sleep(delay, undefined, { signal }).catch(() => signal.throwIfAborted());
    }
  }

  async #attempt(router: Router, outgoing: Outgoing, number: number): Promise<Attempt> {
    const { method, path: url, signal } = outgoing;
    signal.throwIfAborted();
    const route = router.current ?? (await unlessAborted(router.renew(), signal));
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

  #errorOf(failure: Failure, { proxy }: Origin): TrueupError {
    return connectionError(this, explainFailure(failure, proxy, this.#timeoutMs));
  }
}
