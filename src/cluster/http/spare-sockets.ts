import type { Agent, RequestOptions } from "node:https";
import type { Duplex } from "node:stream";
import type { TLSSocket } from "node:tls";

/** The API server closes a connection that has sent no request for 32 s, and a load balancer may do so sooner. */
const MAX_UNUSED_MS = 5000;

/** The spare sockets whose handshake is over. */
const connected = new WeakSet<Duplex>();

export function isConnectedSpare(socket: Duplex): boolean {
  return connected.has(socket);
}

/** Opens an agent's sockets ahead of its requests. A new socket costs two round trips, for TCP and for TLS. */
export class SpareSockets {
  readonly #connect: (options: RequestOptions) => TLSSocket;
  readonly #unused = new Map<TLSSocket, NodeJS.Timeout>();
  /** Known once the agent has asked for its first socket. */
  #options: RequestOptions | undefined;
  #open = 0;
  #expected = 0;

  constructor(agent: Agent) {
    const connect = agent.createConnection.bind(agent);
    this.#connect = (options) => {
      this.#open++;
      return (connect(options) as TLSSocket).once("close", () => this.#open--);
    };
    agent.createConnection = (options) => {
      const [spare] = this.#unused.keys();
      const socket = spare ? this.#take(spare).ref() : this.#connect(options);
      this.#options = options;
      this.expect(this.#expected);
      return socket;
    };
  }

  /** Opens sockets until there are this many in all. */
  expect(count: number): void {
    this.#expected = this.#options ? 0 : count;
    while (this.#options && this.#open < count) {
      const socket = this.#connect(this.#options).unref();
      this.#unused.set(socket, setTimeout(() => this.#take(socket).destroy(), MAX_UNUSED_MS).unref());
      socket.once("secureConnect", () => connected.add(socket));
      // Nobody waits for a spare socket. The request that would have used it meets the same error.
      socket.on("error", () => this.#take(socket)).once("close", () => this.#take(socket));
    }
  }

  destroy(): void {
    for (const socket of this.#unused.keys()) this.#take(socket).destroy();
  }

  #take(socket: TLSSocket): TLSSocket {
    clearTimeout(this.#unused.get(socket));
    this.#unused.delete(socket);
    return socket;
  }
}
