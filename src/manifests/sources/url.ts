import { readFile } from "node:fs/promises";
import http from "node:http";
import https from "node:https";
import { rootCertificates } from "node:tls";
import { inputError, TrueupError } from "../../core/errors.js";
import { LIMITS } from "../limits.js";
import type { Reading } from "../reading.js";
import { type ReadOptions, redactUrl } from "../source.js";

const REDIRECTS = 10;

export async function readUrl(address: string, options: ReadOptions, reading: Reading): Promise<void> {
  if (!reading.isNew(address)) return;
  const shown = redactUrl(address);
  const failure = (why: string): TrueupError => inputError(`cannot read ${shown}: ${why}`);
  const deadline = AbortSignal.timeout(LIMITS.downloadSeconds * 1000);
  const signal = options.signal ? AbortSignal.any([options.signal, deadline]) : deadline;
  let body: Uint8Array;
  try {
    body = await reading.gather(await follow(new URL(address), options, signal, failure), shown);
  } catch (error) {
    if (options.signal?.aborted) throw error;
    if (deadline.aborted) throw failure(`it took longer than ${LIMITS.downloadSeconds} seconds`);
    if (error instanceof URIError) throw failure(NOT_A_URL);
    if (error instanceof TrueupError || !(error instanceof Error && "code" in error)) throw error;
    throw failure(causeOf(String(error.code)));
  }
  if (/^\s*<(?:!doctype|html)/i.test(Buffer.from(body.subarray(0, 256)).toString())) {
    throw failure("it is a web page; give the address of the raw file");
  }
  await reading.parse(body, shown);
}

const NOT_A_URL = "it is not a valid URL; a password in it must be percent-encoded";

/** The cause is told by its code alone, since Node's messages quote the address. */
function causeOf(code: string): string {
  if (code === "ERR_INVALID_URL") return NOT_A_URL;
  if (code === "ECONNRESET") return "the connection was cut before the end of the file";
  if (code === "ENOTFOUND" || code === "EAI_AGAIN") return "its host was not found";
  if (/CERT|SIGNATURE/.test(code))
    return `its certificate is not trusted (${code}); name a private authority in SSL_CERT_FILE`;
  return `the connection failed (${code})`;
}

async function follow(
  first: URL,
  options: ReadOptions,
  signal: AbortSignal,
  failure: (why: string) => Error,
): Promise<http.IncomingMessage> {
  const authorities = options.env.SSL_CERT_FILE;
  const extra = authorities && (await readFile(authorities).catch(() => undefined));
  const ca = extra ? [...rootCertificates, extra] : undefined;
  let url = first;
  for (let hop = 0; hop <= REDIRECTS; hop++) {
    if (!["https:", "http:"].includes(url.protocol))
      throw failure("only https and http addresses can be read");
    const agent = (await options.agentFor?.(url, signal)) ?? false;
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const { get } = url.protocol === "https:" ? https : http;
      get(url, { signal, ca, agent, headers: { "user-agent": "trueup" } }, resolve).on("error", reject);
    });
    const { statusCode = 0, headers } = response;
    if (statusCode === 200) return response;
    response.destroy();
    if (!headers.location || ![301, 302, 303, 307, 308].includes(statusCode)) {
      throw failure(`the server answered ${statusCode} ${http.STATUS_CODES[statusCode] ?? ""}`.trim());
    }
    const next = new URL(headers.location, url);
    if (url.protocol === "https:" && next.protocol === "http:")
      throw failure("it redirects from https to plain http");
    // Credentials follow a redirect only within the origin that they were given for.
    if (next.origin === first.origin)
      Object.assign(next, { username: first.username, password: first.password });
    url = next;
  }
  throw failure(`it redirects more than ${REDIRECTS} times`);
}
