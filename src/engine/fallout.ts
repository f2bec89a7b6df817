import { mapPool } from "../core/collections.js";
import { describe, type KubeObject, refOf } from "../core/objects/object.js";
import type { Fallout } from "../core/planning/guards/guard.js";
import { strangersAmong } from "../core/planning/strangers.js";
import { isContainer } from "../core/rules/kinds.js";
import { keepMarker } from "../core/rules/markers.js";
import { contentsOf } from "./fallout/contents.js";
import { dataBehind } from "./fallout/data.js";
import type { Surveying } from "./fallout/listing.js";
import { ownersAbove } from "./fallout/owners.js";

export interface Survey {
  /** By the UID of the object that is deleted. */
  readonly fallout: ReadonlyMap<string, Fallout>;
  /** Objects with a keep marker in the Namespaces and CRDs that were looked into. */
  readonly kept: readonly KubeObject[];
}

/** Finds out what would go with each of `targets`, which are some or all of the doomed. */
export async function survey(targets: readonly KubeObject[], context: Surveying): Promise<Survey> {
  const containers = targets.filter(isContainer);
  const [contents, data] = await Promise.all([
    mapPool(containers, 2, (container) => contentsOf(container, context)),
    dataBehind(targets, context),
  ]);
  const inside = new Map(containers.map((container, index) => [container, contents[index]]));
  const everything = contents.flatMap(({ items }) => items);
  const strangers = new Set(
    strangersAmong(everything, context.doomed, await ownersAbove(everything, context)),
  );

  const fallout = targets.map((target): [string, Fallout] => {
    const { items = [], unknown = [] } = inside.get(target) ?? {};
    const foreign = items.filter((each) => strangers.has(each)).map((each) => describe(refOf(each)));
    return [target.metadata.uid ?? "", { ...data(target), foreign, unknownContents: unknown }];
  });
  const kept = everything.filter((each) => keepMarker(each) && !each.metadata.deletionTimestamp);
  return { fallout: new Map(fallout), kept };
}
