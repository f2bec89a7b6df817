import { randomBytes } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import { unless } from "../cluster/api-error.js";
import { type Address, addressOf, type Client } from "../cluster/client.js";
import { SECRETS } from "../cluster/resources.js";
import { mapPool } from "../core/collections.js";
import { type Json, parseJson, stringifyJson, textAt } from "../core/objects/json.js";
import { RECORD_TYPE, type Stack } from "../core/objects/marks.js";
import type { KubeObject } from "../core/objects/object.js";
import type { Blob } from "../core/record/record.js";

/** A Secret holds 1 MiB. */
export const PART_BYTES = 768 * 1024;

const DATA_OF = "trueup/data-of";
/** About twice the limit on input, since anyone who can edit Secrets can put anything there. */
const MAX_UNPACKED = 500 * 1024 * 1024;
const WIDTH = 4;

export function pack(value: unknown): Buffer {
  return gzipSync(stringifyJson(value));
}

export function unpack(bytes: Buffer): Json {
  return parseJson(gunzipSync(bytes, { maxOutputLength: MAX_UNPACKED }).toString());
}

function partsOf(stack: Stack, { id, parts }: Blob): Address[] {
  return Array.from({ length: parts }, (_, index) => ({
    resource: SECRETS,
    namespace: stack.namespace,
    name: `trueup-data.${stack.name}.${id}-${index}`,
  }));
}

export async function writeBlob(client: Client, stack: Stack, bytes: Buffer): Promise<Blob> {
  const blob = { id: randomBytes(6).toString("hex"), parts: Math.ceil(bytes.length / PART_BYTES) };
  await mapPool([...partsOf(stack, blob).entries()], WIDTH, ([index, address]) => {
    const part = bytes.subarray(index * PART_BYTES, (index + 1) * PART_BYTES).toString("base64");
    const metadata = { name: address.name, labels: { [DATA_OF]: stack.id } };
    // The name is new, so only our own request, sent twice, can have taken it.
    return unless(
      [409],
      client.create(address, {
        apiVersion: "v1",
        kind: "Secret",
        type: RECORD_TYPE,
        metadata,
        data: { part },
      }),
    );
  });
  return blob;
}

/** `undefined` when a part is missing. */
export async function readBlob(client: Client, stack: Stack, blob: Blob): Promise<Buffer | undefined> {
  const parts = await mapPool(partsOf(stack, blob), WIDTH, async (address) =>
    textAt(await client.get(address), "data", "part"),
  );
  if (parts.includes(undefined)) return undefined;
  return Buffer.concat(parts.map((part = "") => Buffer.from(part, "base64")));
}

/** The stack's parts, those that a killed run left behind included. Without the right to list, only the known ones. */
export async function findParts(client: Client, stack: Stack, known: readonly Blob[]): Promise<KubeObject[]> {
  const options = {
    labelSelector: `${DATA_OF}=${stack.id}`,
    fieldSelector: `type=${RECORD_TYPE}`,
    metadataOnly: true,
  };
  const listed = await unless([403], client.list({ resource: SECRETS, namespace: stack.namespace }, options));
  const addresses = known.flatMap((blob) => partsOf(stack, blob));
  const found = listed?.items ?? (await mapPool(addresses, WIDTH, (address) => client.get(address)));
  return found.filter((secret) => secret !== undefined).filter((secret) => isPartOf(secret, stack));
}

export function isPartOf({ kind, metadata }: KubeObject, stack: Stack): boolean {
  return (
    kind === "Secret" &&
    metadata.labels?.[DATA_OF] === stack.id &&
    metadata.name.replace(/\.[0-9a-f]+-\d+$/, "") === `trueup-data.${stack.name}`
  );
}

export async function deleteParts(
  client: Client,
  stack: Stack,
  parts: readonly KubeObject[],
  except: readonly Blob[],
): Promise<void> {
  const needed = new Set(except.flatMap((blob) => partsOf(stack, blob)).map(({ name }) => name));
  const unused = parts.filter(({ metadata }) => !needed.has(metadata.name));
  await mapPool(unused, WIDTH, (part) =>
    unless([404, 409], client.delete(addressOf(SECRETS, part), { uid: part.metadata.uid ?? "" })),
  );
}
