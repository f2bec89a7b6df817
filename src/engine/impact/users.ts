import { ApiError, attempt } from "../../cluster/api-error.js";
import type { Discovery } from "../../cluster/discovery.js";
import { itemsOf, type Listing, listKinds } from "../../cluster/listing.js";
import { groupBy, mapPool, unique } from "../../core/collections.js";
import { Graph } from "../../core/graph/graph.js";
import { listed } from "../../core/guards/guard.js";
import {
  groupKind,
  groupOf,
  type KubeObject,
  type Ref,
  type Resource,
  splitKind,
} from "../../core/objects/object.js";
import type { PlannedPrune } from "../../core/plan/change.js";
import type { Surroundings } from "../../core/plan/holds.js";
import { isBuiltInGroup, isCustomGroup } from "../../core/rules/kinds.js";
import { hasFixedShape, isNamedByPods, kindsNaming, podTemplateOf } from "../../core/rules/references.js";
import type { Session } from "../session.js";

/** So many objects of a custom kind show whether it is one that has pod templates. */
const SAMPLE = 10;

type Place = { readonly resource: Resource; readonly namespace: string };

const isPods = (resource: Resource): boolean => groupKind(resource) === "Pod";
const scales = ({ subresources }: Resource): boolean => subresources.includes("scale");
const isScalingCustomKind = (resource: Resource): boolean =>
  scales(resource) && isCustomGroup(resource.group);

/** The kinds whose objects may name an object of this kind. A custom kind that scales may have a pod template. */
export function userKinds(target: Resource, discovery: Discovery): Resource[] {
  const kind = groupKind(target);
  const builtIn = kindsNaming(kind, { scalable: scales(target), namespaced: target.namespaced }).flatMap(
    (each) => discovery.preferred(splitKind(each)) ?? [],
  );
  const custom = isNamedByPods(kind) ? discovery.all().filter(isScalingCustomKind) : [];
  // A PodTemplate runs nothing, and the role `edit` may not list them.
  // A pod that runs no longer needs its classes, and a list of all pods is the largest that a cluster has.
  return [...builtIn, ...custom]
    .filter((each) => groupKind(each) !== "PodTemplate")
    .filter((each) => (target.namespaced ? each.namespaced : !isPods(each)));
}

/** Of all that a pod names, the server can select only by its account, and only by one. */
function podSelector(targets: readonly PlannedPrune[], namespace: string): string {
  const named = targets.filter(
    ({ ref }) => isNamedByPods(groupKind(ref)) && (ref.namespace || namespace) === namespace,
  );
  const [only] = named.length === 1 ? named : [];
  const account = only?.ref.kind === "ServiceAccount" ? [`spec.serviceAccountName=${only.ref.name}`] : [];
  return ["status.phase!=Succeeded", "status.phase!=Failed", ...account].join();
}

/**
 * The custom kinds that have objects with a pod template within reach of the targets. Discovery has no schemas, and all CRDs
 * or all their objects would be far larger than a first page of each kind. A kind that cannot be listed is skipped.
 */
export async function customWorkloadKinds(
  targets: readonly Ref[],
  session: Session,
  discovery: Discovery,
): Promise<Place[]> {
  const client = session.client.quiet();
  const namespaces = unique(
    targets.filter((ref) => isNamedByPods(groupKind(ref))).map((ref) => ref.namespace),
  );
  const places = discovery
    .all()
    .filter(
      ({ group, namespaced, verbs }) => namespaced && !isBuiltInGroup(group) && verbs.includes("delete"),
    )
    .filter((resource) => !isScalingCustomKind(resource) && !hasFixedShape(groupKind(resource)))
    .flatMap((resource) => namespaces.map((namespace) => ({ resource, namespace })));
  const found = await mapPool(places, session.width, async (place) => {
    const page = await attempt(client.page(place, { limit: SAMPLE }));
    return !(page instanceof ApiError) && page.items.some(podTemplateOf) ? place : [];
  });
  return found.flat();
}

/**
 * Lists what may use the `targets`, once for each namespace and kind, and then the kinds of those users' owners.
 * A cluster-scoped target has its users everywhere.
 */
export async function listUsers(
  targets: readonly PlannedPrune[],
  session: Session,
  discovery: Discovery,
): Promise<Surroundings> {
  const client = session.client.quiet();
  const asked = new Set<string>();
  const graph = new Graph(targets.map(({ live }) => live));
  const isUser = (object: KubeObject): boolean => graph.targets(object, "reference").length > 0;
  const listOnce = (places: readonly Place[], metadataOnly: boolean) => {
    const idOf = (resource: Resource, namespace: string): string =>
      `${groupKind(resource)}/${resource.namespaced ? namespace : ""}`;
    const open = places
      .toSorted((a, b) => a.namespace.length - b.namespace.length)
      .filter(
        ({ resource, namespace }) =>
          !asked.has(idOf(resource, "")) &&
          !asked.has(idOf(resource, namespace)) &&
          asked.add(idOf(resource, namespace)),
      );
    return mapPool(open, session.width, async ({ resource, namespace }) => {
      const pods = isPods(resource) && { fieldSelector: podSelector(targets, namespace), keep: isUser };
      const options = metadataOnly ? { metadataOnly } : pods || {};
      return { resource, ...(await listKinds(client, [resource], [namespace], options)) };
    });
  };
  const groups = [...groupBy(targets, ({ ref }) => `${groupKind(ref)}/${ref.namespace}`).values()];
  const placesOf = (namespaced: boolean) =>
    groups
      .filter(([{ resource }]) => resource.namespaced === namespaced)
      .flatMap(([{ resource, ref }]) =>
        userKinds(resource, discovery).map((each) => ({ resource: each, namespace: ref.namespace })),
      );
  const custom = customWorkloadKinds(
    targets.map(({ ref }) => ref),
    session,
    discovery,
  );
  custom.catch(() => {});
  const lists = await listOnce(placesOf(false), false);
  // Whoever may not list a kind everywhere may still list it in a namespace.
  for (const { resource, refused } of lists) if (refused.length > 0) asked.delete(`${groupKind(resource)}/`);
  lists.push(...(await listOnce(placesOf(true), false)));
  lists.push(...(await listOnce(await custom, false)));
  const unseen = lists.flatMap(({ refused }) => refused).filter(isUnseen);
  for (const [namespace, kinds] of groupBy(unseen, ({ namespace }) => namespace)) {
    const names = listed(kinds.map(({ resource }) => groupKind({ ...resource, kind: resource.plural })));
    const where = namespace ? `in namespace ${namespace}` : "across the cluster";
    session.warn(`could not list ${names} ${where}, so what is deleted may still be in use by one of them`);
  }

  const line = new Set(lists.flatMap(itemsOf).filter(isUser));
  for (let more = true; more; ) {
    const owners = new Graph(lists.flatMap(itemsOf));
    for (const each of line) for (const owner of owners.targets(each, "owner")) line.add(owner);
    const places = [...line].flatMap(({ metadata: { namespace = "", ownerReferences = [] } }) =>
      ownerReferences.flatMap(({ apiVersion, kind }) => {
        const resource = discovery.preferred({ group: groupOf(apiVersion), kind });
        return resource ? { resource, namespace } : [];
      }),
    );
    const above = await listOnce(places, true);
    lists.push(...above);
    more = above.length > 0;
  }
  const partial = new Set(lists.flatMap(({ refused }) => refused).map(({ resource }) => groupKind(resource)));
  return {
    objects: lists.flatMap(itemsOf),
    complete: new Set(
      lists.map(({ resource }) => groupKind(resource)).filter((kind) => kind !== "Pod" && !partial.has(kind)),
    ),
    podsUnseen: unseen.some(({ resource }) => isPods(resource)),
  };
}

/** A server that fails to list its own kinds stops the plan. A custom kind may be gone, or its conversion webhook down. */
function isUnseen({ resource, error }: Listing["refused"][number]): boolean {
  if (error.fromGateway || (error.status !== 403 && isBuiltInGroup(resource.group))) throw error;
  // A custom kind that scales is only a guess at a workload, and its pods show what it uses.
  return error.status !== 404 && (isBuiltInGroup(resource.group) || !resource.subresources.includes("scale"));
}
