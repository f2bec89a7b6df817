import type { Problem } from "../errors.js";
import { withLastApplied } from "../fields/kubectl-annotation.js";
import { creation } from "../fields/predict.js";
import { type Autoscalers, autoscalerFinder } from "../graph/autoscalers.js";
import { Graph } from "../graph/graph.js";
import { allowancesOf, parseAllowance } from "../guards/allow.js";
import { listed } from "../guards/guard.js";
import { takeover } from "../guards/takeover.js";
import { hasMarks, LEFT_STACK } from "../objects/marks.js";
import { describe, type KubeObject, type Resource } from "../objects/object.js";
import { otherToolOn } from "../rules/markers.js";
import type { Refusal } from "../rules/refusals.js";
import { deletedBy, type Observed, type PlannedPrune, withLive } from "./change.js";
import { hasCrdMark, isChartCrd, leftStackMark } from "./chart-crds.js";
import type { Planning } from "./request.js";

/** All that a plan has read of the cluster before its first dry-run. */
export interface Snapshot {
  /** The objects that the input or the record names, by key. */
  readonly live: ReadonlyMap<string, KubeObject>;
  /** The keys of those that the server refused to show. */
  readonly unreadable: ReadonlySet<string>;
  /** The refusals to show a desired object that are due to a backend which is down, by key. */
  readonly unanswered?: ReadonlyMap<string, Refusal>;
  /** What the inventory lists and the input does not name. */
  readonly candidates: readonly PruneCandidate[];
  /** The keys of the objects from a chart's `crds/` that someone else installed. */
  readonly foreignCrds: ReadonlySet<string>;
  readonly autoscalers: Autoscalers;
}

/** An object is a member only while the record lists it and it carries the stack's marks. */
export function isMember(key: string, { live }: Snapshot, { policy, entries }: Planning): boolean {
  const object = live.get(key);
  return Boolean(policy.stack && object && entries.has(key) && hasMarks(object, policy.stack));
}

/** Puts each desired object beside the live one. */
export function observedIn(
  snapshot: Snapshot,
  planning: Planning,
  prunes: readonly PlannedPrune[],
): Observed[] {
  const { request, policy, input } = planning;
  const deleted = new Set(prunes.map((each) => deletedBy(each)?.metadata.uid).filter(Boolean));
  const autoscalerOf = autoscalerFinder(
    snapshot.autoscalers,
    [...input.desired, ...input.unselected],
    deleted,
  );
  const isTerminating = terminationTest(input.desired.flatMap(({ key }) => snapshot.live.get(key) ?? []));
  const membership = request.after === "delete-record" && ({ nonMember: true } as const);
  return input.desired
    .filter(({ key }) => !snapshot.unreadable.has(key) && !snapshot.foreignCrds.has(key))
    .map((given): Observed => {
      const live = snapshot.live.get(given.key);
      const desired = withLastApplied(given, live, input.asWritten.get(given.key), policy);
      const unread = snapshot.unanswered?.get(given.key);
      if (unread) return { ...withLive(desired, undefined), ...membership, adopting: false, unread };
      if (live && isTerminating(live))
        return { ...withLive(desired, undefined), ...membership, adopting: false, terminating: live };
      const adopting = Boolean(policy.stack && live && !isMember(given.key, snapshot, planning));
      return { ...withLive(desired, live), ...membership, adopting, autoscaler: autoscalerOf(desired, live) };
    });
}

/** What is in a Namespace or of a CRD that is being deleted is as good as gone too. */
function terminationTest(objects: readonly KubeObject[]): (object: KubeObject) => boolean {
  const closing = new Graph(objects.filter(({ metadata }) => metadata.deletionTimestamp));
  return (object) =>
    Boolean(object.metadata.deletionTimestamp) || closing.targets(object, "namespace", "crd").length > 0;
}

/** A live object that is a candidate for pruning. */
export interface PruneCandidate {
  readonly key: string;
  readonly resource: Resource;
  readonly live: KubeObject;
  /** Why it is to be untracked whatever else holds. */
  readonly spared?: string;
}

function isAsStackLeftIt(live: KubeObject, policy: Planning["policy"]): boolean {
  const { stack } = policy;
  const left = live.metadata.annotations?.[LEFT_STACK];
  return stack !== undefined && left === leftStackMark(live, stack) && !otherToolOn(live, policy);
}

/** The objects from `crds/` that exist and that the stack did not create. Only a flag that names one takes it over. */
export function foreignCrds(
  live: ReadonlyMap<string, KubeObject>,
  { request, options: { allow = [] }, policy, input: { desired }, entries }: Planning,
): { foreign: Set<string>; warnings: Problem[] } {
  const candidates = desired.flatMap((each) => {
    const object = live.get(each.key);
    if (!object || object.metadata.deletionTimestamp || request.verbatim) return [];
    if (!isChartCrd({ object: each.manifest, source: each.source })) return [];
    // A member that joined without the mark was adopted unasked, from whoever had installed it.
    const created = hasCrdMark(object) || entries.get(each.key)?.adoptedIn === undefined;
    if (policy.stack && hasMarks(object, policy.stack) && created) return [];
    if (isAsStackLeftIt(object, policy)) return [];
    return creation({ ...withLive(each, object), adopting: true }, each.manifest);
  });
  const allowances = allowancesOf(
    allow.filter((text) => parseAllowance(text).scope),
    candidates,
  );
  const foreign = candidates.filter((change) => !allowances.covers(takeover, change));
  const [first] = foreign;
  if (!first) return { foreign: new Set(), warnings: [] };
  const names = listed(foreign.map(({ ref }) => describe(ref)));
  const message = `what a chart has in crds/ is left alone where it exists and the stack did not create it: ${names}. To manage one here: ${allowances.flagFor(takeover, first)}`;
  return { foreign: new Set(foreign.map(({ key }) => key)), warnings: [{ message }] };
}
