import type { Answer } from "./exchange.js";

/** As in Go's HTTP client, and so in kubectl. */
const MAX_REQUESTS = 10;
const KEEPS_METHOD = [307, 308];
const TURNS_INTO_GET = [301, 302, 303];

export function isRedirect({ status, message }: Answer): boolean {
  return Boolean(message.headers.location) && [...KEEPS_METHOD, ...TURNS_INTO_GET].includes(status);
}

/** Where a redirect leads, or why it is not followed. `requests` counts those that have been answered. */
export function redirectTarget(from: URL, method: string, answer: Answer, requests: number): URL | string {
  const { location = "" } = answer.message.headers;
  if (!URL.canParse(location, from.href)) return "it redirects to an address that is not a valid URL";
  const to = new URL(location, from);
  if (to.protocol !== "https:" && to.protocol !== from.protocol)
    return `it redirects from ${from.protocol.slice(0, -1)} to ${to.protocol.slice(0, -1)}`;
  // kubectl follows such a redirect with a GET, and takes the answer for the success of its write.
  if (method !== "GET" && TURNS_INTO_GET.includes(answer.status))
    return `it redirects a ${method} with ${answer.status}, which would turn it into a GET. Use the address that it redirects to, at ${to.origin}`;
  if (requests >= MAX_REQUESTS) return `it still redirects after ${MAX_REQUESTS} requests`;
  // Without its query a dry-run would be a real write, and a list would lose its selector.
  for (const [key, value] of from.searchParams)
    if (to.searchParams.get(key) !== value) to.searchParams.set(key, value);
  return to;
}
