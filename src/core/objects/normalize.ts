import { inputError } from "../errors.js";
import { CONTROLLER_ANNOTATIONS, generatedIn } from "../rules/carry-over.js";
import { entries, isList, isObject, type Json, mapValues, own } from "./json.js";
import { LAST_APPLIED, MEMBER, PART_OF } from "./marks.js";
import { contentOf, type KubeObject, kindOf, type Resource, withMetadata } from "./object.js";
import { rewriteAt } from "./pattern.js";
import { toBase64 } from "./secrecy.js";

/** What a manifest means, without what an export from a cluster drags along. Nulls stay. */
export function normalize(
  object: KubeObject,
  resource: Pick<Resource, "subresources">,
  namespace: string,
): KubeObject {
  const general = rewriteAt(object, generatedIn(object), () => undefined);
  const placed = withMetadata(contentOf(general, resource), { namespace: namespace || undefined });
  const stated = withoutTraces(placed);
  return kindOf(stated) === "Secret" ? withStringDataEncoded(stated) : stated;
}

function withoutTraces(object: KubeObject): KubeObject {
  const { annotations } = object.metadata;
  const traces = [LAST_APPLIED, MEMBER, ...CONTROLLER_ANNOTATIONS].filter(
    (key) => own(annotations, key) !== undefined,
  );
  const patterns = traces.map((key) => ["metadata", "annotations", key]);
  if (traces.includes(MEMBER)) patterns.push(["metadata", "labels", PART_OF]);
  return rewriteAt(object, patterns, () => undefined);
}

/** Server-side apply never removes a key that came from `stringData`, so only `data` is sent. */
function withStringDataEncoded(secret: KubeObject): KubeObject {
  const { stringData, ...rest } = secret;
  const [encoded, plain] = [textsOf(secret, "data"), textsOf(secret, "stringData")];
  if (encoded.length + plain.length === 0) return rest as KubeObject;
  const data = [
    ...encoded.map(([key, value]) => [key, value && checkedBase64(key, value)]),
    ...plain.map(([key, value]) => [key, value && toBase64(value)]),
  ];
  return { ...(rest as KubeObject), data: Object.fromEntries(data) };
}

/** The server's own complaints about a Secret's data would quote the value. */
function textsOf(secret: KubeObject, field: string): [string, string | null][] {
  const map = own(secret, field) ?? {};
  if (!isObject(map)) throw inputError(`${field} must be a map of keys to strings`);
  return entries(map).map(([key, value]) => {
    if (typeof value === "string" || value === null) return [key, value];
    throw inputError(`${field}.${key} must be a string: put its value in quotes`);
  });
}

function checkedBase64(key: string, value: string): string {
  const joined = value.replace(/[\r\n]/g, "");
  if (joined.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(joined)) return joined;
  throw inputError(`data.${key} is not base64: encode it, or move it to stringData`);
}

/** Drops the nulls of maps, except where `witness` holds a null too. Unchanged parts are shared. */
export function withoutNulls(value: Json, witness?: Json): Json {
  if (!hasNulls(value)) return value;
  if (isList(value))
    return value.map((item, i) => withoutNulls(item, isList(witness) ? witness[i] : undefined));
  if (!isObject(value)) return value;
  return mapValues(value, (item, key) => {
    if (item !== null) return withoutNulls(item, own(witness, key));
    return key !== "creationTimestamp" && own(witness, key) === null ? null : undefined;
  });
}

export function hasNulls(value: Json | undefined, except?: string): boolean {
  if (isList(value)) return value.some((item) => hasNulls(item, except));
  if (!isObject(value)) return false;
  for (const key in value) {
    if (key !== except && (value[key] === null || hasNulls(value[key], except))) return true;
  }
  return false;
}
