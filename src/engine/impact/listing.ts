import { ApiError, attempt } from "../../cluster/api-error.js";
import type { Client } from "../../cluster/client.js";
import { type Discovery, discoverVersion } from "../../cluster/discovery.js";
import { mapPool, unique } from "../../core/collections.js";
import type { Stack } from "../../core/objects/marks.js";
import { groupKind, type KubeObject, type Resource } from "../../core/objects/object.js";
import { TRANSIENT_KINDS } from "../../core/rules/namespaces.js";

export interface ImpactContext {
  readonly client: Client;
  readonly discovery: Discovery;
  readonly stack: Stack | undefined;
  /** Everything that the plan deletes. */
  readonly deleted: readonly KubeObject[];
}

export interface Listing {
  /** Only their metadata. */
  readonly items: readonly KubeObject[];
  /** What could not be listed. */
  readonly unknown: readonly string[];
  /** The part of `unknown` that the user has no right to list. */
  readonly forbidden: readonly string[];
}

/** The kinds that a namespace's deletion or the garbage collector removes, and that someone could miss. */
export function contentKinds(discovery: Discovery): Resource[] {
  return discovery
    .all()
    .filter(({ verbs }) => verbs.includes("list") && verbs.includes("delete"))
    .filter((resource) => !TRANSIENT_KINDS.includes(groupKind(resource)));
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
    return list.status === 404 && (await isWithdrawn(quiet, resource)) ? [] : list;
  });
  const failed = resources.flatMap(({ group, plural }, index) => {
    const list = lists[index];
    return list instanceof ApiError ? { name: groupKind({ group, kind: plural }), status: list.status } : [];
  });
  return {
    items: lists.flatMap((list) => (list instanceof ApiError ? [] : list)),
    unknown: unique(failed.map(({ name }) => name)),
    forbidden: failed.filter(({ status }) => status === 403).map(({ name }) => name),
  };
}

/** Discovery still names a kind for a moment after its CRD is gone. */
async function isWithdrawn(client: Client, { apiVersion, plural }: Resource): Promise<boolean> {
  const served = await discoverVersion(client, apiVersion);
  return served instanceof ApiError
    ? served.status === 404 && !served.fromGateway
    : served.every((each) => each.plural !== plural);
}
