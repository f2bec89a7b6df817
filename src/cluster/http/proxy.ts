import { BlockList, isIP } from "node:net";
import { inputError } from "../../core/errors.js";
import { connectionError, type Endpoint, parseAddress } from "../kubeconfig/endpoint.js";
import type { Host } from "../options.js";

export interface ProxyChoice {
  readonly url: URL;
  /** The proxy without its password, and the setting that chose it. */
  readonly description: string;
}

/** A URL's host as sockets take it: an IPv6 address loses its brackets. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

export function portOf(url: URL): number {
  return Number(url.port || (url.protocol === "https:" ? 443 : 80));
}

export function isLoopback(url: URL): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname);
}

function inRange(host: string, address: string, prefix: string | undefined): boolean {
  const version = isIP(address);
  const width = version === 4 ? 32 : 128;
  const bits = Number(prefix ?? width);
  if (isIP(host) !== version || bits > width) return false;
  const family = version === 4 ? "ipv4" : "ipv6";
  const range = new BlockList();
  range.addSubnet(address, bits, family);
  return range.check(host, family);
}

/** One entry of NO_PROXY, by Go's rules: `a.com` covers itself and its subdomains, `.a.com` only those. */
function exempts(entry: string, url: URL): boolean {
  if (entry === "*") return true;
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(entry) ?? [];
  if (port && Number(port) !== portOf(url)) return false;
  const name = bracketed ?? plain ?? entry;
  const host = hostOf(url);
  const [, address = "", prefix] = /^([^/]+)(?:\/(\d+))?$/.exec(name) ?? [];
  if (isIP(address)) return inRange(host, address, prefix);
  if (!name || isIP(host)) return false;
  const domain = name.replace(/^\*\./, ".");
  return domain.startsWith(".") ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

type Setting = readonly [name: string, value: string];

function variableFor(url: URL, env: Host["env"]): Setting | undefined {
  const upper = url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const name = env[upper] ? upper : upper.toLowerCase();
  const value = env[name];
  if (!value || isLoopback(url)) return undefined;
  const exemptions = (env.NO_PROXY || env.no_proxy || "").toLowerCase().split(",");
  return exemptions.some((entry) => exempts(entry.trim(), url)) ? undefined : [name, value];
}

function proxyIn([name, value]: Setting, refuse: (cause: string) => Error): ProxyChoice {
  const url = parseAddress(value);
  if (!url || !["http:", "https:", "socks5:", "socks5h:"].includes(url.protocol)) {
    throw refuse(`${name} is not an http, https or socks5 URL. A password in it must be percent-encoded`);
  }
  return { url, description: `the proxy ${url.protocol}//${url.host} (from ${name})` };
}

export function chooseProxy(endpoint: Endpoint, env: Host["env"]): ProxyChoice | undefined {
  const { proxyUrl } = endpoint.cluster;
  const setting: Setting | undefined = proxyUrl ? ["proxy-url", proxyUrl] : variableFor(endpoint.url, env);
  return setting && proxyIn(setting, (cause) => connectionError(endpoint, cause));
}

/** The proxy that the environment names for any other URL. */
export function proxyFor(url: URL, env: Host["env"]): ProxyChoice | undefined {
  const setting = variableFor(url, env);
  return setting && proxyIn(setting, (cause) => inputError(cause));
}
