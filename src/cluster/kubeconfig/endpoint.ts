import { resolve } from "node:path";
import { TrueupError } from "../../core/errors.js";
import type { ConnectOptions } from "../options.js";
import { isPasted, type MergedKubeconfig, type PodAccount, readText } from "./load.js";
import type { ClusterEntry, PemSource, UserEntry } from "./parse.js";

/** The one cluster and the one user that the kubeconfig and the flags select. */
export interface Endpoint {
  readonly context: string;
  /** May hold a user name and password. `server` never does. */
  readonly url: URL;
  readonly server: string;
  readonly namespace: string;
  readonly cluster: ClusterEntry;
  readonly user: UserEntry;
}

/** A failure that names the context and the server. */
export function connectionError(endpoint: Pick<Endpoint, "context" | "server">, cause: string): TrueupError {
  return new TrueupError(
    "connection",
    `cannot use context "${endpoint.context}" (${endpoint.server}): ${cause}`,
  );
}

function lookUp<T>(
  config: MergedKubeconfig,
  noun: string,
  entries: ReadonlyMap<string, T>,
  name: string | undefined,
): T | undefined {
  if (!name || entries.has(name)) return entries.get(name ?? "");
  const known = [...entries.keys()].sort();
  const listed = `${known.slice(0, 10).join(", ")}${known.length > 10 ? ", …" : ""}`;
  const choices = known.length > 0 ? `. Its ${noun}s are: ${listed}` : "";
  throw new TrueupError(
    "connection",
    `${noun} "${name}" is not in the kubeconfig (${config.searched.join(", ") || "none"})${choices}`,
  );
}

function fileFlag(path: string | undefined, cwd: string): PemSource | undefined {
  return path ? { file: resolve(cwd, path) } : undefined;
}

function clusterWithFlags(cluster: ClusterEntry, flags: ConnectOptions, cwd: string): ClusterEntry {
  // Either trust flag replaces both trust settings, and another server drops the old server's TLS name.
  const trust = {
    authority: fileFlag(flags.certificateAuthority, cwd),
    insecure: flags.insecureSkipTlsVerify,
  };
  return {
    ...cluster,
    ...(trust.authority || trust.insecure ? trust : {}),
    server: flags.server || cluster.server,
    tlsServerName: flags.tlsServerName || (flags.server ? undefined : cluster.tlsServerName),
    disableCompression: flags.disableCompression || cluster.disableCompression,
  };
}

function userWithFlags(user: UserEntry, flags: ConnectOptions, cwd: string): UserEntry {
  return {
    ...user,
    certificate: fileFlag(flags.clientCertificate, cwd) ?? user.certificate,
    key: fileFlag(flags.clientKey, cwd) ?? user.key,
    token: flags.token || user.token,
    tokenFile: flags.token ? undefined : user.tokenFile,
    username: flags.username || user.username,
    password: flags.password || user.password,
    as: flags.as || user.as,
    asUid: flags.asUid || user.asUid,
    asGroups: flags.asGroup?.length ? flags.asGroup : user.asGroups,
  };
}

/** Reads a server's or a proxy's address. One without a scheme is plain HTTP, as in Go. */
export function parseAddress(address: string): URL | undefined {
  const text = address.includes("://") ? address : `http://${address.trim()}`;
  const url = URL.canParse(text) && !/%(?![\da-f]{2})/i.test(text) ? new URL(text) : undefined;
  // An unescaped "/", "?" or "#" in a password ends the host early, and the rest would be shown as a path.
  return url?.hostname && !`${url.pathname}${url.search}${url.hash}`.includes("@") ? url : undefined;
}

function contradiction({ cluster, user }: Endpoint): string | undefined {
  if (user.token && (user.username || user.password))
    return "give a token or a username and password, not both";
  if (user.certificate && !user.key)
    return "a client certificate needs its key: set client-key or client-key-data";
  if (user.exec && user.provider) return "the user has both exec and auth-provider; remove one";
  if (!user.as && (user.asUid || user.asGroups?.length || user.asExtra?.length)) {
    return "impersonating a uid, groups or extras needs a user as well: add --as";
  }
  if (cluster.insecure && cluster.authority) {
    return "give a certificate authority or insecure-skip-tls-verify, not both";
  }
  return undefined;
}

export function selectEndpoint(
  config: MergedKubeconfig,
  flags: ConnectOptions,
  cwd: string,
  pod?: PodAccount,
): Endpoint {
  const name = flags.context || config.currentContext;
  const context = lookUp(config, "context", config.contexts, name) ?? {};
  // Flags can stand in for an entry that the context names and the file lacks.
  const cluster =
    flags.server && !flags.cluster
      ? config.clusters.get(context.cluster ?? "")
      : lookUp(config, "cluster", config.clusters, flags.cluster || context.cluster);
  const user = lookUp(config, "user", config.users, flags.user) ?? config.users.get(context.user ?? "");
  const chosen = pod && !cluster && !flags.server ? pod : { cluster: cluster ?? {}, user: user ?? {} };
  const merged = clusterWithFlags(chosen.cluster, flags, cwd);
  if (!merged.server) {
    const files = config.searched.join(", ") || "a kubeconfig";
    throw new TrueupError(
      "connection",
      name
        ? `context "${name}" names no server. Set one in ${files}, or pass --server`
        : `no cluster is selected: found no current context in ${files}. Set KUBECONFIG, or pass --kubeconfig or --context`,
    );
  }
  const url = parseAddress(merged.server);
  if (!url || !["http:", "https:"].includes(url.protocol)) {
    const owner = flags.server ? "--server" : `the server of context "${name ?? flags.cluster}"`;
    throw new TrueupError("connection", `${owner} is not a URL such as https://example.com:6443`);
  }
  const endpoint: Endpoint = {
    context: (chosen === pod ? undefined : name) ?? url.host,
    url,
    server: `${url.origin}${url.pathname.replace(/\/+$/, "")}`,
    namespace: context.namespace || pod?.namespace || "default",
    cluster: merged,
    user: userWithFlags(chosen.user, flags, cwd),
  };
  const problem = contradiction(endpoint);
  if (problem) throw connectionError(endpoint, problem);
  return endpoint;
}

/** Reads a file that a kubeconfig or a flag names. */
export function readNamedFile(endpoint: Endpoint, field: string, file: string): string {
  try {
    return readText(file);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw connectionError(
      endpoint,
      isPasted(file)
        ? `${field} takes a file's path, not its content`
        : `cannot read ${field} ${file} (${code})`,
    );
  }
}

export function readPem(endpoint: Endpoint, field: string, source: PemSource): string {
  if (source.file && source.data) {
    throw connectionError(endpoint, `both ${field} and ${field}-data are set; remove one`);
  }
  const pem = source.file
    ? readNamedFile(endpoint, field, source.file)
    : Buffer.from(source.data ?? "", "base64").toString();
  if (pem.includes("-----BEGIN ")) return pem;
  throw connectionError(
    endpoint,
    source.file ? `${field} ${source.file} is not a PEM file` : `${field}-data is not a PEM file in base64`,
  );
}

export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

export interface Credentials {
  /** Where the credentials came from, in words that complete "the server refused …". */
  readonly origin: string;
  readonly authorization?: string;
  readonly keyPair?: KeyPair;
  readonly expires?: number;
}

export function bearer(endpoint: Endpoint, origin: string, token: string): string {
  const trimmed = token.trim();
  if (/^[ -~]+$/.test(trimmed)) return `Bearer ${trimmed}`;
  const problem = trimmed ? "holds a line break or another character that no token has" : "is empty";
  throw connectionError(endpoint, `${origin} ${problem}`);
}
