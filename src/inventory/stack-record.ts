import type { Address, Client } from "../cluster/client.js";
import { SECRETS } from "../cluster/resources.js";
import { orNothing, TrueupError } from "../core/errors.js";
import {
  isList,
  isObject,
  type Json,
  type JsonObject,
  numberAt,
  own,
  parseJson,
  textAt,
} from "../core/objects/json.js";
import {
  APPLYSET_ID,
  parentAnnotations,
  RECORD_TYPE,
  recordName,
  type Stack,
  scopeOf,
  stackText,
} from "../core/objects/marks.js";
import { type KubeObject, leadsElsewhere } from "../core/objects/object.js";
import { parsePattern } from "../core/objects/pattern.js";
import { toBase64 } from "../core/objects/secrecy.js";
import type { Blob, RecordIndex, StackRecord } from "../core/record/record.js";
import { parseWaitFor } from "../core/rules/readiness/wait-for.js";
import { PART_BYTES, pack, readBlob, unpack, writeBlob } from "./blobs.js";

const RECORD_FORMAT = 2;
const FORMAT = "trueup/format";

/** Version 2 only adds keys, so a record that has none of them stays one that the last release can use. */
export function formatOf({ undone, revisions, rules, readiness, hidesValues, hooks }: RecordIndex): number {
  return undone || revisions.some((each) => each.undone) || rules || readiness || hidesValues || hooks
    ? RECORD_FORMAT
    : 1;
}

const MAX_PARTS = 1000;

function isBlob(value: Json | undefined): value is Blob {
  const parts = numberAt(value, "parts") ?? 0;
  return (
    /^[0-9a-f]+$/.test(textAt(value, "id") ?? "") &&
    Number.isInteger(parts) &&
    parts > 0 &&
    parts <= MAX_PARTS
  );
}

const isMode = (value: Json | undefined): boolean => value === "set" || value === "merge";
const isBlobOrAbsent = (value: Json | undefined): boolean => value === undefined || isBlob(value);
const every = (list: Json | undefined, test: (item: Json) => boolean): boolean =>
  isList(list) && list.every(test);
const hasTexts = (value: Json, keys: readonly string[]): boolean =>
  keys.every((key) => textAt(value, key) !== undefined);

/**
 * The index is checked by hand because every run reads it, and a schema library takes longer to load than a no-op to
 * run.
 */
function asIndex(value: Json): RecordIndex | undefined {
  const isEntry = (entry: Json): boolean =>
    hasTexts(entry, ["group", "kind", "namespace", "name"]) &&
    own(entry, "name") !== "" &&
    ["namespace", "name"].every((key) => !leadsElsewhere(textAt(entry, key) ?? ""));
  const isRevision = (revision: Json): boolean =>
    numberAt(revision, "revision") !== undefined &&
    hasTexts(revision, ["time", "user", "outcome"]) &&
    isMode(own(revision, "mode")) &&
    isObject(own(revision, "summary")) &&
    isBlobOrAbsent(own(revision, "content"));
  const areRules = (rules: Json | undefined): boolean =>
    every(rules ?? [], (rule) => orNothing(() => parsePattern(textAt(rule, "path") ?? "")) !== undefined);
  const isReadiness = (rule: Json): boolean =>
    hasTexts(rule, ["kind"]) &&
    [own(rule, "ready"), own(rule, "failed")].every(
      (text) => text === undefined || orNothing(() => parseWaitFor(String(text))),
    );
  const hooks = own(value, "hooks");
  const areHooks = (state: Json): boolean =>
    every(own(state, "objects"), isEntry) &&
    every(own(state, "installing") ?? [], (key) => typeof key === "string");
  const valid =
    every(own(value, "readiness") ?? [], isReadiness) &&
    ["ignore", "mask"].every((key) => areRules(own(own(value, "rules"), key))) &&
    isMode(own(value, "mode")) &&
    every(own(value, "members"), isEntry) &&
    (hooks === undefined || areHooks(hooks)) &&
    every(own(value, "revisions"), isRevision) &&
    isBlobOrAbsent(own(own(value, "undone"), "input")) &&
    isBlobOrAbsent(own(value, "current"));
  return valid ? (value as unknown as RecordIndex) : undefined;
}

export function recordAddress(stack: Stack): Address {
  return { resource: SECRETS, namespace: stack.namespace, name: recordName(stack.name) };
}

export async function readRecord(client: Client, stack: Stack): Promise<StackRecord> {
  const secret = await client.get(recordAddress(stack));
  if (!secret) return { stack, secret, index: { mode: "set", members: [], revisions: [] } };
  try {
    return await openRecord(client, stack, secret);
  } catch (error) {
    // A run that finished meanwhile has deleted the parts that this version pointed to.
    const damaged = error instanceof TrueupError && error.code === "record";
    const now = damaged ? await client.get(recordAddress(stack)) : secret;
    if (now?.metadata.resourceVersion !== secret.metadata.resourceVersion) return readRecord(client, stack);
    throw error;
  }
}

export async function openRecord(client: Client, stack: Stack, secret: KubeObject): Promise<StackRecord> {
  const name = `${stack.namespace}/${secret.metadata.name}`;
  if (secret.type !== RECORD_TYPE) {
    throw new TrueupError(
      "record",
      `the Secret ${name} exists and is not a stack's record. Choose another stack name.`,
    );
  }
  const format = Number(secret.metadata.annotations?.[FORMAT]);
  if (format > RECORD_FORMAT) {
    throw new TrueupError(
      "record",
      `the record of stack ${stackText(stack)} has format ${format}, from a newer trueup. Upgrade trueup to use this stack.`,
    );
  }
  const [inline, pointer] = ["index", "spill"].map((key) =>
    Buffer.from(textAt(secret, "data", key) ?? "", "base64"),
  );
  const found = orNothing(() => parseJson(String(pointer)));
  const spill = isBlob(found) ? found : undefined;
  const bytes = spill ? await readBlob(client, stack, spill) : inline;
  const index = [1, RECORD_FORMAT].includes(format) && bytes && orNothing(() => asIndex(unpack(bytes)));
  if (index) return { stack, secret, index, spill };
  throw new TrueupError(
    "record",
    `the record of stack ${stackText(stack)} is damaged. Restore the Secret ${name} from a backup. Or delete it ` +
      `(kubectl delete secret -n ${stack.namespace} ${secret.metadata.name}) and run again with the files that were ` +
      `last applied: their objects join the new record, and nothing else is deleted.`,
  );
}

export interface Encoded {
  readonly annotations: JsonObject;
  /** As a merge patch: null clears the key that is not used. */
  readonly data: JsonObject;
  readonly spill?: Blob;
}

/** Prepares an index for the record, and first stores it elsewhere if it does not fit. */
export async function encodeIndex(client: Client, stack: Stack, index: RecordIndex): Promise<Encoded> {
  const annotations = {
    [FORMAT]: String(formatOf(index)),
    ...parentAnnotations(scopeOf(index.members), stack.namespace, `trueup/v${formatOf(index)}`),
  };
  const bytes = pack(index);
  if (bytes.length <= PART_BYTES)
    return { annotations, data: { index: bytes.toString("base64"), spill: null } };
  const spill = await writeBlob(client, stack, bytes);
  return { annotations, data: { index: null, spill: toBase64(JSON.stringify(spill)) }, spill };
}

/** Creates the record, or changes it only if it is still the given version. */
export function writeRecord(
  client: Client,
  stack: Stack,
  version: KubeObject | undefined,
  { annotations, data }: Partial<Encoded>,
): Promise<KubeObject> {
  const address = recordAddress(stack);
  const metadata = { name: address.name, labels: { [APPLYSET_ID]: stack.id }, annotations };
  if (version) {
    const { uid, resourceVersion } = version.metadata;
    return client.mergePatch(address, { metadata: { ...metadata, uid, resourceVersion }, data });
  }
  const stored = Object.fromEntries(Object.entries(data ?? {}).filter(([, value]) => value !== null));
  return client.create(address, {
    apiVersion: "v1",
    kind: "Secret",
    type: RECORD_TYPE,
    metadata,
    data: stored,
  });
}
