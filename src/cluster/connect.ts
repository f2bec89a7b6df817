import type { Agent } from "node:http";
import { HttpConnection } from "./http/connection.js";
import { proxyFor } from "./http/proxy.js";
import { proxyAgent } from "./http/route.js";
import { selectEndpoint } from "./kubeconfig/endpoint.js";
import { loadKubeconfig, podAccount } from "./kubeconfig/load.js";
import type { ConnectOptions, Host } from "./options.js";
import type { Connection } from "./transport.js";

/** Selects a cluster and a user as kubectl does. No socket opens and no plugin runs until the first request. */
export async function connect(options: ConnectOptions, host: Host): Promise<Connection> {
  const config = loadKubeconfig(options.kubeconfig, host);
  return new HttpConnection(selectEndpoint(config, options, host.cwd, podAccount(host)), options, host);
}

export async function contextNames(options: ConnectOptions, host: Host): Promise<string[]> {
  return [...loadKubeconfig(options.kubeconfig, host).contexts.keys()].sort();
}

/** Returns what fetches manifests from a URL through the proxy that the environment names for it. */
export function downloadAgents(
  env: Host["env"],
): (url: URL, signal?: AbortSignal) => Promise<Agent | undefined> {
  return async (url, signal) => {
    const proxy = proxyFor(url, env);
    return proxy && proxyAgent(proxy.url, url, {}, signal);
  };
}
