// The single executable has another runtime than the package, so whatever depends on the runtime is tried here.
import { chmodSync, rmSync, symlinkSync } from "node:fs";
import net from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { kubeconfigText } from "../../../tools/control-plane/access.js";
import { clientCertificate, newAuthority } from "../../../tools/control-plane/certificates.js";
import { listen } from "../../../tools/control-plane/loopback.js";
import { start } from "../../../tools/run.js";
import { commandPath, files, trueup, useBuild } from "../../support/cli.js";
import { freshNamespace, list, plane } from "../../support/cluster.js";
import { isolated, programPath } from "../../support/programs.js";
import { startTunnel } from "../../support/tunnel.js";
import { configMap } from "./support.js";

useBuild("executable");

test.each(["trueup", "kubectl trueup"])(
  "with no Node on PATH, %s syncs, prunes and rolls back a stack",
  async (name) => {
    const [program, ...plugin] = name.split(" ");
    const PATH = files();
    for (const link of ["trueup", "kubectl-trueup"]) symlinkSync(commandPath(), join(PATH, link));
    symlinkSync(programPath("kubectl"), join(PATH, "kubectl"));
    const namespace = await freshNamespace();
    const stack = `${namespace}/web`;
    const cwd = files({
      "trueup.yaml": { version: 1, targets: { prod: { context: "local", stack, sources: ["k8s"] } } },
      "k8s/a.yaml": configMap("a", { key: "1" }),
      "k8s/b.yaml": configMap("b", { key: "1" }),
    });
    const run = async (...args) => {
      const words = [...plugin, ...args];
      const result = await start(join(PATH, program), words, isolated({ cwd, env: { PATH } })).done;
      expect(result, result.stderr).toMatchObject({ code: 0 });
      return result.stdout;
    };
    const live = async () =>
      (await list({ kind: "ConfigMap", namespace }))
        .filter(({ data }) => data.key)
        .map(({ metadata, data }) => `${metadata.name}=${data.key}`);

    await run("sync", "--yes");
    expect(await live()).toEqual(["a=1", "b=1"]);
    files({ "k8s/a.yaml": configMap("a", { key: "2" }) }, cwd);
    rmSync(join(cwd, "k8s/b.yaml"));
    await run("sync", "--yes");
    expect(await live()).toEqual(["a=2"]);
    await run("rollback", "--stack", stack, "--yes");
    expect(await live()).toEqual(["a=1", "b=1"]);
    expect(await run("--help")).toContain(`Usage: ${name} `);
  },
);

test("a .env or a bunfig.toml in the working folder has no effect", async () => {
  const cwd = files({
    ".env": `KUBECONFIG=${plane().kubeconfig}\n`,
    "bunfig.toml": 'preload = ["./preload.js"]\n',
    "preload.js": "process.exit(42);",
  });
  const { code, stderr } = await trueup(["list"], { cwd, env: { KUBECONFIG: undefined } });
  expect([code, stderr]).toEqual([1, expect.stringContaining("kubeconfig")]);
});

test("a missing renderer is named", async () => {
  const cwd = files({ "kustomization.yaml": { resources: ["a.yaml"] }, "a.yaml": configMap("a") });
  const { code, stderr } = await trueup(["plan", "-k", "."], { cwd, env: { PATH: files() } });
  expect([code, stderr]).toEqual([1, expect.stringMatching(/kustomize.*PATH/)]);
});

describe("its connections", () => {
  const REMOTE = { server: "https://api.invalid:6443", "tls-server-name": "localhost" };
  const manifests = files({ "all.yaml": ["a", "b", "c", "d"].map((name) => configMap(name)) });

  /** A plan of several requests, one at a time. */
  function plan(cluster = {}, user = undefined, env = {}) {
    const config = JSON.parse(kubeconfigText(plane()));
    Object.assign(config.clusters[0].cluster, cluster);
    config.users[0].user = user ?? config.users[0].user;
    const as = { kubeconfig: join(files({ config }), "config") };
    return trueup(["plan", "-f", manifests, "--concurrency=1"], { as, env });
  }
  const PLANNED = { code: 0, stdout: expect.stringContaining("4 to create") };

  test("keep their socket", async () => {
    let sockets = 0;
    const relay = net.createServer((client) => {
      sockets++;
      const upstream = net.connect(Number(new URL(plane().server).port), "127.0.0.1");
      for (const socket of [client, upstream]) socket.on("error", () => {});
      client.pipe(upstream).pipe(client);
    });
    onTestFinished(() => void relay.close());
    expect(await plan({ server: `https://127.0.0.1:${await listen(relay)}` })).toMatchObject(PLANNED);
    expect(sockets).toBe(1);
  });

  test.each(["http", "https", "socks5"])("go through a %s proxy, in one tunnel", async (scheme) => {
    const { seen, url } = await startTunnel(scheme);
    expect(await plan(REMOTE, undefined, { HTTPS_PROXY: url })).toMatchObject(PLANNED);
    expect(seen.targets).toEqual(["api.invalid:6443"]);
    // The certificate is good for the proxy's name, and not for this one.
    const misnamed = await plan({ server: REMOTE.server, "proxy-url": url });
    expect(misnamed).toMatchObject({ code: 1, stderr: expect.stringContaining("is for another name") });
  });

  test("skip the environment's proxy for loopback", async () => {
    const { seen, url } = await startTunnel("http");
    expect(await plan({}, undefined, { HTTPS_PROXY: url, HTTP_PROXY: url })).toMatchObject(PLANNED);
    expect(seen.targets).toEqual([]);
  });

  test("check the server's certificate, unless told not to", async () => {
    const stranger = { "certificate-authority-data": btoa((await newAuthority()).cert) };
    const lax = { NODE_TLS_REJECT_UNAUTHORIZED: "0" };
    expect((await plan(stranger, undefined, lax)).stderr).toContain("signed by an unknown authority");
    expect((await plan({ "tls-server-name": "x.invalid" })).stderr).toContain("is for another name");
    const none = { "certificate-authority-data": undefined };
    expect(await plan({ ...none, "insecure-skip-tls-verify": true })).toMatchObject(PLANNED);
    const NODE_EXTRA_CA_CERTS = join(files({ "ca.pem": plane().ca }), "ca.pem");
    expect(await plan(none, undefined, { NODE_EXTRA_CA_CERTS })).toMatchObject(PLANNED);
  });

  test("log in with the certificate that a credential plugin prints", async () => {
    const { cert, key } = await clientCertificate(plane().authority, "plugin", ["system:masters"]);
    const apiVersion = "client.authentication.k8s.io/v1";
    const status = { clientCertificateData: cert, clientKeyData: key };
    const folder = files({
      "log in": '#!/bin/sh\ncat "$ANSWER"\n',
      "answer.json": { apiVersion, kind: "ExecCredential", status },
    });
    chmodSync(join(folder, "log in"), 0o755);
    const exec = {
      apiVersion,
      interactiveMode: "Never",
      env: [{ name: "ANSWER", value: join(folder, "answer.json") }],
    };
    expect(await plan({}, { exec: { ...exec, command: join(folder, "log in") } })).toMatchObject(PLANNED);
    expect((await plan({}, { exec: { ...exec, command: "absent" } })).stderr).toContain(
      "absent was not found",
    );
  });
});
