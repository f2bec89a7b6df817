import type { Discovery } from "../../cluster/discovery.js";
import { mapPool, unique } from "../../core/collections.js";
import { byCause, type Owners, ownerGraph } from "../../core/graph/dependents.js";
import { CASCADE_EDGES } from "../../core/graph/graph.js";
import type { DeleteImpact } from "../../core/guards/guard.js";
import { describe, groupOf, type KubeObject, type OwnerReference, refOf } from "../../core/objects/object.js";
import { DATA_KINDS, holdsData, mayOwnClaims } from "../../core/rules/storage.js";
import { type ImpactContext, listAll, ownersAbove } from "./listing.js";

/** An owner is in its dependent's namespace or in none. */
const reachOf = ({ metadata }: KubeObject): string => metadata.namespace ?? "";

interface StoredData {
  /** The claims, volumes and snapshots that the plan does not delete by themselves. */
  readonly stores: readonly KubeObject[];
  readonly owners: Owners;
  behind(target: KubeObject): Pick<DeleteImpact, "data" | "unknownData">;
}

/** Lists the claims, volumes and snapshots within reach of the targets, and follows each up through its owners. */
export async function dataBehind(
  targets: readonly KubeObject[],
  context: ImpactContext,
): Promise<StoredData> {
  const { client, discovery, deleted } = context;
  const resources = DATA_KINDS.flatMap((kind) => discovery.preferred(kind) ?? []);
  const unreachable = DATA_KINDS.map(({ group }) => group).filter((group) => discovery.isUnavailable(group));
  const listings = new Map(
    await mapPool(unique(targets.map(reachOf)), client.connection.concurrency, async (namespace) => {
      const reached = resources.filter(({ namespaced }) => namespaced || !namespace);
      return [namespace, await listAll(client, reached, namespace)] as const;
    }),
  );

  // Those that the plan deletes by themselves answer for their own data.
  const named = new Set(deleted.map(({ metadata }) => metadata.uid));
  const stores = [...listings.values()]
    .flatMap(({ items }) => items)
    .filter(({ metadata }) => !named.has(metadata.uid));
  const owners = await ownersAbove(stores, context);
  const graph = ownerGraph(deleted, owners);
  const lineOf = (store: KubeObject): KubeObject[] => {
    const line = new Set([store]);
    for (const each of line) for (const owner of graph.targets(each, "owner")) line.add(owner);
    return [...line];
  };
  const storesOf = byCause(stores, (store) =>
    lineOf(store).flatMap((each) => graph.targets(each, ...CASCADE_EDGES)),
  );
  const untraced = stores.filter((store) =>
    lineOf(store).some(({ metadata }) =>
      metadata.ownerReferences?.some((each) => isUnread(each, owners, discovery)),
    ),
  );

  const behind: StoredData["behind"] = (target) => {
    const reach = reachOf(target);
    const data = storesOf(target).map((store) => describe(refOf(store)));
    if (!mayOwnClaims(target) || holdsData(target)) return { data, unknownData: [] };
    const unread = untraced
      .filter((store) => !reach || reachOf(store) === reach)
      .map((store) => `the owner of ${describe(refOf(store))}`);
    return {
      data,
      unknownData: unique([...(listings.get(reach)?.unknown ?? []), ...unreachable, ...unread]),
    };
  };
  return { stores, owners, behind };
}

/** An owner of a kind that the cluster does not have leads nowhere. */
function isUnread({ apiVersion, kind, uid }: OwnerReference, owners: Owners, discovery: Discovery): boolean {
  const group = groupOf(apiVersion);
  return (
    !owners.has(uid) && (discovery.preferred({ group, kind }) !== undefined || discovery.isUnavailable(group))
  );
}
