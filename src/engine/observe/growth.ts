import { PODS } from "../../cluster/resources.js";
import { mapPool } from "../../core/collections.js";
import { withoutYieldedFields } from "../../core/fields/propose.js";
import { describe, groupKind, type KubeObject, keyOf, refOf } from "../../core/objects/object.js";
import type { Observed, PlannedPrune } from "../../core/plan/change.js";
import { type Growing, growingOf, shrinkProblems } from "../../core/plan/growth.js";
import type { Selection } from "../../core/plan/select-prunes.js";
import { manifestsByKey } from "../../core/record/content.js";
import {
  hasClaimTemplates,
  isHalfRecreated,
  isLarger,
  isOrphanOf,
  type Resize,
  resizesBetween,
  withSizes,
} from "../../core/rules/claim-templates.js";
import { STATEFUL_SET } from "../../core/rules/rollouts.js";
import { latestContent } from "../../inventory/history.js";
import { readCopy } from "../../inventory/statefulset-copy.js";
import type { Observing } from "./observe.js";

export interface Growths {
  readonly observed: readonly Observed[];
  /** By key. */
  readonly growing: ReadonlyMap<string, Growing>;
  /** Its prunes include what an interrupted growth left behind, and no growth of this plan takes up. */
  readonly selection: Selection;
}

/** Finds the StatefulSets that grow. A copy is looked for only where an interrupted growth may have left one. */
export async function observeGrowths(
  given: readonly Observed[],
  selection: Selection,
  context: Observing,
): Promise<Growths> {
  const { session, request, record, entries, problems } = context;
  const { prunes, forgotten } = selection;
  if (request.verbatim) return { observed: given, growing: new Map(), selection };
  const observed = await withLargerSizes(given, context);
  const { unfinished, revisions = [] } = record?.index ?? {};
  const afterFailure = unfinished !== undefined || revisions.at(-1)?.outcome === "failed";
  const sets = observed.filter(({ manifest }) => hasClaimTemplates(manifest));
  const suspects = sets.filter(({ key, live }) =>
    live ? afterFailure || isHalfRecreated(live) : !record || entries.has(key),
  );
  const leaving = [...forgotten, ...(afterFailure ? prunes.map(({ key }) => key) : [])]
    .flatMap((key) => entries.get(key) ?? [])
    .filter((entry) => groupKind(entry) === STATEFUL_SET);
  const refs = [...suspects.map(({ ref }) => ref), ...leaving];
  const copies = new Map(
    await mapPool(
      refs,
      session.width,
      async (ref) => [keyOf(ref), await readCopy(session.client, ref)] as const,
    ),
  );

  const found = sets.flatMap((each) => growingOf(each, copies.get(each.key)?.object) ?? []);
  const shrinking = found.flatMap(shrinkProblems);
  if (shrinking.length > 0) problems.add("input", shrinking);
  const growing = new Map(found.map((each) => [each.observed.key, each]));
  const unused = [...copies].flatMap(([key, copy]) => (copy && !growing.has(key) ? { key, ...copy } : []));
  const orphans = await mapPool(unused, session.width, async ({ key, secret, object }) => [
    ...(forgotten.has(key) ? await podsLeftBy(object, context) : []),
    secret,
  ]);
  const removals = orphans.flat().flatMap((live) => removalOf(live, context));
  return { observed, growing, selection: { ...selection, prunes: [...prunes, ...removals] } };
}

const shrinksBetween = (old: KubeObject, manifest: KubeObject): Resize[] =>
  resizesBetween(old, manifest).filter(({ from, to }) => isLarger(from, to));

const shrinksOf = (each: Observed): Resize[] =>
  each.live && hasClaimTemplates(each.manifest)
    ? shrinksBetween(each.live, withoutYieldedFields(each.manifest, each, each.live))
    : [];

/**
 * A template keeps its larger size where nobody asks for a smaller one: in a revision from before a growth, and where
 * somebody else has enlarged it since the last run.
 */
async function withLargerSizes(
  all: readonly Observed[],
  { session, request: { fromHistory }, record }: Observing,
): Promise<readonly Observed[]> {
  if (all.every((each) => shrinksOf(each).length === 0)) return all;
  const last = manifestsByKey(
    record && !fromHistory ? await latestContent(session.client, record) : undefined,
  );
  return all.map((each) => {
    const { key, ref, manifest } = each;
    const previous = last.get(key)?.object;
    const isAskedFor = ({ template }: Resize): boolean =>
      !previous ||
      !hasClaimTemplates(previous) ||
      shrinksBetween(previous, manifest).some((other) => other.template === template);
    const kept = shrinksOf(each).filter((resize) => fromHistory || !isAskedFor(resize));
    for (const { template } of kept)
      session.warn(`${describe(ref)}: its claim template "${template}" keeps its larger size`);
    if (kept.length === 0) return each;
    return { ...each, manifest: withSizes(manifest, kept, "from"), asStated: manifest };
  });
}

/** The pods that would have gone with the StatefulSet, had it been there to be pruned. */
async function podsLeftBy(set: KubeObject, { session }: Observing): Promise<KubeObject[]> {
  const { items } = await session.client.list({ resource: PODS, namespace: set.metadata.namespace ?? "" });
  return items.filter((pod) => isOrphanOf(pod, set));
}

function removalOf(live: KubeObject, { discovery }: Observing): PlannedPrune | [] {
  const ref = refOf(live);
  const resource = discovery.preferred(ref);
  return resource
    ? { action: "delete", key: keyOf(ref), ref, resource, live, reason: "left by an interrupted growth" }
    : [];
}
