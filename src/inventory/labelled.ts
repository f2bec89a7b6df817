import { ApiError, attempt } from "../cluster/api-error.js";
import type { Client } from "../cluster/client.js";
import { mapPool } from "../core/collections.js";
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
  const within = (namespace: string, namespaced: boolean) =>
    resources.filter((each) => each.namespaced === namespaced).map((resource) => ({ resource, namespace }));
  const places = [...namespaces.flatMap((namespace) => within(namespace, true)), ...within("", false)];

  const quiet = client.quiet();
  const selector = parseSelector(labelSelector);
  const found = new Map<string, PruneCandidate>();
  const refusals: Problem[] = [];
  const lists = await mapPool(places, client.connection.concurrency, async (place) => ({
    ...place,
    answer: await attempt(quiet.list(place, { labelSelector: labelSelector || undefined })),
  }));
  for (const { resource, answer } of lists) {
    if (answer instanceof ApiError) {
      refusals.push({ message: `${groupKind(resource)} cannot be listed: ${answer.message}` });
      continue;
    }
    // Some aggregated APIs ignore selectors, and two groups can serve one object.
    for (const live of answer.items.filter(({ metadata }) => matches(selector, metadata.labels))) {
      const key = keyOf(refOf(live));
      if (!found.has(live.metadata.uid ?? key)) found.set(live.metadata.uid ?? key, { key, resource, live });
    }
  }
  return { found: [...found.values()], refusals };
}
