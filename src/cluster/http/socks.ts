import http from "node:http";
import https from "node:https";
import net from "node:net";
import type { Duplex } from "node:stream";
import tls from "node:tls";
import { SocksClient } from "socks";
import { hostOf } from "./proxy.js";

const SOCKS_PORT = 1080;

/**
 * An agent for `target` whose sockets go through a SOCKS5 proxy. It opens them itself, so that the
 * signal also closes one that the proxy has never answered, which would keep the process alive.
 */
export function socksAgent(
  proxy: URL,
  target: URL,
  pool: http.AgentOptions,
  signal: AbortSignal | undefined,
): http.Agent {
  const secure = target.protocol === "https:";
  const address = { host: hostOf(proxy), port: Number(proxy.port || SOCKS_PORT) };
  const login = { userId: decodeURIComponent(proxy.username), password: decodeURIComponent(proxy.password) };

  async function open(options: tls.ConnectionOptions): Promise<Duplex> {
    const socket = net.connect({ ...address, signal });
    // The SOCKS client, and later the request, report the socket's errors. In between nobody listens.
    socket.on("error", () => {});
    await SocksClient.createConnection({
      command: "connect",
      proxy: { type: 5, ...address, ...login },
      // As in Go, the proxy resolves the name, under socks5 as under socks5h.
      destination: { host: hostOf(target), port: Number(options.port) },
      existing_socket: socket,
    });
    return secure ? tls.connect({ ...options, socket }) : socket;
  }

  return Object.assign(new (secure ? https : http).Agent(pool), {
    createConnection(options: tls.ConnectionOptions, done: (error: unknown, socket?: Duplex) => void): void {
      open(options).then((socket) => done(null, socket), done);
    },
  });
}
