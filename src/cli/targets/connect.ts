import { isatty } from "node:tty";
import { connect } from "../../cluster/connect.js";
import type { Host, RequestLog } from "../../cluster/options.js";
import type { Connection } from "../../cluster/transport.js";
import { printable } from "../../render/escape.js";
import type { Invocation } from "../invocation.js";
import type { Target } from "./target.js";

function requestLine({ method, url, status, milliseconds, attempt }: RequestLog): string {
  const retry = attempt > 1 ? ` (attempt ${attempt})` : "";
  return `${method} ${url} ${status ?? "no answer"} in ${Math.round(milliseconds)} ms${retry}`;
}

export function hostOf({ env, cwd }: Invocation, interactive: boolean): Host {
  return { env, cwd, interactive };
}

/** A connection that ends with the invocation. */
export async function connectFor(invocation: Invocation, target: Target): Promise<Connection> {
  const prefix = target.name ? `${target.name}: ` : "";
  const onRequest = (log: RequestLog): void =>
    invocation.note(printable(`[${(performance.now() / 1000).toFixed(3)}s] ${prefix}${requestLine(log)}`));
  const connection = await connect(
    { ...target.connect, onRequest: invocation.verbose ? onRequest : undefined },
    hostOf(invocation, isatty(0) && !target.sources.includes("-")),
  );
  invocation.closeAtEnd(connection);
  return connection;
}
