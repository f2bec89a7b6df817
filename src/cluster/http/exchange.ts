import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import { gunzipSync } from "node:zlib";
import type { Route } from "./route.js";
import { isConnectedSpare } from "./spare-sockets.js";

export interface Outgoing {
  readonly method: string;
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body: Buffer | undefined;
  readonly timeoutMs: number;
  /** A 200 is handed over unread. The deadline and the signal end there. */
  readonly stream: boolean;
  readonly signal: AbortSignal;
  readonly beforeSend: (() => void) | undefined;
}

export interface Answer {
  readonly status: number;
  readonly message: IncomingMessage;
  readonly body: string;
}

/** An attempt that got no whole answer. */
export interface Failure {
  readonly status?: undefined;
  /** Node's error code, or one of ours: DEADLINE, CONNECT_TIMEOUT, PROXY_ and a status, SOCKS. */
  readonly code: string;
}

export const CONNECT_TIMEOUT_MS = 10_000;
const TICK_MS = 100;

export function failureOf(error: unknown): Failure {
  const { code, message } = error as NodeJS.ErrnoException;
  // The SOCKS client passes a socket's error on as text alone.
  const inText = /\bE[A-Z_]{4,}\b/.exec(message)?.[0];
  return { code: code ?? inText ?? (/socks|socket closed/i.test(message) ? "SOCKS" : "UNKNOWN") };
}

/** Makes one attempt. It rejects only when `beforeSend` throws or the signal fires. */
export function exchange(route: Route, outgoing: Outgoing): Promise<Answer | Failure> {
  return new Promise((resolve, reject) => {
    const { method, path, body, signal } = outgoing;
    signal.throwIfAborted();
    const headers = { ...route.headers, ...outgoing.headers };
    const request = route.request({ ...route.options, method, path, headers });
    let sent = false;
    let waited = 0;
    // Counted in ticks, so that time spent parsing manifests is not held against the server.
    const clock = setInterval(() => {
      waited += TICK_MS;
      if (waited >= outgoing.timeoutMs) fail({ code: "DEADLINE" });
      else if (!sent && waited >= CONNECT_TIMEOUT_MS) fail({ code: "CONNECT_TIMEOUT" });
    }, TICK_MS);

    function finish(outcome: Answer | Failure): void {
      resolve(outcome);
      clearInterval(clock);
      signal.removeEventListener("abort", onAbort);
    }
    function fail(failure: Failure): void {
      finish(failure);
      request.destroy();
    }
    function cancel(reason: unknown): void {
      reject(reason);
      fail({ code: "CANCELLED" });
    }
    function onAbort(): void {
      cancel(signal.reason);
    }
    function send(): void {
      if (request.destroyed) return;
      try {
        outgoing.beforeSend?.();
        signal.throwIfAborted();
        sent = true;
        request.end(body);
      } catch (error) {
        cancel(error);
      }
    }
    function receive(message: IncomingMessage): void {
      const status = message.statusCode ?? 0;
      message.on("error", (error) => fail(failureOf(error)));
      if (outgoing.stream && status === 200) {
        finish({ status, message, body: "" });
        return;
      }
      const chunks: Buffer[] = [];
      message.on("data", (chunk: Buffer) => chunks.push(chunk));
      message.on("end", () => {
        try {
          const bytes = Buffer.concat(chunks);
          const zipped = message.headers["content-encoding"] === "gzip" && bytes.length > 0;
          finish({ status, message, body: (zipped ? gunzipSync(bytes) : bytes).toString() });
        } catch (error) {
          finish(failureOf(error));
        }
      });
    }

    signal.addEventListener("abort", onAbort);
    request.on("error", (error) => fail(failureOf(error)));
    request.on("response", receive);
    if (request.reusedSocket) {
      send();
      return;
    }
    request.on("proxyConnect", ({ statusCode }: { statusCode: number }) => {
      if (statusCode !== 200) fail({ code: `PROXY_${statusCode}` });
    });
    request.on("socket", (socket) => {
      // A TLS socket ignores the agent's noDelay, and its first request would wait a round trip for an ACK.
      socket.setNoDelay(true);
      // A handshake can be slow, and `beforeSend` must have the last word.
      if (isConnectedSpare(socket)) send();
      else if (route.options.secureContext) socket.once("secureConnect", send);
      else if (socket.connecting) socket.once("connect", send);
      else send();
    });
  });
}
