import { once } from "node:events";
import net from "node:net";
import { inspect } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/cluster/connect.js";
import type { ConnectOptions } from "../../src/cluster/options.js";
import { kubeconfigText } from "../../tools/control-plane/access.js";
import { freePort, listen } from "../../tools/control-plane/loopback.js";
import { create, eventually, freshNamespace, kubectl, plane } from "../support/cluster.js";
import { files } from "../support/files.js";
import { startTunnel } from "../support/tunnel.js";

const REMOTE = { server: "https://api.invalid:6443", "tls-server-name": "localhost" };
const VERSION = { method: "GET", path: "/version" } as const;

async function open(cluster: object, variables: object = {}, options: ConnectOptions = {}) {
  const config = JSON.parse(kubeconfigText(plane()));
  Object.assign(config.clusters[0].cluster, cluster);
  const host = { cwd: files({ config }), env: { KUBECONFIG: "config", ...variables } };
  const connection = await connect(options, { ...host, interactive: false });
  onTestFinished(() => connection.close());
  return { connection, askKubectl: async () => (await kubectl(["get", "--raw=/version"], host)).stdout };
}

test.each([
  ["http", "proxy-url"],
  ["https", "proxy-url"],
  ["socks5", "proxy-url"],
  ["http", "HTTPS_PROXY"],
  ["socks5", "https_proxy"],
] as const)(
  "as in kubectl, a %s proxy in %s carries the requests, in one tunnel",
  async (scheme, setting) => {
    const { seen, url } = await startTunnel(scheme);
    const { connection, askKubectl } =
      setting === "proxy-url"
        ? await open({ ...REMOTE, [setting]: url }, { NO_PROXY: "*" })
        : await open(REMOTE, { [setting]: url });
    await connection.send(VERSION);
    const { body } = await connection.send(VERSION);
    expect(seen.targets).toEqual(["api.invalid:6443"]);
    expect(JSON.parse(body)).toEqual(JSON.parse(await askKubectl()));
    expect(seen.targets).toEqual(["api.invalid:6443", "api.invalid:6443"]);
  },
);

test("as in kubectl, HTTPS_PROXY is skipped for loopback", async () => {
  const { seen, url } = await startTunnel("http");
  const { connection, askKubectl } = await open({}, { HTTPS_PROXY: url });
  expect(JSON.parse((await connection.send(VERSION)).body)).toEqual(JSON.parse(await askKubectl()));
  expect(seen.targets).toEqual([]);
});

test("in a tunnel, the certificate must be the server's and not the proxy's", async () => {
  const { url } = await startTunnel("http");
  const { connection } = await open({ server: REMOTE.server, "proxy-url": url });
  await expect(connection.send(VERSION)).rejects.toThrow("is for another name");
});

test.each([
  ["http", "a wrong password", "the proxy wants a valid user name and password"],
  ["socks5", "a wrong password", "the proxy could not reach the server, or refused to"],
  ["http", "a closed port", "the connection was refused"],
  ["socks5", "a closed port", "the connection was refused"],
] as const)("a %s proxy with %s is named, and its password is not", async (scheme, fault, cause) => {
  const url = new URL((await startTunnel(scheme)).url);
  if (fault === "a closed port") url.port = String(await freePort());
  else url.password = "7f3a9c";
  const { connection } = await open(REMOTE, { HTTPS_PROXY: url.href });
  const error = await connection.send(VERSION).catch((reason) => reason);
  expect(error.message).toContain(`the proxy ${scheme}://${url.host} (from HTTPS_PROXY), ${cause}`);
  expect(inspect(error, { depth: null })).not.toContain("7f3a9c");
});

test.each(["http", "socks5"])(
  "a %s proxy that never answers is hung up on when the run ends",
  async (scheme) => {
    const silent = net.createServer();
    onTestFinished(() => void silent.close());
    const url = `${scheme}://127.0.0.1:${await listen(silent)}`;
    const { connection } = await open(REMOTE, { HTTPS_PROXY: url }, { requestTimeoutMs: 200 });
    const accepted = once(silent, "connection");
    await expect(connection.send(VERSION)).rejects.toThrow("no answer came");
    const [socket] = await accepted;
    socket.on("error", () => {}).resume();
    connection.close();
    await eventually(() => socket.closed, 10_000);
  },
);

test("a large answer from afar travels compressed, unless that is turned off", async () => {
  const metadata = { name: "large", namespace: await freshNamespace() };
  const data = { text: "é".repeat(200_000) };
  await create({ apiVersion: "v1", kind: "ConfigMap", metadata, data });
  const bytes = async (disableCompression: boolean) => {
    const { seen, url } = await startTunnel("http");
    const { connection } = await open(REMOTE, { HTTPS_PROXY: url }, { disableCompression });
    const path = `/api/v1/namespaces/${metadata.namespace}/configmaps/large`;
    expect(JSON.parse((await connection.send({ method: "GET", path })).body).data).toEqual(data);
    return seen.bytes;
  };
  expect(await bytes(false)).toBeLessThan(40_000);
  expect(await bytes(true)).toBeGreaterThan(400_000);
});
