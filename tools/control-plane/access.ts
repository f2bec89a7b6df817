import { request } from "node:https";
import { text } from "node:stream/consumers";
import type { KeyPair } from "./certificates.js";

export type Credentials = { readonly token: string } | KeyPair;

/** What it takes to talk to a server as someone. */
export interface Access {
  readonly server: string;
  /** In PEM. */
  readonly ca: string;
  readonly credentials: Credentials;
}

/** A kubeconfig whose one context is `local`. */
export function kubeconfigText({ server, ca, credentials }: Access, namespace?: string): string {
  const user =
    "token" in credentials
      ? { token: credentials.token }
      : { "client-certificate-data": btoa(credentials.cert), "client-key-data": btoa(credentials.key) };
  const config = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": "local",
    clusters: [{ name: "local", cluster: { server, "certificate-authority-data": btoa(ca) } }],
    users: [{ name: "local", user }],
    contexts: [{ name: "local", context: { cluster: "local", user: "local", namespace } }],
  };
  return JSON.stringify(config, undefined, 2);
}

export interface Answer {
  readonly status: number;
  readonly text: string;
}

export interface Sending {
  readonly body?: unknown;
  readonly headers?: Readonly<Record<string, string>>;
}

/** One request, made without any of the code under test. */
export function send(access: Access, method: string, path: string, sending: Sending = {}): Promise<Answer> {
  const { server, ca, credentials } = access;
  const body = sending.body === undefined ? "" : JSON.stringify(sending.body);
  const headers = {
    "content-type": "application/json",
    "content-length": Buffer.byteLength(body),
    ...("token" in credentials && { authorization: `Bearer ${credentials.token}` }),
    ...sending.headers,
  };
  const options = { method, headers, ca, ...("cert" in credentials && credentials) };
  return new Promise((resolve, reject) => {
    request(server + path, options, (response) => {
      text(response).then((text) => resolve({ status: response.statusCode ?? 0, text }), reject);
    })
      .on("error", reject)
      .end(body);
  });
}
