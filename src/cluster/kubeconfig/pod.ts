import { existsSync } from "node:fs";
import { isIPv6 } from "node:net";
import { join } from "node:path";
import type { Host } from "../options.js";
import { readText } from "./load.js";
import type { ClusterEntry, UserEntry } from "./parse.js";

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
