import http from "node:http";
import https from "node:https";
import { isIP } from "node:net";
import { type ConnectionOptions, checkServerIdentity, createSecureContext } from "node:tls";
import { basicFromUrl, type CredentialSource } from "../credentials/credentials.js";
import {
  type Credentials,
  connectionError,
  type Endpoint,
  type KeyPair,
  readPem,
} from "../kubeconfig/endpoint.js";
import { standingHeaders } from "./headers.js";
import { hostOf, type ProxyChoice, portOf } from "./proxy.js";
import { SpareSockets } from "./spare-sockets.js";

/** Everything that it takes to send a request as the user. */
export interface Route {
  readonly credentials: Credentials;
  readonly request: typeof http.request;
  readonly options: https.RequestOptions & Pick<ConnectionOptions, "secureContext">;
  readonly headers: http.OutgoingHttpHeaders;
}

/** A failed login is not tried again for this long, so that waiting requests do not each open a browser. */
const FAILURE_MS = 2000;
// TCP probes keep idle sockets open through load balancers while someone reads a plan.
const POOL = { keepAlive: true, keepAliveMsecs: 15_000 } as const;

function tlsOptions(endpoint: Endpoint, keyPair: KeyPair | undefined): ConnectionOptions {
  const { authority, insecure, tlsServerName } = endpoint.cluster;
  const ca = authority && readPem(endpoint, "certificate-authority", authority);
  const name = tlsServerName ?? hostOf(endpoint.url);
  try {
    return {
      // Parsed once for all sockets. As in Go, an intermediate certificate may be the authority.
      secureContext: createSecureContext({ ca, ...keyPair, allowPartialTrustChain: true }),
      rejectUnauthorized: !insecure,
      servername: isIP(name) ? "" : name,
      // Left alone, Node would check the proxy's name in a tunnel to an IP address.
      checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
    };
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw connectionError(endpoint, `the client certificate and key are damaged or are not a pair (${code})`);
  }
}

export async function proxyAgent(
  proxy: URL,
  target: URL,
  tls: ConnectionOptions,
  signal: AbortSignal | undefined,
): Promise<http.Agent> {
  if (proxy.protocol.startsWith("socks"))
    return (await import("./socks.js")).socksAgent(proxy, target, POOL, signal);
  const { HttpsProxyAgent } = await import("https-proxy-agent");
  // The agent logs its URL under DEBUG, so the password goes in a header.
  const authorization = basicFromUrl(proxy);
  const headers = authorization ? { "Proxy-Authorization": authorization } : {};
  const { secureContext, rejectUnauthorized } = tls;
  return new HttpsProxyAgent(proxy.origin, { ...POOL, headers, signal, secureContext, rejectUnauthorized });
}

/** Keeps the credentials fresh, and a pool of sockets that were opened with them. */
export class Router {
  readonly #endpoint: Endpoint;
  readonly #proxy: ProxyChoice | undefined;
  readonly #source: CredentialSource;
  readonly #headers: http.OutgoingHttpHeaders;
  readonly #closed: AbortSignal;
  readonly #agents: http.Agent[] = [];
  #spares: SpareSockets | undefined;
  #expected = 0;
  #route: Route | undefined;
  #stale = false;
  #pending: Promise<Route> | undefined;

  constructor(
    endpoint: Endpoint,
    proxy: ProxyChoice | undefined,
    source: CredentialSource,
    closed: AbortSignal,
  ) {
    this.#endpoint = endpoint;
    this.#proxy = proxy;
    this.#source = source;
    this.#headers = standingHeaders(endpoint);
    this.#closed = closed;
    closed.addEventListener("abort", () => {
      for (const agent of this.#agents) agent.destroy();
      this.#spares?.destroy();
    });
  }

  /** The route, while its credentials are good. */
  get current(): Route | undefined {
    const expires = this.#route?.credentials.expires;
    return this.#stale || (expires !== undefined && expires <= Date.now()) ? undefined : this.#route;
  }

  /** Gets new credentials, once for all who ask meanwhile. */
  renew(): Promise<Route> {
    this.#pending ??= this.#build().then(
      (route) => {
        this.#route = route;
        this.#stale = false;
        this.#pending = undefined;
        return route;
      },
      (error) => {
        setTimeout(() => {
          this.#pending = undefined;
        }, FAILURE_MS).unref();
        throw error;
      },
    );
    return this.#pending;
  }

  /** The server refused this route's credentials. Newer ones, if there are any yet, stay. */
  distrust(route: Route): void {
    if (route === this.#route) this.#stale = true;
  }

  /** What broke one socket, such as a load balancer that forgot it, has often broken those beside it. */
  dropIdleSockets(): void {
    const idle = this.#agents.flatMap((agent) => Object.values(agent.freeSockets).flat());
    for (const socket of idle) socket?.destroy();
    this.#spares?.destroy();
  }

  /** Opens sockets until there are this many, now or with the first request. A proxy's agent opens none ahead. */
  expect(sockets: number): void {
    if (this.#spares) this.#spares.expect(sockets);
    else this.#expected = sockets;
  }

  async #build(): Promise<Route> {
    const credentials = await this.#source(this.#closed);
    const { authorization, keyPair } = credentials;
    const previous = this.#route;
    // A socket keeps the certificate that it was opened with, so a new one needs new sockets.
    const reusable = previous && previous.credentials.keyPair?.cert === keyPair?.cert;
    return {
      credentials,
      request: this.#endpoint.url.protocol === "https:" ? https.request : http.request,
      options: reusable ? previous.options : await this.#openPool(keyPair),
      headers: authorization ? { ...this.#headers, authorization } : this.#headers,
    };
  }

  async #openPool(keyPair: KeyPair | undefined): Promise<Route["options"]> {
    const { url } = this.#endpoint;
    const secure = url.protocol === "https:";
    const tls = secure ? tlsOptions(this.#endpoint, keyPair) : {};
    // Node gives each address of a name 250 ms, which a distant server can miss.
    const direct = { ...POOL, autoSelectFamilyAttemptTimeout: 1000 };
    const agent = this.#proxy
      ? await proxyAgent(this.#proxy.url, url, tls, this.#closed)
      : new (secure ? https : http).Agent(direct);
    // All its sockets are alike, and working out the pool's name from the TLS options is slow.
    if (!this.#proxy) agent.getName = () => url.host;
    // Bun and newer versions of Node reuse no socket whose name check came with the request alone.
    if (secure) (agent as https.Agent).options.checkServerIdentity = tls.checkServerIdentity;
    this.#agents.push(agent);
    this.#spares?.destroy();
    this.#spares = secure && !this.#proxy ? new SpareSockets(agent as https.Agent) : undefined;
    this.#spares?.expect(this.#expected);
    // The server sends up to 256 KB of warnings in headers.
    return {
      ...tls,
      agent,
      protocol: url.protocol,
      host: hostOf(url),
      port: portOf(url),
      maxHeaderSize: 2 ** 20,
    };
  }
}
