// History keeps the Secrets of the record's namespace, and a rollback restores them. Their copies must go back too.

import { pairsAmong, plainPem } from "../generated/certificates.js";
import { bare, decoded } from "../generated/encoding.js";
import { hideInJson } from "../objects/hide-values.js";
import { entries } from "../objects/json.js";
import type { KubeObject } from "../objects/object.js";
import { leaves } from "../objects/redact.js";
import { type SensitiveValues, sensitiveValuesOf } from "../objects/sensitive-values.js";

const CERTIFICATE = /-----BEGIN CERTIFICATE-----(?:[A-Za-z0-9+/=\s]|\\n)+-----END CERTIFICATE-----/g;

const valuesOf = ({ data }: KubeObject): string[] =>
  entries(data).map(([, value]) => Buffer.from(String(value), "base64").toString());

const certificatesIn = (texts: readonly string[]): string[] =>
  texts.flatMap((text) => text.match(CERTIFICATE) ?? []).map(plainPem);

/** Whether an object's sensitive values are all in these Secrets, or are the authorities of their certificates. */
export function onlyCopiesFrom(
  secrets: readonly KubeObject[],
  object: KubeObject,
  all: SensitiveValues,
): boolean {
  const texts = leaves(object).map((text) => bare(decoded(text)));
  const authorities = certificatesIn(texts).filter((pem) =>
    certificatesIn(secrets.flatMap(valuesOf)).some((each) => pairsAmong([each, pem]).length > 0),
  );
  const own = sensitiveValuesOf([{ sensitiveValues: authorities }], () => secrets);
  // One run of base64 may hold values of both kinds, so the decoded texts are searched too.
  return hideInJson(hideInJson([object, texts], own).value, all).pieces.length === 0;
}
