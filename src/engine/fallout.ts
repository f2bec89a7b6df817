import { ApiError, attempt } from "../cluster/api-error.js";
import type { Client } from "../cluster/client.js";
import type { Catalog } from "../cluster/discovery.js";
import { mapPool, unique } from "../core/collections.js";
import { textAt } from "../core/objects/json.js";
import { recordName, type Stack } from "../core/objects/marks.js";
import {
  describe,
  groupKind,
  groupOf,
  type KubeObject,
  kindOf,
  type OwnerReference,
  type Resource,
  refOf,
} from "../core/objects/object.js";
import type { Fallout } from "../core/planning/guards/guard.js";
import { handlesOf, holdersOf } from "../core/planning/prune.js";
import { strangersAmong } from "../core/planning/strangers.js";
import { API_SERVICE, CRD, definedBy, isContainer } from "../core/rules/kinds.js";
import { keepMarker } from "../core/rules/markers.js";
import { EPHEMERA } from "../core/rules/namespaces.js";
import { DATA_KINDS, holdsData, mayOwnClaims } from "../core/rules/storage.js";
import { isPartOf } from "../stack/blobs.js";

export interface Surveying {
  readonly client: Client;
  readonly catalog: Catalog;
  readonly stack: Stack | undefined;
  /** Everything that the plan deletes. */
  readonly doomed: readonly KubeObject[];
}

export interface Survey {
  /** By the UID of the object that is deleted. */
  readonly fallout: ReadonlyMap<string, Fallout>;
  /** Objects with a keep marker in the Namespaces and CRDs that were looked into. */
  readonly kept: readonly KubeObject[];
}

interface Listing {
  readonly items: readonly KubeObject[];
  readonly unknown: readonly string[];
}

/** Finds out what would go with each of `targets`, which are some or all of the doomed. */
export async function survey(targets: readonly KubeObject[], context: Surveying): Promise<Survey> {
  const containers = targets.filter(isContainer);
  const [contents, data] = await Promise.all([
    mapPool(containers, 2, (container) => contentsOf(container, context)),
    dataBehind(targets, context),
  ]);
  const isNamespaced = ({ apiVersion, kind }: OwnerReference): boolean =>
    context.catalog.preferred({ group: groupOf(apiVersion), kind })?.namespaced ?? false;
  const inside = new Map(containers.map((container, index) => [container, contents[index]]));

  const fallout = targets.map((target): [string, Fallout] => {
    const { items = [], unknown = [] } = inside.get(target) ?? {};
    // In a whole namespace, an owner that is not listed is gone already.
    const isGone = (owner: OwnerReference): boolean =>
      kindOf(target) !== CRD && unknown.length === 0 && isNamespaced(owner);
    const foreign = strangersAmong(items, context.doomed, isGone).map((each) => describe(refOf(each)));
    return [target.metadata.uid ?? "", { ...data(target), foreign, unknownContents: unknown }];
  });
  const kept = contents
    .flatMap(({ items }) => items)
    .filter((each) => keepMarker(each) && !each.metadata.deletionTimestamp);
  return { fallout: new Map(fallout), kept };
}

async function listAll(
  client: Client,
  places: readonly { resource: Resource; namespace: string }[],
): Promise<Listing> {
  const quiet = client.with({ onResponse: undefined });
  const lists = await mapPool(places, client.connection.concurrency, (place) =>
    attempt(quiet.list(place, { metadataOnly: true })),
  );
  const unknown = places
    .filter((_, index) => lists[index] instanceof ApiError)
    .map(({ resource }) => groupKind({ ...resource, kind: resource.plural }));
  return {
    items: lists.flatMap((list) => (list instanceof ApiError ? [] : list.items)),
    unknown: unique(unknown),
  };
}

async function contentsOf(
  container: KubeObject,
  { client, catalog, stack, doomed }: Surveying,
): Promise<Listing> {
  if (kindOf(container) === CRD) {
    const [resource] = definedBy(container);
    return resource
      ? listAll(client, [{ resource, namespace: "" }])
      : { items: [], unknown: ["a kind with no served version"] };
  }
  const namespace = container.metadata.name;
  const resources = catalog
    .all()
    .filter(({ namespaced, verbs }) => namespaced && verbs.includes("list") && verbs.includes("delete"))
    .filter((resource) => !EPHEMERA.includes(groupKind(resource)));
  const ours = doomed
    .filter((each) => kindOf(each) === API_SERVICE)
    .map((each) => `${textAt(each, "spec", "group")}/${textAt(each, "spec", "version")}`);
  const { items, unknown } = await listAll(
    client,
    resources.map((resource) => ({ resource, namespace })),
  );
  const isRecord = (each: KubeObject): boolean =>
    stack?.namespace === namespace &&
    (isPartOf(each, stack) || (each.kind === "Secret" && each.metadata.name === recordName(stack.name)));
  return {
    items: items.filter((each) => !isRecord(each)),
    unknown: [...unknown, ...catalog.unavailable.filter((each) => !ours.includes(each))],
  };
}

/** Lists the claims, volumes and snapshots within reach of the targets, and follows each up through its owners. */
async function dataBehind(
  targets: readonly KubeObject[],
  { client, catalog, doomed }: Surveying,
): Promise<(target: KubeObject) => Pick<Fallout, "data" | "unknownData">> {
  // An owner is in its dependent's namespace or in none.
  const reachOf = ({ metadata }: KubeObject): string => metadata.namespace ?? "";
  const resources = DATA_KINDS.flatMap((kind) => catalog.preferred(kind) ?? []);
  const unreachable = unique(
    DATA_KINDS.map(({ group }) => group).filter((group) => catalog.isUnavailable(group)),
  );
  const listings = new Map(
    await mapPool(unique(targets.map(reachOf)), client.connection.concurrency, async (namespace) => {
      const places = resources
        .filter(({ namespaced }) => namespaced || !namespace)
        .map((resource) => ({ resource, namespace }));
      return [namespace, await listAll(client, places)] as const;
    }),
  );

  const named = new Set(doomed.map(({ metadata }) => metadata.uid));
  const holders = new Map(
    [...listings.values()].flatMap(({ items }) => items).map((each) => [each.metadata.uid, each]),
  );
  const ancestry = ancestryReader(client, catalog, named);
  const threatened = new Map<string, string[]>();
  await mapPool(
    [...holders.values()].filter(({ metadata }) => !named.has(metadata.uid)),
    client.connection.concurrency,
    async (holder) => {
      for (const handle of await ancestry(holder))
        threatened
          .set(handle, threatened.get(handle) ?? [])
          .get(handle)
          ?.push(describe(refOf(holder)));
    },
  );

  return (target) => {
    const reach = reachOf(target);
    const unread = [
      reach,
      ...(reach
        ? []
        : [...threatened.keys()].filter((key) => key.startsWith("unread:")).map((key) => key.slice(7))),
    ]
      .flatMap((namespace) => threatened.get(`unread:${namespace}`) ?? [])
      .map((holder) => `the owner of ${holder}`);
    const unknown = [...(listings.get(reach)?.unknown ?? []), ...unreachable, ...unread];
    const data = unique(handlesOf(target).flatMap((handle) => threatened.get(handle) ?? []));
    return { data, unknownData: mayOwnClaims(target) && !holdsData(target) ? unique(unknown) : [] };
  };
}

/** Returns what finds the handles of everything whose deletion would reach an object. */
function ancestryReader(
  client: Client,
  catalog: Catalog,
  doomed: ReadonlySet<string | undefined>,
): (object: KubeObject) => Promise<Set<string>> {
  const reads = new Map<string, Promise<KubeObject | ApiError | undefined>>();
  const read = ({ apiVersion, kind, name, uid }: OwnerReference, namespace: string) => {
    const resource = catalog.preferred({ group: groupOf(apiVersion), kind });
    const pending =
      reads.get(uid) ??
      (resource ? attempt(client.get({ resource, namespace, name })) : Promise.resolve(undefined));
    reads.set(uid, pending);
    return pending;
  };
  return async (object) => {
    const handles = new Set<string>();
    const line = new Map([[object.metadata.uid, object]]);
    for (const each of line.values()) {
      for (const handle of holdersOf(each)) handles.add(handle);
      const namespace = each.metadata.namespace ?? "";
      for (const reference of each.metadata.ownerReferences ?? []) {
        const owner = await read(reference, namespace);
        if (owner instanceof ApiError && !doomed.has(reference.uid)) handles.add(`unread:${namespace}`);
        if (owner && !(owner instanceof ApiError) && owner.metadata.uid === reference.uid)
          line.set(reference.uid, owner);
      }
    }
    return handles;
  };
}
