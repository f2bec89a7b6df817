import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import { gunzipSync } from "node:zlib";
import type { Call } from "./calls.js";
import type { Route } from "./route.js";

export interface Outgoing {
  readonly method: string;
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body: Buffer | undefined;
  readonly timeoutMs: number;
  /** A 200 is handed over unread, and the deadline ends there. */
  readonly stream: boolean;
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
  /** False when no connection was made, so that the server never saw the request. */
  readonly sent: boolean;
}

export const CONNECT_TIMEOUT_MS = 7000;
const TICK_MS = 250;

export function codeOf(error: unknown): string {
  const { code, message } = error as NodeJS.ErrnoException;
  // The SOCKS client passes a socket's error on as text alone.
  return (
    code ??
    /\bE[A-Z_]{4,}\b/.exec(message)?.[0] ??
    (/socks|socket closed/i.test(message) ? "SOCKS" : "UNKNOWN")
  );
}

/** Makes one attempt. It rejects only when `beforeSend` throws or the call is stopped. */
export function exchange(route: Route, outgoing: Outgoing, call: Call): Promise<Answer | Failure> {
  return call.wait((resolve, reject) => {
    const { method, path, body } = outgoing;
    const headers = { ...route.headers, ...outgoing.headers };
    const request = route.request({ ...route.options, method, path, headers });
    let sent = false;
    let over = false;
    let connecting: NodeJS.Timeout | undefined;
    const deadline = setTimeout(() => fail("DEADLINE"), outgoing.timeoutMs);

    function finish(): void {
      over = true;
      clearTimeout(deadline);
      clearInterval(connecting);
    }
    function abandon(): void {
      finish();
      // Does nothing once a whole answer has returned the socket to the pool.
      request.destroy();
    }
    function fail(code: string): void {
      if (over) return;
      resolve({ code, sent });
      abandon();
    }
    function send(): void {
      if (over) return;
      clearInterval(connecting);
      try {
        outgoing.beforeSend?.();
        call.throwIfStopped();
      } catch (error) {
        reject(error);
        abandon();
        return;
      }
      sent = true;
      request.end(body);
    }
    function receive(message: IncomingMessage): void {
      const status = message.statusCode ?? 0;
      message.on("error", (error) => fail(codeOf(error)));
      if (outgoing.stream && status === 200) {
        finish();
        resolve({ status, message, body: "" });
        return;
      }
      const chunks: Buffer[] = [];
      message.on("data", (chunk: Buffer) => chunks.push(chunk));
      message.on("end", () => {
        try {
          const bytes = Buffer.concat(chunks);
          const zipped = message.headers["content-encoding"] === "gzip" && bytes.length > 0;
          resolve({ status, message, body: (zipped ? gunzipSync(bytes) : bytes).toString() });
          finish();
        } catch (error) {
          fail(codeOf(error));
        }
      });
    }

    request.on("error", (error) => fail(codeOf(error)));
    request.on("response", receive);
    if (request.reusedSocket) {
      send();
      return abandon;
    }
    // Counted in ticks, so that time spent parsing manifests is not held against the server.
    let ticks = CONNECT_TIMEOUT_MS / TICK_MS;
    connecting = setInterval(() => --ticks === 0 && fail("CONNECT_TIMEOUT"), TICK_MS);
    request.on("proxyConnect", ({ statusCode }: { statusCode: number }) => {
      if (statusCode !== 200) fail(`PROXY_${statusCode}`);
    });
    // A handshake can be slow, and `beforeSend` must have the last word.
    request.on("socket", (socket) => {
      if (route.options.secureContext) socket.once("secureConnect", send);
      else if (socket.connecting) socket.once("connect", send);
      else send();
    });
    return abandon;
  });
}
