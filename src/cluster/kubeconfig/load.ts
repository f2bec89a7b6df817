import { existsSync, readFileSync } from "node:fs";
import { isIPv6 } from "node:net";
import { delimiter, join, resolve } from "node:path";
import { messageOf, TrueupError } from "../../core/errors.js";
import { decodeText } from "../../core/text.js";
import type { Host } from "../options.js";
import { type ClusterEntry, type Kubeconfig, parseKubeconfig, type UserEntry } from "./parse.js";

export interface MergedKubeconfig extends Kubeconfig {
  /** Every file that was looked for, whether or not it exists. */
  readonly searched: readonly string[];
}

export function readText(file: string): string {
  return decodeText(readFileSync(file), file);
}

/** YAML, JSON, PEM, base64 or a token that was pasted where a path belongs. No error may show it. */
export function isPasted(path: string): boolean {
  return /[\r\n"]|apiVersion:|-----BEGIN|LS0tLS1CRUdJT|eyJ[\w-]+\.eyJ|[^/\\]{256}/.test(path);
}

function filesOf(explicit: string | undefined, { env, cwd }: Host): string[] {
  if (isPasted(explicit || env.KUBECONFIG || "")) {
    throw new TrueupError("connection", "KUBECONFIG and --kubeconfig take a file's path, not its content");
  }
  if (explicit) return [resolve(cwd, explicit)];
  if (env.KUBECONFIG) {
    const listed = env.KUBECONFIG.split(delimiter).filter(Boolean);
    return [...new Set(listed.map((file) => resolve(cwd, file)))];
  }
  const home = env.HOME || env.USERPROFILE;
  return home ? [resolve(cwd, home, ".kube", "config")] : [];
}

function read(file: string, required: boolean): Kubeconfig[] {
  let source: string;
  try {
    source = readText(file);
  } catch (error) {
    if (error instanceof TrueupError) throw new TrueupError("connection", `kubeconfig ${error.message}`);
    const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
    if (missing && !required) return [];
    const problem = missing ? "does not exist" : `cannot be read: ${messageOf(error)}`;
    throw new TrueupError("connection", `kubeconfig ${file} ${problem}`);
  }
  return [parseKubeconfig(source, file)];
}

/** Merges as kubectl does: the first file that defines a name wins, with its whole entry. */
export function loadKubeconfig(explicit: string | undefined, host: Host): MergedKubeconfig {
  const searched = filesOf(explicit, host);
  const configs = searched.flatMap((file) => read(file, Boolean(explicit)));
  const lastFirst = configs.toReversed();
  return {
    searched,
    currentContext: configs.find((config) => config.currentContext)?.currentContext,
    clusters: new Map(lastFirst.flatMap((config) => [...config.clusters])),
    users: new Map(lastFirst.flatMap((config) => [...config.users])),
    contexts: new Map(lastFirst.flatMap((config) => [...config.contexts])),
  };
}

export interface PodAccount {
  readonly cluster: ClusterEntry;
  readonly user: UserEntry;
  readonly namespace: string | undefined;
}

/** The service account that the kubelet mounted, when this process runs in a pod. */
export function podAccount({
  env,
  accountFolder: folder = "/var/run/secrets/kubernetes.io/serviceaccount",
}: Host): PodAccount | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  const tokenFile = join(folder, "token");
  if (!host || !port || !existsSync(tokenFile)) return undefined;
  const authority = join(folder, "ca.crt");
  const namespace = join(folder, "namespace");
  return {
    cluster: {
      server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
      authority: existsSync(authority) ? { file: authority } : undefined,
    },
    user: { tokenFile },
    namespace: env.POD_NAMESPACE || (existsSync(namespace) ? readText(namespace).trim() : undefined),
  };
}
