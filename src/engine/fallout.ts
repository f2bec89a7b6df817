import { mapPool } from "../core/collections.js";
import { markedStack } from "../core/objects/marks.js";
import { describe, type KubeObject, refOf } from "../core/objects/object.js";
import { dependentsAmong, isProtected } from "../core/planning/dependents.js";
import type { Fallout } from "../core/planning/guards/guard.js";
import { strangersAmong } from "../core/planning/strangers.js";
import { definesKind, isContainer, mayOwnAnyKind, PROJECT } from "../core/rules/kinds.js";
import { keepMarker } from "../core/rules/markers.js";
import { contentsOf } from "./fallout/contents.js";
import { dataBehind } from "./fallout/data.js";
import { withinReachOf } from "./fallout/dependents.js";
import type { Surveying } from "./fallout/listing.js";
import { ownersAbove } from "./fallout/owners.js";

/** Both maps are by the UID of the object that is deleted. */
export interface Survey {
  readonly fallout: ReadonlyMap<string, Fallout>;
  /** What must stay and would go with it: objects with a keep marker, and the stack's own members. */
  readonly kept: ReadonlyMap<string, readonly KubeObject[]>;
}

/** Finds out what would go with each of `targets`, which are some or all of the doomed. */
export async function survey(targets: readonly KubeObject[], context: Surveying): Promise<Survey> {
  const { catalog, doomed, stack } = context;
  const containers = targets.filter(isContainer);
  const [contents, data] = await Promise.all([
    mapPool(containers, 2, (container) => contentsOf(container, context)),
    dataBehind(targets, context),
  ]);
  const inside = new Map(containers.map((container, index) => [container, contents[index]]));
  const everything = contents.flatMap(({ items }) => items);
  const customResourcesOf = (target: KubeObject): readonly KubeObject[] =>
    definesKind(target) ? (inside.get(target)?.items ?? []) : [target].filter(mayOwnAnyKind);
  const nearby = await withinReachOf(targets.flatMap(customResourcesOf), context);
  const dependents = nearby.items.filter(
    (each) => each.metadata.ownerReferences?.length && isProtected(each),
  );
  const owners = new Map([
    ...data.owners,
    ...(await ownersAbove([...everything, ...dependents], context, nearby.items)),
  ]);

  const openShift = catalog.preferred(PROJECT) !== undefined;
  const strangers = new Set(strangersAmong(everything, doomed, owners, openShift));
  const protectedObjects = [
    ...everything.filter(keepMarker),
    ...dependents,
    ...data.stores.filter(isProtected),
  ];
  const dependentsOf = dependentsAmong(protectedObjects, doomed, owners, stack);
  const fallout = new Map<string, Fallout>();
  const kept = new Map<string, readonly KubeObject[]>();
  for (const target of targets) {
    const { uid = "" } = target.metadata;
    const { items = [], unknown = [] } = inside.get(target) ?? {};
    const found = dependentsOf(target);
    kept.set(uid, found.kept);
    fallout.set(uid, {
      ...data.behind(target),
      foreign: items.filter((each) => strangers.has(each)).map((each) => describe(refOf(each))),
      dependents: found.foreign.map((each) => `${describe(refOf(each))} (stack ${markedStack(each)})`),
      unknownContents: unknown,
      unknownDependents: customResourcesOf(target).length > 0 ? nearby.unknown : [],
    });
  }
  return { fallout, kept };
}
