import { ApiError, attempt } from "../../cluster/api-error.js";
import { mapPool } from "../../core/collections.js";
import type { Owners } from "../../core/graph/dependents.js";
import { groupOf, type KubeObject, type OwnerReference } from "../../core/objects/object.js";
import type { ImpactContext } from "./listing.js";

/** Follows the objects' ownerReferences to their ends, and reads only the owners that are neither at hand nor `listed`. */
export async function ownersAbove(
  objects: readonly KubeObject[],
  context: ImpactContext,
  listed: readonly KubeObject[] = [],
): Promise<Owners> {
  const { client, deleted } = context;
  const atHand = [...deleted, ...objects];
  const owners = new Map<string, KubeObject | "gone">(atHand.map((each) => [each.metadata.uid ?? "", each]));
  const byUid = new Map(listed.map((each) => [each.metadata.uid, each]));
  const asked = new Set(owners.keys());
  for (let level = objects.length > 0 ? atHand : []; level.length > 0; ) {
    const open = level.flatMap(({ metadata: { namespace = "", ownerReferences = [] } }) =>
      ownerReferences
        .filter(({ uid }) => !asked.has(uid) && asked.add(uid))
        .map((reference) => ({ reference, namespace })),
    );
    const found = await mapPool(open, client.connection.concurrency, async ({ reference, namespace }) => {
      const owner = byUid.get(reference.uid) ?? (await read(reference, namespace, context));
      if (owner) owners.set(reference.uid, owner);
      return owner;
    });
    level = found.filter((owner) => typeof owner === "object");
  }
  return owners;
}

async function read(
  { apiVersion, kind, name, uid }: OwnerReference,
  namespace: string,
  { client, discovery }: ImpactContext,
): Promise<KubeObject | "gone" | undefined> {
  const resource = discovery.preferred({ group: groupOf(apiVersion), kind });
  // The garbage collector cannot find such an owner either, and leaves its dependents alone.
  if (!resource || (resource.namespaced && !namespace)) return undefined;
  const owner = await attempt(client.quiet().get({ resource, namespace, name }));
  if (owner instanceof ApiError) return undefined;
  return owner?.metadata.uid === uid ? owner : "gone";
}
