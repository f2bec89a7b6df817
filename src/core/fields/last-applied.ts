// kubectl removes a field only if this annotation states it, and prunes only objects that have it.

import { orNothing } from "../errors.js";
import { goJson } from "../objects/go-json.js";
import { entries, isList, isObject, type Json, mapValues, own, parseJson, textAt } from "../objects/json.js";
import { LAST_APPLIED } from "../objects/marks.js";
import { type KubeObject, withMetadata } from "../objects/object.js";
import { type Pattern, rewriteAt } from "../objects/pattern.js";

export const LAST_APPLIED_PATH = ["metadata", "annotations", LAST_APPLIED];

/** The server's limit on all the annotations of one object, keys included. */
const MAX_ANNOTATION_BYTES = 256 * 1024;

export function identityOnly({ apiVersion, kind, metadata: { name, namespace } }: KubeObject): KubeObject {
  return { apiVersion, kind, metadata: { name, namespace } };
}

/** kubectl reads only the keys. A list's keys are values, so its items go altogether. */
function keysOnly(value: Json): Json {
  if (isObject(value)) return mapValues(value, keysOnly);
  return isList(value) ? [] : value === null ? null : "";
}

function annotationText(object: KubeObject, byServer?: boolean): string {
  const { [LAST_APPLIED]: _, ...rest } = object.metadata.annotations ?? {};
  // kubectl always adds the map, and the server only keeps one that the file has.
  const annotations = !byServer || object.metadata.annotations ? rest : undefined;
  return `${goJson(withMetadata(object, { annotations }))}\n`;
}

/** The annotation that kubectl would write for `stated` on `host`, without secret values and within the limit. */
export function lastAppliedText(
  stated: KubeObject,
  secrets: readonly Pattern[],
  host: KubeObject,
  byServer?: boolean,
): string {
  const text = annotationText(rewriteAt(stated, secrets, keysOnly), byServer);
  const all = { ...host.metadata.annotations, [LAST_APPLIED]: text };
  const size = Buffer.byteLength(entries(all).flat().join(""));
  return size <= MAX_ANNOTATION_BYTES ? text : annotationText(identityOnly(stated), byServer);
}

const parsedAnnotation = ({ metadata }: KubeObject) =>
  orNothing(() => parseJson(metadata.annotations?.[LAST_APPLIED] ?? ""));

/** Whether the live annotation states the same, but for who wrote it and for secret values. */
export function isLastApplied(stated: KubeObject, secrets: readonly Pattern[], live: KubeObject): boolean {
  const previous = parsedAnnotation(live);
  if (!isObject(own(previous, "metadata"))) return false;
  const text = (object: KubeObject): string => annotationText(rewriteAt(object, secrets, keysOnly));
  return text(previous as KubeObject) === text(stated);
}

/** What the annotation states, with `stringData` among `data` as it is in the live object. */
export function lastApplied(live: KubeObject): Json | undefined {
  const previous = parsedAnnotation(live);
  const [data = {}, stringData] = [own(previous, "data"), own(previous, "stringData")];
  if (!isObject(previous)) return undefined;
  return isObject(stringData) && isObject(data)
    ? { ...previous, data: { ...data, ...stringData } }
    : previous;
}

/** Whether the object has the annotation, and not a controller's copy of another object's. */
export function wasApplied(live: KubeObject): boolean {
  const previous = lastApplied(live);
  const { name, namespace } = live.metadata;
  return (
    textAt(previous, "kind") === live.kind &&
    textAt(previous, "metadata", "name") === name &&
    (!namespace || (textAt(previous, "metadata", "namespace") || namespace) === namespace)
  );
}
