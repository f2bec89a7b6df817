import { unique } from "../collections.js";
import { blank } from "./blank.js";
import { matchesGlob } from "./glob.js";
import { entries, equal, isList, isObject, type Json, mapValues, own } from "./json.js";
import { DEPENDS_ON, WAVE } from "./marks.js";
import { type KubeObject, kindOf, withMetadata } from "./object.js";
import { type Pattern, rewriteAt, valuesAt } from "./pattern.js";
import { SENSITIVE_FIELDS, sensitiveFieldsOf } from "./sensitive-fields.js";

export const SENSITIVE = "trueup/sensitive";
/** trueup's own markers protect, so `yes`, `1` or a misspelt `true` must not switch one off. */
export const NOT_FALSE = /^(?!false$)/i;
const IDENTITY = ["apiVersion", "kind", "metadata"];

function isMarkedSensitive({ metadata }: KubeObject): boolean {
  return [metadata.annotations, metadata.labels].some((marks) => {
    const value = own(marks, SENSITIVE);
    return value != null && NOT_FALSE.test(String(value).trim());
  });
}

function isOpenInSecret(key: string, value: Json): boolean {
  return (
    IDENTITY.includes(key) || (["type", "immutable"].includes(key) && !isObject(value) && !isList(value))
  );
}

/** Where any of these versions of an object holds secret values. Empty for an ordinary object. */
export function secretsOf(
  versions: readonly (KubeObject | undefined)[],
  masked: readonly Pattern[] = [],
): Pattern[] {
  const objects = versions.filter((object) => object !== undefined);
  const found = masked.filter((pattern) => objects.some((object) => valuesAt(object, [pattern]).length > 0));
  if (objects.some((object) => kindOf(object) === "Secret")) {
    // A value under a misspelt or misplaced key is as secret as one under `data`.
    const strays = objects.flatMap(entries).filter(([key, value]) => !isOpenInSecret(key, value));
    found.push(...unique(["data", "stringData", ...strays.map(([key]) => key)]).map((key) => [key]));
  } else if (objects.some(isMarkedSensitive)) {
    const keys = new Set(objects.flatMap(Object.keys).filter((key) => !IDENTITY.includes(key)));
    found.push(...[...keys].map((key) => [key]));
  }
  // Tools keep copies and checksums of an object in its annotations.
  const patterns = found.length > 0 ? [...found, ["metadata", "annotations"]] : [];
  const named = sensitiveFieldsOf(objects);
  return named.length > 0 ? [...patterns, ...named] : patterns;
}

/** A list item keeps what the pattern knows it by, so that the pattern still finds it. The rule tells as much. */
function blankItem(item: Json, step: string): Json {
  const emptied = (value: Json, key?: string): Json => {
    if (typeof value === "object" || !matchesGlob(step, String(value))) return blank(value);
    return key === "name" || !step.includes("*") ? value : step.replaceAll("*", "");
  };
  return isObject(item) ? mapValues(item, emptied) : emptied(item);
}

/** The copy with the original's annotations that tell trueup how to treat it. They are no secret, and must hold. */
export function withDirectives(copy: KubeObject, original: KubeObject): KubeObject {
  const directives = Object.entries(original.metadata.annotations ?? {}).filter(([key]) =>
    [SENSITIVE, SENSITIVE_FIELDS, WAVE, DEPENDS_ON].includes(key),
  );
  if (directives.length === 0) return copy;

  return withMetadata(copy, {
    annotations: { ...copy.metadata.annotations, ...Object.fromEntries(directives) },
  });
}

export function withhold(object: KubeObject, secrets: readonly Pattern[]): KubeObject {
  const emptied = rewriteAt(object, secrets, (value, _twin, step) =>
    step && step !== "*" ? blankItem(value, step) : blank(value),
  );
  return secrets.length > 0 ? withDirectives(emptied, object) : object;
}

function covers(live: Json | undefined, stated: Json): boolean {
  if (isList(stated)) {
    return isList(live) && live.length === stated.length && stated.every((item, i) => covers(live[i], item));
  }
  if (isObject(stated)) return entries(stated).every(([key, value]) => covers(own(live, key), value));
  return equal(live, stated);
}

/** Whether the live object holds every secret value that the manifest states. */
export function secretsMatch(object: KubeObject, live: KubeObject, secrets: readonly Pattern[]): boolean {
  let same = true;
  const compare = (value: Json, twin: Json | undefined): Json => {
    same &&= covers(twin, value);
    return value;
  };
  rewriteAt(object, secrets, compare, live);
  return same;
}

export function toBase64(text: string): string {
  return Buffer.from(text).toString("base64");
}

/** Whether the object has a secret value of its own. Annotations, which are only hidden beside those, do not count. */
export function holdsSecretValues(object: KubeObject, masked: readonly Pattern[] = []): boolean {
  const secrets = secretsOf([object], masked).filter(
    (each) => each[0] !== "metadata" || masked.includes(each),
  );
  return valuesAt(object, secrets).some((value) => !equal(value, blank(value)));
}
