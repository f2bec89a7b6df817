import type { IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http";
import manifest from "../../../package.json" with { type: "json" };
import { connectionError, type Endpoint } from "../kubeconfig/endpoint.js";

/** The headers that every request to this endpoint carries, credentials aside. */
export function standingHeaders(endpoint: Endpoint): OutgoingHttpHeaders {
  const { as, asUid, asGroups = [], asExtra = [] } = endpoint.user;
  const wire = (text: string): string => {
    if (/\p{Cc}/u.test(text))
      throw connectionError(endpoint, "a name to impersonate holds a control character");
    // Node writes each character of a header as one byte, and the server reads UTF-8.
    return Buffer.from(text).toString("latin1");
  };
  const headers: OutgoingHttpHeaders = { "user-agent": `trueup/${manifest.version}` };
  if (as) headers["impersonate-user"] = wire(as);
  if (asUid) headers["impersonate-uid"] = wire(asUid);
  if (asGroups.length > 0) headers["impersonate-group"] = asGroups.map(wire);
  for (const [key, values] of asExtra) {
    const name = Buffer.from(key)
      .toString("latin1")
      .replace(/[^\w.-]/g, (byte) => `%${byte.charCodeAt(0).toString(16).padStart(2, "0")}`);
    headers[`impersonate-extra-${name}`] = values.map(wire);
  }
  return headers;
}

const WARNING = /(?:^|,)\s*(\d{3}) \S+ "((?:[^"\\]|\\.)*)"(?: "[^"]*")?/g;

/** The texts of a `Warning` header. Kubernetes uses code 299; the others come from caches. */
export function warningsOf(header: string | undefined): string[] {
  if (!header) return [];
  return [...Buffer.from(header, "latin1").toString().matchAll(WARNING)]
    .filter(([, code]) => code === "299")
    .map(([, , text = ""]) => text.replace(/\\(.)/g, "$1"));
}

export function dateOf(header: string | undefined): number | undefined {
  return Date.parse(header ?? "") || undefined;
}

/** `Retry-After` in milliseconds. It is a number of seconds, or a time on the server's clock. */
export function retryAfterOf({ "retry-after": header, date }: IncomingHttpHeaders): number | undefined {
  if (header && /^\d+$/.test(header)) return Number(header) * 1000;
  const until = dateOf(header);
  return until && Math.max(0, until - (dateOf(date) ?? Date.now()));
}
