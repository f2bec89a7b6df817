// Which generated certificates and keys belong together.
import { createPublicKey, X509Certificate } from "node:crypto";
import { orNothing } from "../errors.js";

const DAY_MS = 24 * 60 * 60 * 1000;

// biome-ignore lint/style/noRestrictedGlobals: parsing a date reads no clock.
const timeOf = Date.parse;

/** A PEM block may be indented, or stand in JSON. */
export function plainPem(text: string): string {
  return text.replaceAll("\\n", "\n").replace(/\n\s+/g, "\n");
}

/** A PEM block with the line breaks and the indentation of another. */
export function laidOutAs(model: string, text: string): string {
  return plainPem(text).replaceAll("\n", /\\n|\n\s*/.exec(model)?.[0] ?? "\n");
}

function certificateIn(pem: string): X509Certificate | undefined {
  return pem.includes("CERTIFICATE") ? orNothing(() => new X509Certificate(plainPem(pem))) : undefined;
}

/** What a chart states about a certificate: its names, its issuer and for how many days it is valid. */
export function termsOf(pem: string): string | undefined {
  const certificate = certificateIn(pem);
  if (!certificate) return undefined;
  const { subject, subjectAltName = "", issuer, validFrom, validTo } = certificate;
  const days = Math.round((timeOf(validTo) - timeOf(validFrom)) / DAY_MS);
  return [subject, subjectAltName.split(", ").sort(), issuer, days].join("\n");
}

/** When the kept certificate ends, if it is in its last tenth. The new one was made just now, so it tells the time. */
export function nearEnd(kept: string, fresh: string): string | undefined {
  const [old, now] = [certificateIn(kept), certificateIn(fresh)?.validFrom];
  if (!old || now === undefined) return undefined;
  const [start, end] = [timeOf(old.validFrom), timeOf(old.validTo)];
  return end - timeOf(now) < (end - start) / 10 ? old.validTo : undefined;
}

/** The pairs in which one signed the other, or both are of one key. */
export function pairsAmong(pems: readonly string[]): [string, string][] {
  const parsed = pems.map((pem) => ({
    pem,
    certificate: certificateIn(pem),
    key: orNothing(() => createPublicKey(plainPem(pem)).export({ type: "spki", format: "der" })),
  }));
  const signed = (a: X509Certificate | undefined, b: X509Certificate | undefined): boolean =>
    Boolean(a && b?.checkIssued(a) && b.verify(a.publicKey));
  return parsed.flatMap((a, index) =>
    parsed
      .slice(index + 1)
      .filter(
        (b) =>
          (b.key && a.key?.equals(b.key)) ||
          signed(a.certificate, b.certificate) ||
          signed(b.certificate, a.certificate),
      )
      .map((b): [string, string] => [a.pem, b.pem]),
  );
}
