import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { createServer } from "node:http";
import { connect as connectTo, createServer as createRelay, type Socket } from "node:net";
import { pipeline } from "node:stream";
import { describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/cluster/connect.js";
import type { ConnectOptions, RequestLog } from "../../src/cluster/options.js";
import { listen } from "../../tools/control-plane/loopback.js";
import {
  create,
  eventually,
  freshNamespace,
  get,
  kubeconfigFor,
  type Loose,
  plane,
  uniqueName,
} from "../support/cluster.js";
import { gate, type Hook, startProxy, type Verdict } from "../support/proxy.js";

const namespace = await freshNamespace();
const path = `/api/v1/namespaces/${namespace}/configmaps`;
const VERSION = { method: "GET", path: "/version" } as const;
const never = () => new Promise<undefined>(() => {});

async function open(options: ConnectOptions) {
  const connection = await connect(options, { env: {}, cwd: "/", interactive: false });
  onTestFinished(() => connection.close());
  return connection;
}

async function behind(hook?: Hook, options: ConnectOptions = {}) {
  const proxy = await startProxy(hook);
  return { proxy, connection: await open({ kubeconfig: proxy.kubeconfig, ...options }) };
}

function first(...verdicts: Verdict[]): Hook {
  return () => verdicts.shift();
}

function creation(more: object = {}) {
  const object = {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: uniqueName(), namespace },
    ...more,
  };
  const request = {
    method: "POST",
    path,
    contentType: "application/json",
    body: JSON.stringify(object),
  } as const;
  return { object, request };
}

function many<T>(count: number, work: () => Promise<T>) {
  return Promise.all(Array.from({ length: count }, work));
}

function overhear(channel: string, listener: (message: Loose) => void) {
  subscribe(channel, listener);
  onTestFinished(() => void unsubscribe(channel, listener));
}

describe("retries", () => {
  test.each<Verdict>([{ status: 429 }, { status: 502 }, { status: 503 }, { status: 504 }, "cut-before"])(
    "a write gets through after %j twice",
    async (fault) => {
      const { connection } = await behind(first(fault, fault));
      const { object, request } = creation({ data: { text: "naïve ✓" } });
      expect((await connection.send(request)).status).toBe(201);
      expect((await get(object)).data).toEqual({ text: "naïve ✓" });
    },
  );

  test("a write whose answer was lost is sent again, and the server's verdict on that comes back", async () => {
    const { connection } = await behind(first("cut-after"));
    const { object, request } = creation();
    expect((await connection.send(request)).status).toBe(409);
    expect(await get(object)).toBeDefined();
  });

  test("half an answer is never taken for a whole one", async () => {
    const half = { status: 200, headers: { "content-length": "99", connection: "close" }, body: "{}" };
    const { connection } = await behind(first(half));
    expect(JSON.parse((await connection.send(VERSION)).body).major).toBe("1");
  });

  test.each([500, 501, 503, 507])("a write gets through after a %i with Retry-After", async (status) => {
    const { connection } = await behind(first({ status, headers: { "retry-after": "0" } }));
    const { object, request } = creation();
    expect((await connection.send(request)).status).toBe(201);
    expect(await get(object)).toBeDefined();
  });

  test.each([500, 501])("a %i without Retry-After is final", async (status) => {
    const { connection } = await behind(first({ status }));
    expect((await connection.send(VERSION)).status).toBe(status);
  });

  test.each([409, 403])("a %i is final, even with Retry-After", async (status) => {
    const { connection } = await behind(first({ status, headers: { "retry-after": "0" } }));
    expect((await connection.send(VERSION)).status).toBe(status);
  });

  test("no retry leaves before Retry-After has passed", async () => {
    const times: number[] = [];
    const { connection } = await behind(() =>
      times.push(performance.now()) === 1 ? { status: 429, headers: { "retry-after": "1" } } : "pass",
    );
    expect((await connection.send(VERSION)).status).toBe(200);
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(1000);
  });

  test("faults that last end in the last answer, or in an error that names the server", async () => {
    const { proxy, connection } = await behind(({ path }) =>
      path === "/version" ? { status: 503 } : "cut-before",
    );
    const [gateway] = await Promise.all([
      connection.send(VERSION),
      expect(connection.send({ method: "GET", path })).rejects.toThrow(
        `cannot use context "local" (${proxy.server}): the connection was dropped`,
      ),
    ]);
    expect(gateway.status).toBe(503);
  });

  test("a pool of sockets that a load balancer forgot costs one retry", async () => {
    const logs: RequestLog[] = [];
    const { proxy, connection } = await behind(undefined, { onRequest: (log) => logs.push(log) });
    const sockets = new Set<unknown>();
    overhear("http.server.request.start", ({ socket }) => sockets.add(socket));
    await many(10, () => connection.send(VERSION));
    // Each old socket fails only once it is written to.
    const forgotten = sockets.size;
    proxy.hook = () => (sockets.size === forgotten ? "cut-before" : "pass");
    expect((await connection.send(VERSION)).status).toBe(200);
    expect(logs.at(-1)?.attempt).toBe(2);
  });

  test("beforeSend has the last word on a retry too", async () => {
    const { proxy, connection } = await behind(first({ status: 503 }));
    const { object, request } = creation();
    const beforeSend = () => {
      if (proxy.requests.length > 0) throw new Error("the lock is lost");
    };
    await expect(connection.send({ ...request, beforeSend })).rejects.toThrow("the lock is lost");
    expect((await connection.send(VERSION)).status).toBe(200);
    expect(await get(object)).toBeUndefined();
  });

  test("each attempt is logged, without headers or bodies", async () => {
    const logs: RequestLog[] = [];
    const { connection } = await behind(first("cut-before"), { onRequest: (log) => logs.push(log) });
    await connection.send({ ...VERSION, query: { a: "b c&d", unset: undefined } });
    const log = { method: "GET", url: "/version?a=b%20c%26d", milliseconds: expect.any(Number) };
    expect(logs).toEqual([
      { ...log, status: undefined, attempt: 1 },
      { ...log, status: 200, attempt: 2 },
    ]);
  });
});

describe("stopping", () => {
  test.each<[string, Hook]>([
    ["never starts", never],
    ["never ends", () => ({ status: 200, headers: { "content-length": "99" }, body: "{" })],
  ])("an answer that %s meets the deadline", async (_, hook) => {
    const { connection } = await behind(hook, { requestTimeoutMs: 300 });
    await expect(connection.send(VERSION)).rejects.toThrow("no answer came within 0.3 s");
  });

  test.each(["abort", "close"])(
    "%s stops requests in flight, in the queue and between retries",
    async (how) => {
      const throttled = { status: 429, headers: { "retry-after": "50" } };
      const { proxy, connection } = await behind(() => (proxy.requests.length === 1 ? throttled : never()), {
        concurrency: 1,
      });
      const stop = new AbortController();
      const send = () => connection.send({ ...VERSION, signal: stop.signal }).catch((error) => error.message);
      const results = many(20, send);
      await eventually(() => proxy.requests.length === 2);
      if (how === "abort") stop.abort(new Error("enough"));
      else connection.close();
      const reason = expect.stringContaining(how === "abort" ? "enough" : "the connection is closed");
      expect([...(await results), await send()]).toEqual(Array(21).fill(reason));
      expect(proxy.requests).toHaveLength(2);
    },
  );

  test("a port that does not speak TLS is named as the cause, and plain HTTP gets no token", async () => {
    const plain = createServer((request, response) => response.end(request.headers.authorization ?? "none"));
    onTestFinished(() => void plain.close());
    const host = `127.0.0.1:${await listen(plain)}`;
    const { kubeconfig } = plane();
    const secure = await open({ kubeconfig, server: `https://${host}` });
    await expect(secure.send(VERSION)).rejects.toThrow("Does this port speak https?");
    expect((await (await open({ kubeconfig, server: `http://${host}` })).send(VERSION)).body).toBe("none");
  });
});

describe("concurrency", () => {
  test("it backs off under 429 and recovers", async () => {
    const { proxy, connection } = await behind(undefined, { concurrency: 8 });
    const send = () => connection.send(VERSION);
    // With a socket at hand for each, all the requests that get a slot leave in one turn of the event loop.
    await many(8, send);
    const width = async () => {
      let left = 0;
      const all = many(12, () => connection.send({ ...VERSION, beforeSend: () => void left++ }));
      await new Promise(process.nextTick);
      const atOnce = left;
      await all;
      return atOnce;
    };
    expect(await width()).toBe(8);
    proxy.hook = first({ status: 429 }, { status: 429 });
    await send();
    expect(await width()).toBe(2);
    await many(40, send);
    expect(await width()).toBe(8);
  });

  test("an urgent request passes a full queue", async () => {
    const held = gate();
    const { connection } = await behind(({ path }) => (path === "/version" ? held.hold() : "pass"), {
      concurrency: 1,
    });
    const queued = many(3, () => connection.send(VERSION));
    await held.reached;
    const renewal = { ...creation().request, urgent: true };
    expect((await connection.send(renewal)).status).toBe(201);
    held.open();
    await queued;
  });

  test("sockets are kept, and new ones resume the TLS session", async () => {
    const sockets = new Map<unknown, boolean>();
    const connection = await open({ kubeconfig: plane().kubeconfig, concurrency: 4 });
    overhear("http.client.response.finish", ({ request }) =>
      sockets.set(request.socket, request.socket.isSessionReused()),
    );
    await connection.send(VERSION);
    await many(40, () => connection.send(VERSION));
    expect([...sockets.values()]).toEqual([false, true, true, true]);
  });
});

test("a certificate for another name is refused every time, with no session to resume", async () => {
  const { proxy, connection } = await behind(undefined, { tlsServerName: "x.invalid" });
  await expect(connection.send(VERSION)).rejects.toThrow("is for another name");
  await expect(connection.send(VERSION)).rejects.toThrow("is for another name");
  expect(proxy.requests).toEqual([]);
});

test("an answer carries the server's warnings and its clock", async () => {
  const connection = await open({ kubeconfig: plane().kubeconfig });
  const { warnings, date } = await connection.send(creation({ "a, b": 1, größe: 2 }).request);
  expect(warnings).toEqual(['unknown field "a, b"', 'unknown field "größe"']);
  expect(Math.abs(Date.now() - Number(date))).toBeLessThan(60_000);
});

describe("a watch", () => {
  async function watching(signal?: AbortSignal) {
    const { object } = creation({ data: { text: "✓".repeat(50_000) } });
    await create(object);
    const { proxy, connection } = await behind(undefined, { concurrency: 1 });
    const query = { watch: "true", fieldSelector: `metadata.name=${object.metadata.name}` };
    const lines = connection.lines({ method: "GET", path, query, signal })[Symbol.asyncIterator]();
    expect(JSON.parse((await lines.next()).value)).toMatchObject({ type: "ADDED", object });
    return { proxy, connection, lines };
  }

  test("yields whole lines, takes no slot, and ends with its signal", async () => {
    const stop = new AbortController();
    const { connection, lines } = await watching(stop.signal);
    const next = lines.next();
    expect((await connection.send(VERSION)).status).toBe(200);
    stop.abort(new Error("enough"));
    await expect(next).rejects.toThrow("enough");
  });

  test("throws when it is cut", async () => {
    const { proxy, lines } = await watching();
    proxy.cutAll();
    await expect(lines.next()).rejects.toThrow("the connection was dropped");
  });

  test("throws the server's refusal", async () => {
    const connection = await open({ kubeconfig: plane().kubeconfig, as: "nobody" });
    const lines = connection.lines({ method: "GET", path, query: { watch: "true" } });
    await expect(lines[Symbol.asyncIterator]().next()).rejects.toMatchObject({ status: 403 });
  });
});

test("sockets are opened ahead of the requests that are expected, and are the ones that get used", async () => {
  const accepted: Socket[] = [];
  const { port } = new URL(plane().server);
  const relay = createRelay((client) => {
    accepted.push(client);
    pipeline(client, connectTo(Number(port), "127.0.0.1"), client, () => {});
  });
  const server = `https://127.0.0.1:${await listen(relay)}`;
  const connection = await open({ kubeconfig: kubeconfigFor({ ...plane(), server }), concurrency: 4 });
  connection.expect(3);
  await connection.send(VERSION);
  await eventually(() => accepted.length === 3);
  await many(3, () => connection.send(VERSION));
  expect(accepted).toHaveLength(3);
  connection.expect(100);
  await eventually(() => accepted.length === 4);
  connection.close();
  await eventually(() => accepted.every(({ destroyed }) => destroyed));
  relay.close();
});
