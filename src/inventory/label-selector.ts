// Where `apply --prune` gets its candidates from, since it has no record.
import type { Discovery } from "../cluster/discovery.js";
import { unique } from "../core/collections.js";
import { TrueupError } from "../core/errors.js";
import { appliersOf } from "../core/fields/applied-fields.js";
import { wasApplied } from "../core/fields/last-applied.js";
import { PART_OF } from "../core/objects/marks.js";
import { describe, type Resource, refOf } from "../core/objects/object.js";
import type { PlannedPrune } from "../core/plan/change.js";
import { judgePrunes, type PruneCandidate } from "../core/plan/select-prunes.js";
import { pruneKinds } from "../core/rules/kubectl.js";
import type { Sweeping } from "../engine/observe/observe.js";
import { checkParent, findMembers, type Parent, widened } from "./applyset.js";
import { findLabelled } from "./labelled.js";

/** Any version of a kind lists all of its objects, so one that is no longer served does no harm. */
function listedKind(text: string, discovery: Discovery): Resource {
  const [, named, version, kind] = /^([^/]*)\/([^/]+)\/([^/]+)$/.exec(text) ?? [];
  const refuse = (why: string): never => {
    throw new TrueupError("input", `--prune-allowlist ${text}: ${why}`);
  };
  if (named === undefined || !kind) return refuse("write GROUP/VERSION/KIND, such as core/v1/ConfigMap");
  const group = named === "core" ? "" : named;
  return (
    discovery.exact(group ? `${group}/${version}` : `${version}`, kind) ??
    discovery.preferred({ group, kind }) ??
    refuse(`the cluster serves no kind ${kind} in the group ${named || "core"}`)
  );
}

function isUnwanted({ staying, input }: Sweeping): (candidate: PruneCandidate) => boolean {
  const uids = new Set(staying.flatMap(({ metadata }) => metadata.uid ?? []));
  return ({ key, live }) => !input.asWritten.has(key) && !uids.has(live.metadata.uid ?? "");
}

function judged(candidates: readonly PruneCandidate[], { policy, staying }: Sweeping): PlannedPrune[] {
  return judgePrunes(candidates, { policy, reason: "not in the files", deleting: false, staying });
}

export async function sweepByLabel(allowlist: readonly string[], context: Sweeping): Promise<PlannedPrune[]> {
  const { session, discovery, input, request, problems } = context;
  const { namespace, selector = "" } = request.options;
  const namespaces = namespace
    ? [namespace]
    : unique(input.desired.map(({ ref }) => ref.namespace)).filter(Boolean);
  const kinds = pruneKinds(allowlist).map((text) => listedKind(text, discovery));
  const isExempt = ({ namespaced }: Resource): boolean =>
    !namespaced && !!namespace && allowlist.length === 0;
  const find = (resources: readonly Resource[]) =>
    findLabelled(session.client, resources, namespaces, selector);
  // Whoever is confined to a namespace may not list the exempt kinds, and could not prune them either.
  const [prunable, exempt] = await Promise.all([
    find(kinds.filter((kind) => !isExempt(kind))),
    find(kinds.filter(isExempt)),
  ]);
  problems.add("server", prunable.refusals);

  const unwanted = isUnwanted(context);
  const lost = (found: readonly PruneCandidate[]): PruneCandidate[] =>
    found.filter((each) => wasApplied(each.live) && unwanted(each));
  for (const { live, resource } of lost(exempt.found)) {
    const flag = `--prune-allowlist core/v1/${resource.kind}`;
    const message = `${describe(refOf(live))} is not pruned: with -n, a cluster-scoped kind needs ${flag}`;
    session.warn({ message });
  }
  return judged(lost(prunable.found), context);
}

export async function sweepApplySet(parent: Parent, context: Sweeping): Promise<PlannedPrune[]> {
  const { session, discovery, problems } = context;
  const live = await session.client.get(parent);
  checkParent(parent, live);
  const { found, refusals } = await findMembers(session.client, discovery, parent, widened(live, discovery));
  problems.add("server", refusals);
  const candidates = found
    .filter(isUnwanted(context))
    .map((each) =>
      appliersOf(each.live, ["metadata", "labels", PART_OF])
        ? each
        : { ...each, spared: "its label is a controller's copy" },
    );
  return judged(candidates, context);
}
