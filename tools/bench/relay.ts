import { connect, createServer, type Socket } from "node:net";
import { listen } from "../control-plane/loopback.js";

export interface Relay {
  readonly server: string;
  close(): void;
}

/** Passes on each chunk `delay` ms after it came, however many are under way. */
function forward(from: Socket, to: Socket, delay: number): void {
  const later = delay === 0 ? (act: () => void) => act() : (act: () => void) => setTimeout(act, delay);
  from.on("data", (chunk) => later(() => to.write(chunk)));
  from.on("close", () => later(() => to.end()));
}

/** A TCP relay that puts a loopback server `roundTrip` ms away. */
export async function startRelay(target: string, roundTrip: number): Promise<Relay> {
  const port = Number(new URL(target).port);
  const relay = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: "127.0.0.1", port, noDelay: true });
    // A reset is followed by "close", which ends the other side.
    for (const socket of [client, upstream]) socket.on("error", () => {});
    const open = (): void => {
      if (client.destroyed) upstream.destroy();
      forward(client, upstream, roundTrip / 2);
      forward(upstream, client, roundTrip / 2);
    };
    // Over a distance, TCP's own handshake takes a round trip too.
    if (roundTrip === 0) open();
    else setTimeout(open, roundTrip);
  });
  return { server: `https://127.0.0.1:${await listen(relay)}`, close: () => void relay.close() };
}
