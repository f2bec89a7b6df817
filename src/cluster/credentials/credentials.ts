import { unescape as percentDecode } from "node:querystring";
import {
  bearer,
  type Credentials,
  connectionError,
  type Endpoint,
  readNamedFile,
  readPem,
} from "../kubeconfig/endpoint.js";
import type { Host } from "../options.js";

/** Gets the user's credentials afresh. */
export type CredentialSource = (closed: AbortSignal) => Promise<Credentials>;

/** How long a token file is trusted, as in client-go. The kubelet rotates it well before it expires. */
const TOKEN_FILE_MS = 60_000;

function basic(username: string, password: string): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
}

export function basicFromUrl({ username, password }: URL): string | undefined {
  return username || password ? basic(percentDecode(username), percentDecode(password)) : undefined;
}

/** Of several credentials, this takes the one that client-go takes. */
function storedHeader(endpoint: Endpoint): Credentials | undefined {
  const { token, tokenFile, username, password, provider } = endpoint.user;
  const withToken = (origin: string, value: string): Credentials => ({
    origin,
    authorization: bearer(endpoint, origin, value),
  });
  if (tokenFile) {
    try {
      const stored = readNamedFile(endpoint, "tokenFile", tokenFile);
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
      endpoint,
      `auth-provider "${provider.name}" is gone from Kubernetes; use an exec plugin`,
    );
  }
  if (provider.idToken)
    return withToken("the oidc id-token, which any kubectl command renews", provider.idToken);
  throw connectionError(endpoint, "the oidc provider has no id-token yet; any kubectl command fetches one");
}

export function credentialSource(endpoint: Endpoint, host: Host): CredentialSource {
  const { certificate, key, exec } = endpoint.user;
  const inUrl = basicFromUrl(endpoint.url);
  const fromUrl = inUrl ? { origin: "the password in the server's URL", authorization: inUrl } : undefined;
  // As in kubectl, a user's credentials never travel unencrypted.
  if (endpoint.url.protocol === "http:") {
    return async () => fromUrl ?? { origin: "a request without credentials, which are only sent over https" };
  }
  return async (closed) => {
    const header = fromUrl ?? storedHeader(endpoint);
    if (certificate && key) {
      const keyPair = {
        cert: readPem(endpoint, "client-certificate", certificate),
        key: readPem(endpoint, "client-key", key),
      };
      return { ...header, keyPair, origin: `the client certificate${header ? ` and ${header.origin}` : ""}` };
    }
    if (header || !exec) return header ?? { origin: "a request without credentials" };
    const { runPlugin } = await import("./exec-plugin.js");
    return runPlugin(endpoint, exec, host, closed);
  };
}
