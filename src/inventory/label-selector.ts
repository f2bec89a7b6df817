// Finds objects by their labels. `apply --prune` gets its candidates this way, since it has no record.

import type { Client } from "../cluster/client.js";
import type { Discovery } from "../cluster/discovery.js";
import { listKinds } from "../cluster/listing.js";
import { groupBy, unique } from "../core/collections.js";
import { inputError, type Problem } from "../core/errors.js";
import { wasApplied } from "../core/fields/last-applied.js";
import { describe, groupKind, keyOf, type Resource, refOf } from "../core/objects/object.js";
import { matches, parseSelector } from "../core/objects/selector.js";
import type { Inventory, Planning } from "../core/plan/request.js";
import type { PruneCandidate } from "../core/plan/snapshot.js";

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

/** Any version of a kind lists all of its objects, so one that is no longer served does no harm. */
function listedKind(text: string, discovery: Discovery): Resource {
  const [, named, version, kind] = /^([^/]*)\/([^/]+)\/([^/]+)$/.exec(text) ?? [];
  const refuse = (why: string): never => {
    throw inputError(`--prune-allowlist ${text}: ${why}`);
  };
  if (named === undefined || !kind) return refuse("write GROUP/VERSION/KIND, such as core/v1/ConfigMap");
  const group = named === "core" ? "" : named;
  return (
    discovery.exact(group ? `${group}/${version}` : `${version}`, kind) ??
    discovery.preferred({ group, kind }) ??
    refuse(`the cluster serves no kind ${kind} in the group ${named || "core"}`)
  );
}

export async function findBySelector(
  client: Client,
  discovery: Discovery,
  inventory: Extract<Inventory, { type: "selector" }>,
  { options: { namespace, selector = "" }, input }: Planning,
): Promise<Labelled> {
  const namespaces = namespace
    ? [namespace]
    : unique(input.desired.map(({ ref }) => ref.namespace)).filter(Boolean);
  const kinds = inventory.kinds.map((text) => listedKind(text, discovery));
  const isExempt = ({ namespaced }: Resource): boolean => !namespaced && !!namespace && inventory.isDefault;
  // Whoever is confined to a namespace may not list the exempt kinds, and could not prune them either.
  const [prunable, exempt] = await Promise.all([
    findLabelled(
      client,
      kinds.filter((kind) => !isExempt(kind)),
      namespaces,
      selector,
    ),
    findLabelled(client, kinds.filter(isExempt), namespaces, selector),
  ]);
  const warnings = exempt.found
    .filter(({ key, live }) => wasApplied(live) && !input.asWritten.has(key))
    .map(({ live, resource }) => ({
      message: `${describe(refOf(live))} is not pruned: with -n, a cluster-scoped kind needs --prune-allowlist core/v1/${resource.kind}`,
    }));
  return { ...prunable, found: prunable.found.filter(({ live }) => wasApplied(live)), warnings };
}
