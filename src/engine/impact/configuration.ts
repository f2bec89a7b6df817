import { mapPool, unique } from "../../core/collections.js";
import type { KubeObject } from "../../core/objects/object.js";
import { type Contents, type ImpactContext, listAll } from "./listing.js";

const KINDS = ["Secret", "ConfigMap"];

/**
 * The Secrets and ConfigMaps that these objects of built-in kinds could own. Programs and people tie those to a
 * Deployment or a Job, and what they hold cannot be made again. A kind that the user may not list is skipped.
 */
export async function configurationNear(
  owners: readonly KubeObject[],
  { client, discovery }: ImpactContext,
): Promise<Contents> {
  const resources = KINDS.flatMap((kind) => discovery.preferred({ group: "", kind }) ?? []);
  const namespaces = unique(owners.map(({ metadata }) => metadata.namespace ?? ""));
  const listings = await mapPool(namespaces, client.connection.concurrency, (namespace) =>
    listAll(client, resources, namespace),
  );
  return {
    items: listings.flatMap(({ items }) => items),
    unknown: unique(
      listings.flatMap(({ unknown, forbidden }) => unknown.filter((kind) => !forbidden.includes(kind))),
    ),
  };
}
