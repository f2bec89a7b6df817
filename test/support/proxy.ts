// A loopback proxy in front of the real API server, which lets a test cause faults.
import { EventEmitter, once } from "node:events";
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from "node:http";
import { Agent, createServer, request } from "node:https";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { onTestFinished } from "vitest";
import type { Access } from "../../tools/control-plane/access.js";
import { listen } from "../../tools/control-plane/loopback.js";
import { plane } from "./plane.js";
import { kubeconfigFor } from "./users.js";

export interface ProxiedRequest {
  readonly method: string;
  /** With the query. */
  readonly url: string;
  readonly path: string;
  readonly query: URLSearchParams;
  readonly headers: IncomingHttpHeaders;
  readonly body: string;
  readonly dryRun: boolean;
  /** It asks to store or delete something for real. */
  readonly write: boolean;
  /** The answer's status, once there is one. */
  status?: number;
}

export type Verdict =
  | undefined
  | "pass"
  /** Drop the connection; the server never sees the request. */
  | "cut-before"
  /** Let the server carry the request out, then drop the connection instead of answering. */
  | "cut-after"
  /** Answer in the server's place. The default body is a Status. */
  | { readonly status: number; readonly headers?: Record<string, string>; readonly body?: string | object }
  /** Pass the request on, and run this between the server's answering and the client's hearing of it. */
  | { readonly after: () => unknown };

/** Decides each request's fate. To delay or hold a request, await something first. */
export type Hook = (request: ProxiedRequest) => Verdict | Promise<Verdict>;

export interface FaultProxy extends Access {
  readonly kubeconfig: string;
  /** In order of arrival. */
  readonly requests: ProxiedRequest[];
  /** Can be swapped at any time. */
  hook: Hook;
  /** Drops every open connection, watches included. */
  cutAll(): void;
}

function describe(incoming: IncomingMessage, bytes: Buffer): ProxiedRequest {
  const { method = "", url = "", headers } = incoming;
  const { pathname: path, searchParams: query } = new URL(url, "https://localhost");
  const body = bytes.toString();
  // A delete with a body ignores its query.
  const dryRun = method === "DELETE" && body ? /"dryRun":\s*\[\s*"All"/.test(body) : query.has("dryRun");
  const write =
    method !== "GET" && !dryRun && !/^\/apis\/(authorization|authentication)\.k8s\.io\//.test(path);
  return { method, url, path, query, headers, body, dryRun, write };
}

/**
 * Starts a proxy that lasts until the calling test ends. `as` is by default the administrator.
 * A concurrent test passes its own `onTestFinished`.
 */
export async function startProxy(
  hook: Hook = () => "pass",
  options: { as?: Access; namespace?: string; onTestFinished?: typeof onTestFinished } = {},
): Promise<FaultProxy> {
  const { server: upstream, ca, credentials } = options.as ?? plane();
  // A token passes through in its header, but a client certificate ends with the connection.
  const agent = new Agent({ keepAlive: true, ca, ...("cert" in credentials && credentials) });
  const hookFailures: unknown[] = [];
  const noting = async <T>(work: () => T): Promise<Awaited<T>> => {
    try {
      return await work();
    } catch (error) {
      hookFailures.push(error);
      throw error;
    }
  };

  async function handle(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const bytes = await buffer(incoming);
    const seen = describe(incoming, bytes);
    proxy.requests.push(seen);
    const verdict = await noting(() => proxy.hook(seen));
    // A request whose sender died while it was held is lost with it.
    if (verdict === "cut-before" || incoming.socket.destroyed) return void outgoing.destroy();
    if (typeof verdict === "object" && "status" in verdict) {
      const { status, headers } = verdict;
      const {
        body = {
          apiVersion: "v1",
          kind: "Status",
          status: "Failure",
          code: status,
          message: "injected fault",
        },
      } = verdict;
      seen.status = status;
      outgoing.writeHead(status, { "content-type": "application/json", ...headers });
      return void outgoing.end(typeof body === "string" ? body : JSON.stringify(body));
    }
    const { host: _host, ...headers } = seen.headers;
    const answer = await new Promise<IncomingMessage>((resolve, reject) => {
      request(upstream + seen.url, { method: seen.method, headers, agent }, resolve)
        .on("error", reject)
        .end(bytes);
    });
    seen.status = answer.statusCode;
    if (verdict === "cut-after") {
      answer.destroy();
      return void outgoing.destroy();
    }
    if (typeof verdict === "object") await noting(verdict.after);
    outgoing.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
    await pipeline(answer, outgoing);
  }

  const server = createServer({ ...plane().serving, keepAliveTimeout: 0 }, (incoming, outgoing) => {
    handle(incoming, outgoing).catch(() => outgoing.destroy());
  });
  const access = { server: `https://127.0.0.1:${await listen(server)}`, ca, credentials };
  const proxy: FaultProxy = {
    ...access,
    kubeconfig: kubeconfigFor(access, options.namespace),
    requests: [],
    hook,
    cutAll: () => server.closeAllConnections(),
  };
  (options.onTestFinished ?? onTestFinished)(() => {
    server.close();
    proxy.cutAll();
    agent.destroy();
    if (hookFailures.length > 0) throw hookFailures[0];
  });
  return proxy;
}

/** A place to hold requests: the hook awaits `hold()`, the test awaits `reached` and later calls `open()`. */
export function gate(): { hold(): Promise<undefined>; reached: Promise<unknown>; open(): void } {
  const events = new EventEmitter();
  const opened = once(events, "open").then(() => undefined);
  return {
    reached: once(events, "reached"),
    hold: () => {
      events.emit("reached");
      return opened;
    },
    open: () => void events.emit("open"),
  };
}
