// Where `apply --prune` gets its candidates from, since it has no record.
import type { Catalog } from "../../cluster/discovery.js";
import { unique } from "../../core/collections.js";
import { TrueupError } from "../../core/errors.js";
import { PART_OF } from "../../core/objects/marks.js";
import { describe, type Resource, refOf } from "../../core/objects/object.js";
import { appliersOf } from "../../core/planning/adopt.js";
import { wasApplied } from "../../core/planning/last-applied.js";
import { type Candidate, judgeDrops } from "../../core/planning/prune.js";
import type { DropStep } from "../../core/planning/step.js";
import { pruneKinds } from "../../core/rules/kubectl.js";
import type { Sweeping } from "../take-stock.js";
import { checkParent, findMembers, type Parent, widened } from "./applyset.js";
import { findLabelled } from "./find.js";

/** Any version of a kind lists all of its objects, so one that is no longer served does no harm. */
function listedKind(text: string, catalog: Catalog): Resource {
  const [, named, version, kind] = /^([^/]*)\/([^/]+)\/([^/]+)$/.exec(text) ?? [];
  const refuse = (why: string): never => {
    throw new TrueupError("input", `--prune-allowlist ${text}: ${why}`);
  };
  if (named === undefined || !kind) return refuse("write GROUP/VERSION/KIND, such as core/v1/ConfigMap");
  const group = named === "core" ? "" : named;
  return (
    catalog.exact(group ? `${group}/${version}` : `${version}`, kind) ??
    catalog.preferred({ group, kind }) ??
    refuse(`the cluster serves no kind ${kind} in the group ${named || "core"}`)
  );
}

function isUnwanted({ staying, input }: Sweeping): (candidate: Candidate) => boolean {
  const uids = new Set(staying.flatMap(({ metadata }) => metadata.uid ?? []));
  return ({ key, live }) => !input.asWritten.has(key) && !uids.has(live.metadata.uid ?? "");
}

function judged(candidates: readonly Candidate[], { policy, staying }: Sweeping): DropStep[] {
  return judgeDrops(candidates, { policy, reason: "not in the files", deleting: false, staying });
}

export async function sweepByLabel(allowlist: readonly string[], context: Sweeping): Promise<DropStep[]> {
  const { session, catalog, input, intent, problems } = context;
  const { namespace, selector = "" } = intent.options;
  const namespaces = namespace
    ? [namespace]
    : unique(input.wanted.map(({ ref }) => ref.namespace)).filter(Boolean);
  const kinds = pruneKinds(allowlist).map((text) => listedKind(text, catalog));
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
  const lost = (found: readonly Candidate[]): Candidate[] =>
    found.filter((each) => wasApplied(each.live) && unwanted(each));
  for (const { live, resource } of lost(exempt.found)) {
    const flag = `--prune-allowlist core/v1/${resource.kind}`;
    const message = `${describe(refOf(live))} is not pruned: with -n, a cluster-scoped kind needs ${flag}`;
    session.warn({ message });
  }
  return judged(lost(prunable.found), context);
}

export async function sweepApplySet(parent: Parent, context: Sweeping): Promise<DropStep[]> {
  const { session, catalog, problems } = context;
  const live = await session.client.get(parent);
  checkParent(parent, live);
  const { found, refusals } = await findMembers(session.client, catalog, parent, widened(live, catalog));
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
