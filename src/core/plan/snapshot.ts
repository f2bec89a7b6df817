import { withLastApplied } from "../fields/with-last-applied.js";
import { type Autoscalers, autoscalerFinder } from "../graph/autoscalers.js";
import { Graph } from "../graph/graph.js";
import { hasMarks } from "../objects/marks.js";
import type { KubeObject } from "../objects/object.js";
import type { Refusal } from "../rules/prerequisites.js";
import { deletedBy, type Observed, type PlannedPrune, withLive } from "./change.js";
import type { Planning } from "./request.js";
import type { PruneCandidate } from "./select-prunes.js";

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
    Boolean(object.metadata.deletionTimestamp) || closing.edges(object, "namespace", "crd").length > 0;
}
