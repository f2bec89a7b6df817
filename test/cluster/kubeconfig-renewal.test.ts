// Credentials that change during a run.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { connect } from "../../src/cluster/connect.js";
import { kubeconfigText } from "../../tools/control-plane/access.js";
import { clientCertificate } from "../../tools/control-plane/certificates.js";
import { eventually, plane } from "../support/cluster.js";
import { files } from "../support/files.js";

const { token } = plane().credentials;
const apiVersion = "client.authentication.k8s.io/v1";
const PRINT_NEXT = 'echo "$KUBERNETES_EXEC_INFO" >> runs; cat $(($(wc -l < runs))).json';

async function open(user: object, contents: Record<string, string | object> = {}, interactive = false) {
  const config = { ...JSON.parse(kubeconfigText(plane())), users: [{ name: "local", user }] };
  const cwd = files({ config, ...contents });
  const connection = await connect(
    { kubeconfig: "config" },
    { cwd, env: { PATH: process.env.PATH }, interactive },
  );
  onTestFinished(() => connection.close());
  const whoami = async (signal?: AbortSignal) => {
    const { body } = await connection.send({
      method: "POST",
      path: "/apis/authentication.k8s.io/v1/selfsubjectreviews",
      contentType: "application/json",
      body: "{}",
      signal,
    });
    return JSON.parse(body).status.userInfo.username;
  };
  const runs = () => readFileSync(join(cwd, "runs"), "utf8").trim().split("\n");
  return { cwd, connection, whoami, runs };
}

function shell(script: string) {
  return { exec: { apiVersion, command: "sh", args: ["-c", script], interactiveMode: "IfAvailable" } };
}

/** A plugin that gives the next of these answers each time that it runs. */
function plugin(statuses: readonly object[], interactive = false) {
  const answers = statuses.map((status, at) => [
    `${at + 1}.json`,
    { apiVersion, kind: "ExecCredential", status },
  ]);
  return open(shell(PRINT_NEXT), Object.fromEntries(answers), interactive);
}

async function certificate(name: string) {
  const { cert, key } = await clientCertificate(plane().authority, name, []);
  return { clientCertificateData: cert, clientKeyData: key };
}

function moveClock(milliseconds: number) {
  vi.setSystemTime(Date.now() + milliseconds);
  onTestFinished(() => void vi.useRealTimers());
}

test("after a 401 the plugin runs again, once for all requests, and they succeed", async () => {
  const { whoami, runs } = await plugin([{ token: "revoked" }, { token }]);
  expect(await Promise.all(Array.from({ length: 8 }, () => whoami()))).toEqual(Array(8).fill("admin"));
  expect(runs()).toHaveLength(2);
});

test("a second 401 is final", async () => {
  const { whoami, runs } = await plugin([{ token: "revoked" }, { token: "revoked" }, { token }]);
  await expect(whoami()).rejects.toThrow("401 Unauthorized to the token from the exec plugin sh");
  expect(runs()).toHaveLength(2);
});

test("a certificate serves until it expires, and then its sockets are not used again", async () => {
  const expirationTimestamp = new Date(Date.now() + 3_600_000).toISOString();
  const { whoami } = await plugin([
    { ...(await certificate("ada")), expirationTimestamp },
    await certificate("bob"),
  ]);
  expect([await whoami(), await whoami()]).toEqual(["ada", "ada"]);
  moveClock(3_600_000);
  expect(await whoami()).toBe("bob");
});

test.each([true, false])("a plugin is told whether it has the terminal: %s", async (interactive) => {
  const { whoami, runs } = await plugin([{ token }], interactive);
  await whoami();
  expect(JSON.parse(runs()[0]).spec).toEqual({ interactive });
});

test("a failed login is not repeated for each waiting request", async () => {
  const { whoami, runs } = await open(shell("echo x >> runs; exit 1"));
  const results = await Promise.allSettled(Array.from({ length: 100 }, () => whoami()));
  expect(results.filter(({ status }) => status === "rejected")).toHaveLength(100);
  expect(runs()).toHaveLength(1);
});

test("a plugin that prints without end is stopped", async () => {
  const { whoami } = await open(shell("exec yes 2> /dev/null"));
  await expect(whoami()).rejects.toThrow("printed more than 1 MB");
});

test("a request can be aborted while a plugin hangs, and closing ends the plugin", async () => {
  const { cwd, connection, whoami, runs } = await open(shell("echo $$ > pid; mv pid runs; exec sleep 600"));
  const stop = new AbortController();
  const answer = whoami(stop.signal);
  await eventually(() => existsSync(join(cwd, "runs")));
  stop.abort(new Error("enough"));
  await expect(answer).rejects.toThrow("enough");
  connection.close();
  await eventually(() => expect(() => process.kill(Number(runs()[0]), 0)).toThrow("ESRCH"));
});

test("a tokenFile is read again after a 401, and after a minute", async () => {
  const { cwd, whoami } = await open({ tokenFile: "token" }, { token });
  expect(await whoami()).toBe("admin");
  files({ token: "revoked" }, cwd);
  expect(await whoami()).toBe("admin");
  moveClock(60_000);
  await expect(whoami()).rejects.toThrow("401 Unauthorized to the token in");
  files({ token }, cwd);
  expect(await whoami()).toBe("admin");
});
