import { mapPool } from "../../core/collections.js";
import { dependentsAmong, foreignObjectsAmong, isProtected } from "../../core/graph/dependents.js";
import type { DeleteImpact } from "../../core/guards/guard.js";
import { markedStack, stackText } from "../../core/objects/marks.js";
import { describe, type KubeObject, refOf } from "../../core/objects/object.js";
import { definesKind, isContainer, mayOwnAnyKind, PROJECT } from "../../core/rules/kinds.js";
import { keepMarker } from "../../core/rules/markers.js";
import { mayOwnClaims } from "../../core/rules/storage.js";
import { dataBehind } from "./data.js";
import {
  configurationNear,
  contentsOf,
  endpointsOf,
  type ImpactContext,
  ownersAbove,
  withinReachOf,
} from "./listing.js";

/** Both maps are by the UID of the object that is deleted. */
export interface FoundImpact {
  readonly impact: ReadonlyMap<string, DeleteImpact>;
  /** What must stay and would go with it: objects with a keep marker, and the stack's own members. */
  readonly kept: ReadonlyMap<string, readonly KubeObject[]>;
}

/** Finds out what would go with each of `targets`, which are some or all of the deleted. */
export async function findImpact(
  targets: readonly KubeObject[],
  context: ImpactContext,
): Promise<FoundImpact> {
  const { discovery, deleted, stack } = context;
  const containers = targets.filter(isContainer);
  const isPlain = (target: KubeObject): boolean => !isContainer(target) && !mayOwnAnyKind(target);
  const [contents, data, configuration, endpoints] = await Promise.all([
    mapPool(containers, 2, (container) => contentsOf(container, context)),
    dataBehind(targets, context),
    configurationNear(targets.filter(isPlain), context),
    mapPool(targets, context.client.connection.concurrency, (target) => endpointsOf(target, context)),
  ]);
  const inside = new Map(containers.map((container, index) => [container, contents[index]]));
  const everything = contents.flatMap(({ items }) => items);
  const customResourcesOf = (target: KubeObject): readonly KubeObject[] =>
    definesKind(target) ? (inside.get(target)?.items ?? []) : [target].filter(mayOwnAnyKind);
  const nearby = await withinReachOf(targets.flatMap(customResourcesOf), context);
  const listed = [...nearby.items, ...configuration.items];
  const dependents = listed.filter((each) => each.metadata.ownerReferences?.length && isProtected(each));
  const owners = new Map([
    ...data.owners,
    ...(await ownersAbove([...everything, ...dependents], context, listed)),
  ]);

  const openShift = discovery.preferred(PROJECT) !== undefined;
  const foreignObjects = new Set(foreignObjectsAmong(everything, deleted, owners, openShift));
  const protectedObjects = [
    ...everything.filter(keepMarker),
    ...dependents,
    ...data.stores.filter(isProtected),
  ];
  const dependentsOf = dependentsAmong(protectedObjects, deleted, owners);
  const isKept = (each: KubeObject) => keepMarker(each) || (stack && markedStack(each) === stackText(stack));
  const impact = new Map<string, DeleteImpact>();
  const kept = new Map<string, readonly KubeObject[]>();
  for (const [index, target] of targets.entries()) {
    const { uid = "" } = target.metadata;
    const { items = [], unknown = [] } = inside.get(target) ?? {};
    const found = [...dependentsOf(target), ...(endpoints[index] ?? []).filter(isProtected)];
    kept.set(uid, found.filter(isKept));
    impact.set(uid, {
      ...data.behind(target),
      foreign: items.filter((each) => foreignObjects.has(each)).map((each) => describe(refOf(each))),
      dependents: found
        .filter((each) => !isKept(each))
        .map((each) => `${describe(refOf(each))} (stack ${markedStack(each)})`),
      unknownContents: unknown,
      unknownDependents:
        customResourcesOf(target).length > 0
          ? nearby.unknown
          : isPlain(target) && mayOwnClaims(target)
            ? configuration.unknown
            : [],
    });
  }
  return { impact, kept };
}
