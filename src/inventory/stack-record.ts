import type { Address, Client } from "../cluster/client.js";
import { SECRETS } from "../cluster/resources.js";
import { orNothing, TrueupError } from "../core/errors.js";
import { APPLYSET_ID, parentAnnotations, scopeOf } from "../core/objects/applyset.js";
import { type JsonObject, parseJson, textAt } from "../core/objects/json.js";
import { RECORD_TYPE, recordName, type Stack, stackText } from "../core/objects/marks.js";
import type { KubeObject } from "../core/objects/object.js";
import { toBase64 } from "../core/objects/secrecy.js";
import type { Blob, RecordIndex, StackRecord } from "../core/record/record.js";
import { PART_BYTES, pack, readBlob, unpack, writeBlob } from "./blobs.js";
import { asIndex, FORMAT, formatOf, isBlob, RECORD_FORMAT } from "./format.js";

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
