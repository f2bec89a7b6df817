import { type SpawnOptions, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import { orNothing } from "../../core/errors.js";
import { type Json, parseJson, stringifyJson, textAt } from "../../core/objects/json.js";
import { bearer, type Credentials, connectionError, type Endpoint, readPem } from "../kubeconfig/endpoint.js";
import type { ExecEntry } from "../kubeconfig/parse.js";
import type { Host } from "../options.js";

const V1 = "client.authentication.k8s.io/v1";
const V1BETA1 = `${V1}beta1`;
const MAX_OUTPUT = 1024 * 1024;

type Fail = (problem: string) => Error;

function isInteractive(exec: ExecEntry, host: Host, fail: Fail): boolean {
  switch (exec.interactiveMode ?? (exec.apiVersion === V1BETA1 ? "IfAvailable" : undefined)) {
    case "Never":
      return false;
    case "IfAvailable":
      return host.interactive;
    case "Always":
      if (host.interactive) return true;
      throw fail("needs a terminal (interactiveMode: Always), and standard input is not a free one");
    default:
      throw fail("needs an interactiveMode of Never, IfAvailable or Always");
  }
}

function clusterInfo(endpoint: Endpoint): Json {
  const { cluster } = endpoint;
  const authority = cluster.authority && readPem(endpoint, "certificate-authority", cluster.authority);
  return {
    server: cluster.server,
    "tls-server-name": cluster.tlsServerName,
    "insecure-skip-tls-verify": cluster.insecure || undefined,
    "certificate-authority-data": authority && Buffer.from(authority).toString("base64"),
    "proxy-url": cluster.proxyUrl,
    "disable-compression": cluster.disableCompression || undefined,
    config: cluster.pluginConfig ?? null,
  };
}

/** kubectl finds the command in its own PATH, where Node would look in the one that the plugin is given. */
function locate(command: string, exec: ExecEntry, { env, cwd }: Host): string {
  if (!exec.env.some(([name]) => name === "PATH")) return command;
  const candidates = (env.PATH ?? "").split(delimiter).map((folder) => resolve(cwd, folder, command));
  return candidates.find((candidate) => existsSync(candidate)) ?? command;
}

function credentialsOf(output: string, endpoint: Endpoint, exec: ExecEntry, fail: Fail): Credentials {
  const answer = orNothing(() => parseJson(output.trim()));
  if (answer === undefined) throw fail("did not print an ExecCredential in JSON");
  if (textAt(answer, "kind") !== "ExecCredential" || textAt(answer, "apiVersion") !== exec.apiVersion) {
    throw fail(
      `did not print an ExecCredential of ${exec.apiVersion}, the version that the kubeconfig asks for`,
    );
  }
  const token = textAt(answer, "status", "token");
  const cert = textAt(answer, "status", "clientCertificateData");
  const key = textAt(answer, "status", "clientKeyData");
  const expiry = textAt(answer, "status", "expirationTimestamp");
  const expires = expiry ? Date.parse(expiry) : undefined;
  if (!cert !== !key) throw fail("gave a certificate or a key, and not both");
  if (!token && !cert) throw fail("gave neither a token nor a certificate");
  if (Number.isNaN(expires)) throw fail("gave an expirationTimestamp that is not a time");
  const origin = `the ${token ? "token" : "certificate"} from the exec plugin ${exec.command}`;
  return {
    origin,
    authorization: token ? bearer(endpoint, origin, token) : undefined,
    keyPair: cert && key ? { cert, key } : undefined,
    expires,
  };
}

/** `execFile` would do, but it cannot hand the terminal to the program. */
function outputOf(
  command: string,
  args: readonly string[],
  options: SpawnOptions,
): Promise<{ text: string; failure?: string }> {
  return new Promise((done, reject) => {
    const child = spawn(command, args, options);
    let text = "";
    child.stdout?.setEncoding("utf8").on("data", (chunk: string) => {
      text += chunk;
      if (text.length <= MAX_OUTPUT) return;
      child.stdout?.destroy();
      child.kill();
    });
    child.on("error", (error) => {
      // The plugin's own children may hold the pipe, and would keep this process alive.
      child.stdout?.destroy();
      reject(error);
    });
    child.on("close", (code, signal) => {
      done({ text, failure: code === 0 ? undefined : (signal ?? `exit code ${code}`) });
    });
  });
}

/** Runs a credential plugin. No error quotes its output or its arguments, which hold secrets. */
export async function runPlugin(
  endpoint: Endpoint,
  exec: ExecEntry,
  host: Host,
  closed: AbortSignal,
): Promise<Credentials> {
  const { command, apiVersion } = exec;
  if (!command) throw connectionError(endpoint, "the user's exec plugin has no command");
  const fail: Fail = (problem) => connectionError(endpoint, `the exec plugin ${command} ${problem}`);
  if (apiVersion !== V1 && apiVersion !== V1BETA1) throw fail(`needs an apiVersion of ${V1} or ${V1BETA1}`);
  if (exec.env.some(([name]) => !name)) throw fail("has an env entry without a name");
  const interactive = isInteractive(exec, host, fail);
  const spec = { interactive, cluster: exec.provideClusterInfo ? clusterInfo(endpoint) : undefined };
  const info = stringifyJson({ kind: "ExecCredential", apiVersion, spec });
  const output = await outputOf(locate(command, exec, host), exec.args, {
    cwd: host.cwd,
    env: { ...host.env, ...Object.fromEntries(exec.env), KUBERNETES_EXEC_INFO: info },
    // Plugins show their login links and prompts on standard error.
    stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
    signal: closed,
  }).catch(({ code }: NodeJS.ErrnoException) => {
    const hint = exec.installHint?.trim() || "Install it, or correct the user's exec command.";
    throw fail(code === "ENOENT" ? `was not found.\n${hint}` : `could not be started (${code})`);
  });
  if (output.text.length > MAX_OUTPUT) throw fail("printed more than 1 MB");
  if (output.failure) throw fail(`failed with ${output.failure}. You may need to log in again`);
  return credentialsOf(output.text, endpoint, exec, fail);
}
