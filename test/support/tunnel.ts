// Forward proxies on loopback. Whatever name they are asked for, they lead to the test's API server.
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import type { Duplex } from "node:stream";
import { onTestFinished } from "vitest";
import { listen } from "../../tools/control-plane/loopback.js";
import { plane } from "./cluster.js";

const PASSWORD = "p@ss/7f3a9c";
const LOGIN = `me:${encodeURIComponent(PASSWORD)}`;

export async function startTunnel(scheme: "http" | "https" | "socks5") {
  const seen = { targets: [] as string[], bytes: 0 };
  const relay = (client: Duplex, target: string) => {
    seen.targets.push(target);
    const upstream = net.connect(Number(new URL(plane().server).port), "127.0.0.1");
    upstream.on("data", (chunk) => {
      seen.bytes += chunk.length;
    });
    client.pipe(upstream).pipe(client);
    upstream.on("error", () => client.destroy());
    client.on("close", () => upstream.destroy());
  };
  const onConnect = (request: http.IncomingMessage, client: Duplex) => {
    if (request.headers["proxy-authorization"] !== `Basic ${btoa(`me:${PASSWORD}`)}`) {
      client.end("HTTP/1.1 407 Who are you\r\n\r\n");
      return;
    }
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    relay(client, request.url ?? "");
  };
  const onSocks = async (client: net.Socket) => {
    await once(client, "data");
    client.write(Buffer.from([5, 2]));
    const [login] = await once(client, "data");
    client.write(Buffer.from([1, login.includes(PASSWORD) ? 0 : 1]));
    client.once("data", (request) => {
      client.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
      relay(client, `${request.subarray(5, -2)}:${request.readUInt16BE(request.length - 2)}`);
    });
  };
  const server =
    scheme === "socks5"
      ? net.createServer(onSocks)
      : (scheme === "https" ? https.createServer(plane().serving) : http.createServer()).on(
          "connect",
          onConnect,
        );
  // A client that exits resets its sockets.
  for (const event of ["connection", "secureConnection"])
    server.on(event, (socket) => socket.on("error", () => {}));
  onTestFinished(() => void server.close());
  return { seen, url: `${scheme}://${LOGIN}@127.0.0.1:${await listen(server)}` };
}
