import { ApiError, attempt, unless } from "../../cluster/api-error.js";
import { addressOf, type Client } from "../../cluster/client.js";
import { type Discovery, discoverVersion } from "../../cluster/discovery.js";
import { itemsOf, listKinds } from "../../cluster/listing.js";
import { ENDPOINTS } from "../../cluster/resources.js";
import { mapPool, unique } from "../../core/collections.js";
import type { Owners } from "../../core/graph/dependents.js";
import { dig, textAt } from "../../core/objects/json.js";
import { recordName, type Stack } from "../../core/objects/marks.js";
import {
  groupKind,
  groupOf,
  type KubeObject,
  kindOf,
  type OwnerReference,
  type Resource,
} from "../../core/objects/object.js";
import {
  API_SERVICE,
  CONFIG_KINDS,
  definedBy,
  definesKind,
  TRANSIENT_KINDS,
} from "../../core/rules/kinds.js";
import { isPartOf } from "../../inventory/blobs.js";

export interface ImpactContext {
  readonly client: Client;
  readonly discovery: Discovery;
  readonly stack: Stack | undefined;
  /** Everything that the plan deletes. */
  readonly deleted: readonly KubeObject[];
}

interface Contents {
  /** Only their metadata. */
  readonly items: readonly KubeObject[];
  /** What could not be listed. */
  readonly unknown: readonly string[];
}

/** The kinds that a namespace's deletion or the garbage collector removes, and that someone could miss. */
function contentKinds(discovery: Discovery): Resource[] {
  return discovery
    .all()
    .filter(({ verbs }) => verbs.includes("list") && verbs.includes("delete"))
    .filter((resource) => !TRANSIENT_KINDS.includes(groupKind(resource)));
}

/** In every namespace if `namespace` is "". `forbidden` is the part of `unknown` that the user has no right to list. */
export async function listAll(
  client: Client,
  resources: readonly Resource[],
  namespace: string,
): Promise<Contents & { forbidden: string[] }> {
  const quiet = client.quiet();
  const listing = await listKinds(quiet, resources, [namespace], { metadataOnly: true });
  const failures = await mapPool(
    listing.refused,
    client.connection.concurrency,
    async ({ resource, error: { status } }) =>
      status === 404 && (await isWithdrawn(quiet, resource))
        ? []
        : { name: groupKind({ ...resource, kind: resource.plural }), status },
  );
  const failed = failures.flat();
  return {
    items: itemsOf(listing),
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

/** The objects in a Namespace or of a CRD, without the stack's own record. */
export async function contentsOf(
  container: KubeObject,
  { client, discovery, stack, deleted }: ImpactContext,
): Promise<Contents> {
  if (definesKind(container)) {
    const [resource] = definedBy(container);
    return resource
      ? listAll(client, [resource], "")
      : { items: [], unknown: ["a kind with no served version"] };
  }
  const namespace = container.metadata.name;
  const resources = contentKinds(discovery).filter(({ namespaced }) => namespaced);
  const ours = deleted
    .filter((each) => kindOf(each) === API_SERVICE)
    .map((each) => `${textAt(each, "spec", "group")}/${textAt(each, "spec", "version")}`);
  const { items, unknown } = await listAll(client, resources, namespace);
  const isRecord = (each: KubeObject): boolean =>
    stack?.namespace === namespace &&
    (isPartOf(each, stack) || (kindOf(each) === "Secret" && each.metadata.name === recordName(stack.name)));
  return {
    items: items.filter((each) => !isRecord(each)),
    unknown: [...unknown, ...discovery.unavailable.filter((each) => !ours.includes(each))],
  };
}

const FEW_NAMESPACES = 3;
/** Few users may list every kind. Operators put what cannot be made again into Secrets, so those must be seen. */
const REQUIRED = "secrets";

/**
 * Everything that these objects could own, since the server has no index from an owner to its dependents.
 * A namespaced object owns only in its namespace.
 */
export async function withinReachOf(
  owners: readonly KubeObject[],
  { client, discovery }: ImpactContext,
): Promise<Contents> {
  const namespaces = unique(owners.map(({ metadata }) => metadata.namespace ?? ""));
  const everywhere = namespaces.includes("");
  const kinds = contentKinds(discovery).filter(({ namespaced }) => namespaced || everywhere);
  const wide = (everywhere || namespaces.length > FEW_NAMESPACES) && (await listAll(client, kinds, ""));
  const listings =
    wide && (everywhere || !wide.forbidden.includes(REQUIRED))
      ? [wide]
      : await mapPool(namespaces, 1, (namespace) => listAll(client, kinds, namespace));
  const unknown = listings.flatMap(({ unknown, forbidden }) =>
    unknown.filter((kind) => kind === REQUIRED || !forbidden.includes(kind)),
  );
  return { items: listings.flatMap(({ items }) => items), unknown: unique(unknown) };
}

/**
 * The Secrets and ConfigMaps that these objects of built-in kinds could own. Programs and people tie those to a
 * Deployment or a Job, and what they hold cannot be made again. A kind that the user may not list is skipped.
 */
export async function configurationNear(
  owners: readonly KubeObject[],
  { client, discovery }: ImpactContext,
): Promise<Contents> {
  const resources = CONFIG_KINDS.flatMap((kind) => discovery.preferred({ group: "", kind }) ?? []);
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

/** The Endpoints that the API server deletes with a Service, where no controller has made them. */
export async function endpointsOf(
  service: KubeObject,
  { client, deleted }: Pick<ImpactContext, "client" | "deleted">,
): Promise<KubeObject[]> {
  if (kindOf(service) !== "Service" || dig(service, "spec", "selector")) return [];
  const found = await unless([403], client.quiet().get(addressOf(ENDPOINTS, service)));
  return found && deleted.every(({ metadata }) => metadata.uid !== found.metadata.uid) ? [found] : [];
}

/**
 * Follows the objects' ownerReferences to their ends, and reads only the owners that are neither at hand nor `listed`.
 */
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
