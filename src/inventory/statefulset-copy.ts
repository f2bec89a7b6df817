// While a StatefulSet is recreated around its pods, a Secret beside it holds a copy. A killed run is finished from that.

import { unless } from "../cluster/api-error.js";
import type { Address, Client } from "../cluster/client.js";
import { SECRETS } from "../cluster/resources.js";
import { orNothing, TrueupError } from "../core/errors.js";
import { numberAt, own, textAt } from "../core/objects/json.js";
import { describe, type KubeObject, keyOf, type Ref, refOf } from "../core/objects/object.js";
import { copyName } from "../core/rules/claim-templates.js";
import { pack, unpack } from "./blobs.js";

const TYPE = "trueup/statefulset";
const FORMAT_VERSION = 2;

export function copyAddress({ namespace, name }: Ref): Address {
  return { resource: SECRETS, namespace, name: copyName(name) };
}

/** A Secret's type cannot change, so this never overwrites a Secret of somebody else. */
export function writeCopy(client: Client, set: KubeObject): Promise<KubeObject> {
  const address = copyAddress(refOf(set));
  const metadata = { name: address.name ?? "", namespace: address.namespace };
  const data = {
    object: pack({ formatVersion: FORMAT_VERSION, object: { ...set, status: undefined } }).toString("base64"),
  };
  return client.apply(address, { apiVersion: "v1", kind: "Secret", type: TYPE, metadata, data }, true);
}

export interface Copy {
  readonly secret: KubeObject;
  readonly object: KubeObject;
}

/** Whoever may not read the Secret could not have written it. */
export async function readCopy(client: Client, ref: Ref): Promise<Copy | undefined> {
  const secret = await unless([403], client.get(copyAddress(ref)));
  if (secret?.type !== TYPE) return undefined;
  const stored = orNothing(() => unpack(Buffer.from(textAt(secret, "data", "object") ?? "", "base64")));
  const object = own(stored, "object") as KubeObject;
  if (
    numberAt(stored, "formatVersion") === FORMAT_VERSION &&
    orNothing(() => keyOf(refOf(object))) === keyOf(ref)
  )
    return { secret, object };
  throw new TrueupError(
    "record",
    `${describe(refOf(secret))} is damaged, or from a newer trueup. Without it, ${describe(ref)} is created from the files alone.`,
  );
}
