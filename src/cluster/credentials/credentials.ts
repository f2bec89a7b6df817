import { unescape as percentDecode } from "node:querystring";
import { connectionError, type Endpoint } from "../kubeconfig/endpoint.js";
import { readNamedFile, readPem } from "../kubeconfig/pem.js";
import type { Host } from "../options.js";

export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

export interface Credentials {
  /** Where they came from, in words that complete "the server refused …". */
  readonly origin: string;
  readonly authorization?: string;
  readonly keyPair?: KeyPair;
  readonly expires?: number;
}

/** Gets the user's credentials afresh. */
export type CredentialSource = (closed: AbortSignal) => Promise<Credentials>;

/** How long a token file is trusted, as in client-go. The kubelet rotates it well before it expires. */
const TOKEN_FILE_MS = 60_000;

export function bearer(target: Endpoint, origin: string, token: string): string {
  const trimmed = token.trim();
  if (/^[ -~]+$/.test(trimmed)) return `Bearer ${trimmed}`;
  const problem = trimmed ? "holds a line break or another character that no token has" : "is empty";
  throw connectionError(target, `${origin} ${problem}`);
}

function basic(username: string, password: string): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
}

export function basicFromUrl({ username, password }: URL): string | undefined {
  return username || password ? basic(percentDecode(username), percentDecode(password)) : undefined;
}

/** The order is client-go's. */
function storedHeader(target: Endpoint): Credentials | undefined {
  const { token, tokenFile, username, password, provider } = target.user;
  const withToken = (origin: string, value: string): Credentials => ({
    origin,
    authorization: bearer(target, origin, value),
  });
  if (tokenFile) {
    try {
      const stored = readNamedFile(target, "tokenFile", tokenFile);
      return { ...withToken(`the token in ${tokenFile}`, stored), expires: Date.now() + TOKEN_FILE_MS };
    } catch (error) {
      if (!token) throw error;
    }
  }
  if (token) return withToken("the token", token);
  if (username)
    return { origin: "the username and password", authorization: basic(username, password ?? "") };
  if (!provider) return undefined;
  if (provider.name !== "oidc") {
    throw connectionError(
      target,
      `auth-provider "${provider.name}" is gone from Kubernetes; use an exec plugin`,
    );
  }
  if (provider.idToken)
    return withToken("the oidc id-token, which any kubectl command renews", provider.idToken);
  throw connectionError(target, "the oidc provider has no id-token yet; any kubectl command fetches one");
}

export function credentialSource(target: Endpoint, host: Host): CredentialSource {
  const { certificate, key, exec } = target.user;
  const inUrl = basicFromUrl(target.url);
  const fromUrl = inUrl ? { origin: "the password in the server's URL", authorization: inUrl } : undefined;
  // As in kubectl, a user's credentials never travel unencrypted.
  if (target.url.protocol === "http:") {
    return async () => fromUrl ?? { origin: "a request without credentials, which are only sent over https" };
  }
  return async (closed) => {
    const header = fromUrl ?? storedHeader(target);
    if (certificate && key) {
      const keyPair = {
        cert: readPem(target, "client-certificate", certificate),
        key: readPem(target, "client-key", key),
      };
      return { ...header, keyPair, origin: `the client certificate${header ? ` and ${header.origin}` : ""}` };
    }
    if (header || !exec) return header ?? { origin: "a request without credentials" };
    const { runPlugin } = await import("./exec-plugin.js");
    return runPlugin(target, exec, host, closed);
  };
}
