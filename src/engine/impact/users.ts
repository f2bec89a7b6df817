import type { Discovery } from "../../cluster/discovery.js";
import { itemsOf, type Listing, listKinds } from "../../cluster/listing.js";
import { groupBy, mapPool } from "../../core/collections.js";
import { Graph } from "../../core/graph/graph.js";
import { listed } from "../../core/guards/guard.js";
import { groupKind, groupOf, type Resource, splitKind } from "../../core/objects/object.js";
import type { PlannedPrune } from "../../core/plan/change.js";
import type { Surroundings } from "../../core/plan/holds.js";
import { isBuiltInGroup, isCustomGroup } from "../../core/rules/kinds.js";
import { isNamedByPods, kindsNaming } from "../../core/rules/references.js";
import type { Session } from "../session.js";

const UNFINISHED_PODS = { fieldSelector: "status.phase!=Succeeded,status.phase!=Failed" };
const isPods = (resource: Resource): boolean => groupKind(resource) === "Pod";

/** The kinds whose objects may name an object of this kind. A custom kind that scales may have a pod template. */
export function userKinds(target: Resource, discovery: Discovery): Resource[] {
  const kind = groupKind(target);
  const scales = ({ subresources }: Resource): boolean => subresources.includes("scale");
  const builtIn = kindsNaming(kind, scales(target)).flatMap(
    (each) => discovery.preferred(splitKind(each)) ?? [],
  );
  const custom = isNamedByPods(kind)
    ? discovery.all().filter((each) => scales(each) && isCustomGroup(each.group))
    : [];
  // A PodTemplate runs nothing, and the role `edit` may not list them.
  // A pod that runs no longer needs its classes, and a list of all pods is the largest that a cluster has.
  return [...builtIn, ...custom]
    .filter((each) => groupKind(each) !== "PodTemplate")
    .filter((each) => (target.namespaced ? each.namespaced : !isPods(each)));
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
  const listOnce = (places: readonly { resource: Resource; namespace: string }[], metadataOnly: boolean) => {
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
      const options = metadataOnly ? { metadataOnly } : isPods(resource) ? UNFINISHED_PODS : {};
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
  const lists = await listOnce(placesOf(false), false);
  // Whoever may not list a kind everywhere may still list it in a namespace.
  for (const { resource, refused } of lists) if (refused.length > 0) asked.delete(`${groupKind(resource)}/`);
  lists.push(...(await listOnce(placesOf(true), false)));
  const unseen = lists.flatMap(({ refused }) => refused).filter(isUnseen);
  for (const [namespace, kinds] of groupBy(unseen, ({ namespace }) => namespace)) {
    const names = listed(kinds.map(({ resource }) => groupKind({ ...resource, kind: resource.plural })));
    const where = namespace ? `in namespace ${namespace}` : "across the cluster";
    session.warn(`could not list ${names} ${where}, so what is deleted may still be in use by one of them`);
  }

  const graph = new Graph(targets.map(({ live }) => live));
  const line = new Set(lists.flatMap(itemsOf).filter((each) => graph.targets(each, "reference").length > 0));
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
