import type { Waves } from "../../core/graph/waves.js";
import type { Purpose } from "../../core/guards/guard.js";
import { hasMarks } from "../../core/objects/marks.js";
import { describe, type KubeObject, keyOf, type Ref } from "../../core/objects/object.js";
import { matches, parseSelector } from "../../core/objects/selector.js";
import type { Desired, Observed, PlannedPrune, Policy } from "../../core/plan/change.js";
import { foreignCrds, NOT_CREATED } from "../../core/plan/chart-crds.js";
import type { Input } from "../../core/plan/desired.js";
import type { Request } from "../../core/plan/request.js";
import { handlesOf, holdersOf, judgePrunes, type PruneCandidate } from "../../core/plan/select-prunes.js";
import type { Entry } from "../../core/record/fingerprint.js";
import { isContainer } from "../../core/rules/kinds.js";
import type { Problems } from "../problems.js";
import type { Session } from "../session.js";
import type { WatchedObject } from "../wait/wait.js";
import { autoscalerFinder, listAutoscalers, statesReplicas } from "./autoscalers.js";
import { sparingChartCrds } from "./chart-crds.js";
import { recordedIds, type StackState } from "./read-stack.js";
import type { ObjectId } from "./reader.js";

/** The input beside the cluster: what is to be written, and what is to go. */
export interface Snapshot {
  readonly observations: readonly Observed[];
  readonly prunes: readonly PlannedPrune[];
  /** What the input holds and what stays in the stack, as manifests and live objects. */
  readonly staying: readonly KubeObject[];
  /** Every live object that was read. */
  readonly lives: readonly KubeObject[];
  readonly members: number;
  readonly forgotten: ReadonlySet<string>;
  readonly outside: ReadonlyMap<string, WatchedObject>;
}

export interface Stocktaking extends StackState {
  readonly session: Session;
  readonly request: Request;
  readonly policy: Policy;
  readonly input: Input;
  readonly waves: Waves;
  readonly entries: ReadonlyMap<string, Entry>;
  readonly problems: Problems;
}

/** Its `drops` are what the record would have go. */
export interface Sweeping extends Stocktaking, Pick<Snapshot, "drops" | "staying"> {}

function dropReason(purpose: Purpose): string {
  if (purpose.kind === "rollback") return `not in revision ${purpose.revision}`;
  return purpose.kind === "delete" ? "the stack is deleted" : "no longer in the files";
}

export async function observe(context: Stocktaking): Promise<Snapshot> {
  const { discovery, record, session, reader, request, policy, input, entries, problems } = context;
  const all = [...input.desired, ...input.unselected];
  const stated = new Map(all.map((desired) => [desired.key, desired]));
  const pruning = request.options.prune !== false;
  const lost = pruning ? [...entries].filter(([key]) => !stated.has(key)) : [];
  const unstated = pruning ? recordedIds(record, discovery).filter(({ ref }) => !stated.has(keyOf(ref))) : [];
  const dependencies = dependenciesOutside(context);

  // A version that only the input's CRD defines cannot be read yet, but its objects can be, at another.
  const readable = ({ ref, resource }: Desired): ObjectId | [] => {
    const served = discovery.exact(resource.apiVersion, resource.kind) ?? discovery.preferred(ref);
    return served ? { ref, resource: served } : [];
  };
  const targets = [
    ...(unstated.length > 0 || request.sweep ? all : input.desired).flatMap(readable),
    ...unstated,
    ...dependencies,
  ];
  const [found, autoscalers] = await Promise.all([
    reader.find(targets),
    listAutoscalers(
      reader,
      discovery,
      input.desired.filter(statesReplicas).map(({ ref }) => ref.namespace),
    ),
  ]);
  const live = new Map<string, KubeObject>();
  for (const { ref } of targets) {
    const [key, answer] = [keyOf(ref), found.get(keyOf(ref))];
    if (answer instanceof Error)
      problems.add("server", [
        { message: `${describe(ref)}: ${answer.message}`, source: stated.get(key)?.source },
      ]);
    else if (answer) live.set(key, answer);
  }
  for (const [, ref] of lost.filter(
    ([, each]) => !discovery.preferred(each) && discovery.isUnavailable(each.group),
  )) {
    const message = `${describe(ref)} cannot be pruned while its API group ${ref.group} is unavailable. Repair it, or use --no-prune.`;
    problems.add("server", [{ message }]);
  }

  // Two names can lead to one object, as when two groups serve a kind.
  const spokenFor = new Set(all.flatMap(({ key }) => live.get(key)?.metadata.uid ?? []));
  const { foreign, warnings } = foreignCrds(input.desired, live, {
    policy,
    entries,
    allow: request.options.allow,
  });
  for (const warning of [...input.warnings, ...warnings]) session.warn(warning);
  const disowned = [...foreign].flatMap(({ key, resource }): PruneCandidate | [] => {
    const object = live.get(key);
    return pruning && object && entries.has(key) ? { key, resource, live: object, spared: NOT_CREATED } : [];
  });
  const dropped = unstated.flatMap(({ ref, resource }): PruneCandidate | [] => {
    const [key, object] = [keyOf(ref), live.get(keyOf(ref))];
    return object && !spokenFor.has(object.metadata.uid ?? "")
      ? {
          key,
          resource,
          live: object,
          spared: input.untracked.get(key) ?? sparedBy(request.purpose, entries.get(key)),
        }
      : [];
  });
  const leaving = [...disowned, ...(await sparingChartCrds(dropped, session.client, record))];
  const selector = parseSelector(request.options.selector ?? "");
  const isPicked = (candidate: PruneCandidate): boolean => matches(selector, candidate.live.metadata.labels);
  const staying = [
    ...all.flatMap(({ key, manifest }) => [manifest, live.get(key) ?? []].flat()),
    ...leaving.filter((each) => !isPicked(each)).map((each) => each.live),
  ];
  const deleting = request.purpose.kind === "delete";
  const recorded = judgePrunes(leaving.filter(isPicked), {
    policy,
    reason: dropReason(request.purpose),
    deleting,
    staying,
  });
  const prunes = (await request.sweep?.({ ...context, prunes: recorded, staying })) ?? recorded;

  const isMember = (key: string): boolean => {
    const object = live.get(key);
    return Boolean(policy.stack && object && entries.has(key) && hasMarks(object, policy.stack));
  };
  const deleted = new Set(
    prunes.filter(({ action }) => action === "delete").map((drop) => drop.live.metadata.uid),
  );
  const autoscalerOf = autoscalerFinder(autoscalers, all, deleted);
  const isDeparting = departureTest(input.desired.flatMap(({ key }) => live.get(key) ?? []));
  const observations = input.desired
    .filter((each) => !(found.get(each.key) instanceof Error) && !foreign.has(each))
    .map((given): Observed => {
      const object = live.get(given.key);
      const desired = request.restate?.({ ...given, live: object }, context) ?? given;
      if (object && isDeparting(object))
        return { ...desired, live: undefined, adopting: false, terminating: object };
      const adopting = Boolean(policy.stack && object && !isMember(desired.key));
      return { ...desired, live: object, adopting, autoscaler: autoscalerOf(desired, object) };
    });

  const remaining = new Set(leaving.map(({ key }) => key));
  return {
    observations,
    prunes,
    staying,
    lives: [...new Set([...live.values(), ...prunes.map((drop) => drop.live)])],
    members: policy.stack
      ? [...entries.keys()].filter(isMember).length
      : observations.filter((observed) => observed.live).length + prunes.length,
    forgotten: new Set(lost.map(([key]) => key).filter((key) => !remaining.has(key))),
    outside: locate(dependencies, live, context),
  };
}

function sparedBy(purpose: Purpose, entry: Entry | undefined): string | undefined {
  const later = purpose.kind === "rollback" && (entry?.adoptedIn ?? 0) > purpose.revision;
  return later ? `it existed before revision ${entry?.adoptedIn} adopted it` : undefined;
}

/** What is in a Namespace or of a CRD that is being deleted is as good as gone too. */
function departureTest(objects: readonly KubeObject[]): (object: KubeObject) => boolean {
  const closing = new Set(
    objects.filter((each) => each.metadata.deletionTimestamp && isContainer(each)).flatMap(handlesOf),
  );
  return (object) =>
    Boolean(object.metadata.deletionTimestamp) ||
    (closing.size > 0 && holdersOf(object).some((handle) => closing.has(handle)));
}

function outsideRefs({ waves }: Stocktaking, desired: Desired): Ref[] {
  return (waves.byKey.get(desired.key)?.dependsOn ?? []).filter((ref) => !waves.byKey.has(keyOf(ref)));
}

function dependenciesOutside(context: Stocktaking): ObjectId[] {
  return context.input.desired
    .flatMap((desired) => outsideRefs(context, desired))
    .flatMap((ref) => {
      const resource = context.discovery.preferred(ref);
      return resource?.namespaced === Boolean(ref.namespace) ? { ref, resource } : [];
    });
}

function locate(
  dependencies: readonly ObjectId[],
  live: ReadonlyMap<string, KubeObject>,
  context: Stocktaking,
): Map<string, WatchedObject> {
  const outside = new Map<string, WatchedObject>();
  for (const { ref, resource } of dependencies) {
    const object = live.get(keyOf(ref));
    if (object) outside.set(keyOf(ref), { resource, object });
  }
  for (const desired of context.input.desired) {
    for (const ref of outsideRefs(context, desired).filter((each) => !outside.has(keyOf(each)))) {
      const message = `${describe(desired.ref)} depends on ${describe(ref)}, which is neither in the input nor in the cluster`;
      context.problems.add("input", [{ message, source: desired.source }]);
    }
  }
  return outside;
}
