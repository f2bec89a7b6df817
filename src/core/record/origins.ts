// Where history has hidden a copy of a Secret's value, it names the key that the value came from.

import { groupBy } from "../collections.js";
import { pairsAmong, plainPem } from "../generated/certificates.js";
import { bare, decoded } from "../generated/template.js";
import { gapsBetween } from "../objects/glob.js";
import { hideInJson } from "../objects/hide-values.js";
import {
  entries,
  isList,
  isObject,
  type Json,
  listAt,
  mapValues,
  own,
  stringifyJson,
  textAt,
} from "../objects/json.js";
import { twinOf } from "../objects/list-items.js";
import { type KubeObject, kindOf } from "../objects/object.js";
import { HIDDEN, leaves } from "../objects/redact.js";
import { toBase64 } from "../objects/secrecy.js";
import { decodedData, type SensitiveValues, sensitiveValuesOf } from "../objects/sensitive-values.js";

const SPELLINGS = {
  plain: (value: string): string => value,
  url: encodeURIComponent,
  base64: toBase64,
};

export interface CopiedValue {
  readonly namespace: string;
  readonly name: string;
  readonly key: string;
  readonly spelling: keyof typeof SPELLINGS;
}

/** One origin for each mark in the text at `path`. */
export interface Copy {
  readonly path: readonly (string | number)[];
  readonly from: readonly CopiedValue[];
}

/** A Secret as a rollback knows it. Only one that is `asItWas` is sure to hold the values of the revision. */
export interface KnownSecret {
  readonly object: KubeObject;
  readonly asItWas: boolean;
}

function spelled(secret: KubeObject, { key, spelling }: CopiedValue): string | undefined {
  const encoded = textAt(secret, "data", key);
  if (encoded === undefined || !Object.hasOwn(SPELLINGS, spelling)) return undefined;
  return SPELLINGS[spelling](Buffer.from(encoded, "base64").toString().trim());
}

/** The origin of each text that these Secrets' values can be written as. */
function originsIn(secrets: readonly KubeObject[]): Map<string | undefined, CopiedValue> {
  return new Map(
    secrets.flatMap((secret) => {
      const { namespace = "", name } = secret.metadata;
      return entries(secret.data).flatMap(([key]) =>
        (["base64", "url", "plain"] as const).map((spelling) => {
          const origin = { namespace, name, key, spelling };
          return [spelled(secret, origin), origin] as const;
        }),
      );
    }),
  );
}

/** Visits each text that has marks, beside what another version of the object has in its place. */
function mapMarked(
  value: Json,
  twin: Json | undefined,
  visit: (text: string, twin: string | undefined, path: Copy["path"]) => string,
  path: Copy["path"] = [],
): Json {
  if (isList(value))
    return value.map((item, index) => mapMarked(item, twinOf(item, index, twin), visit, [...path, index]));
  if (isObject(value))
    return mapValues(value, (item, key) => mapMarked(item, own(twin, key), visit, [...path, key]));
  const isMarked = typeof value === "string" && value.includes(HIDDEN);
  return isMarked ? visit(value, typeof twin === "string" ? twin : undefined, path) : value;
}

/** The texts of `hidden` whose marks all stand for values with an origin. `whole` is the object before the hiding. */
function copiesIn(
  hidden: KubeObject,
  whole: KubeObject,
  originOf: (value: string) => CopiedValue | undefined,
): Copy[] {
  const copies: Copy[] = [];
  mapMarked(hidden, whole, (text, twin = "", path) => {
    const from = gapsBetween(text.split(HIDDEN), twin)?.map(originOf);
    if (from?.every((origin) => origin !== undefined)) copies.push({ path, from });
    return text;
  });
  return copies;
}

/** Traces an object's marks to the Secrets among `objects` that are in its namespace or in the record's. */
export function copyFinder(
  objects: readonly KubeObject[],
  recordNamespace: string,
): (hidden: KubeObject, whole: KubeObject) => Copy[] {
  const secrets = groupBy(
    objects.filter((object) => kindOf(object) === "Secret"),
    ({ metadata }) => metadata.namespace ?? "",
  );
  const origins = new Map<string, ReturnType<typeof originsIn>>();
  const originsAt = (namespace: string): ReturnType<typeof originsIn> => {
    const found = origins.get(namespace) ?? originsIn(secrets.get(namespace) ?? []);
    origins.set(namespace, found);
    return found;
  };
  return (hidden, whole) =>
    copiesIn(
      hidden,
      whole,
      (value) =>
        originsAt(recordNamespace).get(value) ?? originsAt(whole.metadata.namespace ?? "").get(value),
    );
}

/** Whether a manager has written the Secret after this time, in UTC to the second. Every change to a value moves a manager's time. */
export function isWrittenSince(secret: KubeObject, time: string): boolean {
  const times = listAt(secret, "metadata", "managedFields").map((entry) => textAt(entry, "time") ?? "");
  return times.length === 0 || times.some((each) => !each || each > time);
}

/**
 * Fills the marks that the live object's own text cannot fill. A text may have held a value by chance, as the image
 * `postgres:15` holds a user's name. So a Secret that has changed since gives its value only to a text that has it today.
 */
export function withOrigins(
  hidden: KubeObject,
  copies: readonly Copy[],
  live: KubeObject | undefined,
  secretOf: (origin: CopiedValue) => KnownSecret | undefined,
): { object: KubeObject; sensitiveValues: string[] } {
  const byPath = new Map(copies.map(({ path, from }) => [stringifyJson(path), from]));
  const sensitiveValues: string[] = [];
  const object = mapMarked(hidden, live, (text, twin, path) => {
    const parts = text.split(HIDDEN);
    if (twin !== undefined && gapsBetween(parts, twin)) return text;
    const values = (byPath.get(stringifyJson(path)) ?? []).flatMap((origin) => {
      const secret = secretOf(origin);
      const value = secret && spelled(secret.object, origin);
      return value && (secret?.asItWas || twin?.includes(value)) ? value : [];
    });
    if (values.length !== parts.length - 1) return text;
    sensitiveValues.push(...values);
    return parts.map((part, index) => part + (values[index] ?? "")).join("");
  });
  return { object: object as KubeObject, sensitiveValues };
}

const CERTIFICATE = /-----BEGIN CERTIFICATE-----(?:[A-Za-z0-9+/=\s]|\\n)+-----END CERTIFICATE-----/g;

const certificatesIn = (texts: readonly string[]): string[] =>
  texts.flatMap((text) => text.match(CERTIFICATE) ?? []).map(plainPem);

/**
 * History keeps the Secrets of the record's namespace and a rollback restores them, so their copies must go back too.
 * This says whether an object's sensitive values are all in these Secrets, or are the authorities of their
 * certificates.
 */
export function onlyCopiesFrom(
  secrets: readonly KubeObject[],
  object: KubeObject,
  all: SensitiveValues,
): boolean {
  const texts = leaves(object).map((text) => bare(decoded(text)));
  const authorities = certificatesIn(texts).filter((pem) =>
    certificatesIn(secrets.flatMap(decodedData)).some((each) => pairsAmong([each, pem]).length > 0),
  );
  const own = sensitiveValuesOf([{ sensitiveValues: authorities }], () => secrets);
  // One run of base64 may hold values of both kinds, so the decoded texts are searched too.
  return hideInJson(hideInJson([object, texts], own).value, all).pieces.length === 0;
}
