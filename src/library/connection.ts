import type { Connection as Transport } from "../cluster/transport.js";
import { inputError } from "../core/errors.js";

/** One cluster and one user. Only `connect` makes one. */
export interface Connection {
  /** The kubeconfig context, or the server's host where there is none. */
  readonly context: string;
  /** The server's URL, without credentials. */
  readonly server: string;
  /** The context's namespace, else `default`. */
  readonly namespace: string;
  /** Closes every socket. What is under way fails, and so does any later use. */
  close(): void;
}

const transports = new WeakMap<Connection, Transport>();

export function publicConnection(transport: Transport): Connection {
  const { context, server, namespace } = transport;
  const connection = Object.freeze({ context, server, namespace, close: () => transport.close() });
  transports.set(connection, transport);
  return connection;
}

export function transportOf(connection: Connection): Transport {
  const transport = transports.get(connection);
  if (transport) return transport;
  throw inputError("this is not a connection. Pass the very object that connect resolved to.");
}
