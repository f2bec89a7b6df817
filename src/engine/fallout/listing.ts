import { ApiError, attempt } from "../../cluster/api-error.js";
import type { Client } from "../../cluster/client.js";
import { type Catalog, discoverVersion } from "../../cluster/discovery.js";
import { mapPool, unique } from "../../core/collections.js";
import type { Stack } from "../../core/objects/marks.js";
import { groupKind, type KubeObject, type Resource } from "../../core/objects/object.js";

export interface Surveying {
  readonly client: Client;
  readonly catalog: Catalog;
  readonly stack: Stack | undefined;
  /** Everything that the plan deletes. */
  readonly doomed: readonly KubeObject[];
}

export interface Listing {
  /** Only their metadata. */
  readonly items: readonly KubeObject[];
  /** What could not be listed. */
  readonly unknown: readonly string[];
}

/** In every namespace if `namespace` is "". */
export async function listAll(
  client: Client,
  resources: readonly Resource[],
  namespace: string,
): Promise<Listing> {
  const quiet = client.quiet();
  const lists = await mapPool(resources, client.connection.concurrency, async (resource) => {
    const list = await attempt(quiet.list({ resource, namespace }, { metadataOnly: true }));
    if (!(list instanceof ApiError)) return list.items;
    return list.status === 404 && (await isWithdrawn(quiet, resource)) ? [] : undefined;
  });
  const unknown = resources.filter((_, index) => !lists[index]);
  return {
    items: lists.flatMap((items) => items ?? []),
    unknown: unique(unknown.map(({ group, plural }) => groupKind({ group, kind: plural }))),
  };
}

/** Discovery still names a kind for a moment after its CRD is gone. */
async function isWithdrawn(client: Client, { apiVersion, plural }: Resource): Promise<boolean> {
  const served = await discoverVersion(client, apiVersion);
  return served instanceof ApiError
    ? served.status === 404 && !served.fromGateway
    : served.every((each) => each.plural !== plural);
}
