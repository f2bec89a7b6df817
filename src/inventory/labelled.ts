import type { Client } from "../cluster/client.js";
import { listKinds } from "../cluster/listing.js";
import { groupBy } from "../core/collections.js";
import type { Problem } from "../core/errors.js";
import { groupKind, keyOf, type Resource, refOf } from "../core/objects/object.js";
import { matches, parseSelector } from "../core/objects/selector.js";
import type { PruneCandidate } from "../core/plan/select-prunes.js";

export interface Labelled {
  /** By namespace, then in the order of the kinds; cluster-scoped objects last. */
  readonly found: readonly PruneCandidate[];
  /** What could not be listed, and so is unknown. */
  readonly refusals: readonly Problem[];
  readonly warnings?: readonly Problem[];
}

/** The objects of these kinds that match a selector. The namespace "" stands for all. */
export async function findLabelled(
  client: Client,
  resources: readonly Resource[],
  namespaces: readonly string[],
  labelSelector: string,
): Promise<Labelled> {
  const options = { labelSelector: labelSelector || undefined };
  const listing = await listKinds(client.quiet(), resources, namespaces, options);
  const selector = parseSelector(labelSelector);
  // Some aggregated APIs ignore selectors, and two groups can serve one object.
  const found = listing.found
    .filter(({ live }) => matches(selector, live.metadata.labels))
    .map((each) => ({ ...each, key: keyOf(refOf(each.live)) }));
  return {
    found: [...groupBy(found, ({ key, live }) => live.metadata.uid ?? key).values()].map(([first]) => first),
    refusals: listing.refused.map(({ resource, error }) => ({
      message: `${groupKind(resource)} cannot be listed: ${error.message}`,
    })),
  };
}
