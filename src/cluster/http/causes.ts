import { X509Certificate } from "node:crypto";
import type { Credentials } from "../kubeconfig/endpoint.js";
import { CONNECT_TIMEOUT_MS, type Failure } from "./exchange.js";
import type { ProxyChoice } from "./proxy.js";

/** `drop` is always retried, `outage` only once the server has answered before, and `final` never. */
type Nature = "drop" | "outage" | "final";

const CAUSES: readonly (readonly [codes: RegExp, nature: Nature, words: string])[] = [
  [
    /^(ECONNRESET|ECONNABORTED|EPIPE|Z_BUF_ERROR)$/,
    "drop",
    "the connection was dropped before a whole answer came",
  ],
  [/^ECONNREFUSED$/, "outage", "the connection was refused. Is it running, and is the port right?"],
  [/^(ENOTFOUND|EAI_\w+)$/, "outage", "DNS does not know the host name. Check its spelling, and your VPN"],
  [/^E(HOST|NET)(UNREACH|DOWN)$/, "outage", "there is no route to the host. Check your network or VPN"],
  [/^ETIMEDOUT$/, "outage", "the connection timed out. Check your network, VPN or firewall"],
  [
    /^CONNECT_TIMEOUT$/,
    "outage",
    `no connection was made within ${CONNECT_TIMEOUT_MS / 1000} s. Check your network, VPN or firewall`,
  ],
  [/^PROXY_407$/, "final", "the proxy wants a valid user name and password in its URL"],
  [/^(PROXY_5\d\d|SOCKS)$/, "outage", "the proxy could not reach the server, or refused to"],
  [/^PROXY_/, "final", "the proxy refused to open a tunnel. Should NO_PROXY list this server?"],
  [
    /^CERT_HAS_EXPIRED$/,
    "final",
    "the server's TLS certificate has expired, or this machine's clock is wrong",
  ],
  [
    /^CERT_NOT_YET_VALID$/,
    "final",
    "the server's TLS certificate is not valid yet. Check this machine's clock",
  ],
  [
    /^ERR_TLS_CERT_ALTNAME_INVALID$/,
    "final",
    "the server's TLS certificate is for another name. Correct the server's URL, or set tls-server-name",
  ],
  [
    /SELF_SIGNED|^UNABLE_TO_(GET|VERIFY)|^CERT_(SIGNATURE_FAILURE|UNTRUSTED)$|^INVALID_CA$/,
    "final",
    "the server's TLS certificate is signed by an unknown authority. Set certificate-authority, or fetch a new kubeconfig if the cluster was rebuilt",
  ],
  [/ALERT.*(CERTIFICATE|UNKNOWN_CA)/, "final", "the server wants another TLS client certificate"],
  [/^EPROTO$|^ERR_(SSL|TLS)_/, "final", "the TLS handshake failed. Does this port speak https?"],
  [/^HPE_/, "final", "the answer was not HTTP. Is this a Kubernetes API server, and is the scheme right?"],
];

function causeOf({ code }: Failure): { nature: Nature; words: string } {
  const [, nature = "outage", words = "the connection failed"] =
    CAUSES.find(([codes]) => codes.test(code)) ?? [];
  return { nature, words };
}

export function natureOf(failure: Failure): Nature {
  return failure.code === "DEADLINE" ? "final" : causeOf(failure).nature;
}

/** The likely cause of a failure. It is built from the code alone, because libraries quote URLs and headers. */
export function explainFailure(failure: Failure, proxy: ProxyChoice | undefined, timeoutMs: number): string {
  const route = proxy ? `through ${proxy.description}, ` : "";
  if (failure.code === "DEADLINE") {
    return `${route}no answer came within ${timeoutMs / 1000} s. If the server is only slow, raise --request-timeout`;
  }
  return `${route}${causeOf(failure).words} (${failure.code})`;
}

function certificateExpiry(pem: string | undefined): number | undefined {
  return pem ? Date.parse(new X509Certificate(pem).validTo) : undefined;
}

function tokenExpiry(authorization: string | undefined): number | undefined {
  const payload = Buffer.from(authorization?.split(".")[1] ?? "", "base64url").toString();
  const seconds = /"exp":\s*(\d{1,11})\b/.exec(payload)?.[1];
  return seconds ? Number(seconds) * 1000 : undefined;
}

export function explainUnauthorized({ origin, keyPair, authorization }: Credentials): string {
  const expired = [certificateExpiry(keyPair?.cert), tokenExpiry(authorization)].find(
    (expiry) => expiry !== undefined && expiry < Date.now(),
  );
  const when = expired === undefined ? "" : ` It expired at ${new Date(expired).toISOString()}.`;
  return `the server answered 401 Unauthorized to ${origin}.${when} Log in again, or fetch a new kubeconfig`;
}
