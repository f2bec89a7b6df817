import { hasMarks } from "../core/objects/marks.js";
import { describe, type KubeObject, keyOf, type Ref } from "../core/objects/object.js";
import { matches, parseSelector } from "../core/objects/selector.js";
import { foreignCrds, NOT_CREATED } from "../core/planning/chart-crds.js";
import type { Entry } from "../core/planning/fingerprint.js";
import type { Purpose } from "../core/planning/guards/guard.js";
import type { Input } from "../core/planning/input.js";
import type { Layers } from "../core/planning/layers.js";
import { type Candidate, handlesOf, holdersOf, judgeDrops } from "../core/planning/prune.js";
import type { DropStep, Policy, Subject, Wanted } from "../core/planning/step.js";
import { isContainer } from "../core/rules/kinds.js";
import { type Arrival, recordedTargets } from "./arrive.js";
import { autoscalerFinder, listAutoscalers, statesReplicas } from "./autoscalers.js";
import { sparingChartCrds } from "./chart-crds.js";
import type { Intent } from "./intent.js";
import type { Target } from "./observe.js";
import type { Problems } from "./problems.js";
import type { Session } from "./session.js";
import type { Awaited } from "./wait/wait.js";

/** The input beside the cluster: what is to be written, and what is to go. */
export interface Stock {
  readonly subjects: readonly Subject[];
  readonly drops: readonly DropStep[];
  /** What the input holds and what stays in the stack, as manifests and live objects. */
  readonly staying: readonly KubeObject[];
  /** Every live object that was read. */
  readonly lives: readonly KubeObject[];
  readonly members: number;
  readonly forgotten: ReadonlySet<string>;
  readonly outside: ReadonlyMap<string, Awaited>;
}

export interface Stocktaking extends Arrival {
  readonly session: Session;
  readonly intent: Intent;
  readonly policy: Policy;
  readonly input: Input;
  readonly layers: Layers;
  readonly entries: ReadonlyMap<string, Entry>;
  readonly problems: Problems;
}

/** Its `drops` are what the record would have go. */
export interface Sweeping extends Stocktaking, Pick<Stock, "drops" | "staying"> {}

function dropReason(purpose: Purpose): string {
  if (purpose.kind === "rollback") return `not in revision ${purpose.revision}`;
  return purpose.kind === "delete" ? "the stack is deleted" : "no longer in the files";
}

export async function takeStock(context: Stocktaking): Promise<Stock> {
  const { catalog, record, session, observer, intent, policy, input, entries, problems } = context;
  const all = [...input.wanted, ...input.passedOver];
  const stated = new Map(all.map((wanted) => [wanted.key, wanted]));
  const pruning = intent.options.prune !== false;
  const lost = pruning ? [...entries].filter(([key]) => !stated.has(key)) : [];
  const unstated = pruning
    ? recordedTargets(record, catalog).filter(({ ref }) => !stated.has(keyOf(ref)))
    : [];
  const dependencies = dependenciesOutside(context);

  // A version that only the input's CRD defines cannot be read yet, but its objects can be, at another.
  const readable = ({ ref, resource }: Wanted): Target | [] => {
    const served = catalog.exact(resource.apiVersion, resource.kind) ?? catalog.preferred(ref);
    return served ? { ref, resource: served } : [];
  };
  const targets = [
    ...(unstated.length > 0 || intent.sweep ? all : input.wanted).flatMap(readable),
    ...unstated,
    ...dependencies,
  ];
  const [found, autoscalers] = await Promise.all([
    observer.find(targets),
    listAutoscalers(
      observer,
      catalog,
      input.wanted.filter(statesReplicas).map(({ ref }) => ref.namespace),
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
    ([, each]) => !catalog.preferred(each) && catalog.isUnavailable(each.group),
  )) {
    const message = `${describe(ref)} cannot be pruned while its API group ${ref.group} is unavailable. Repair it, or use --no-prune.`;
    problems.add("server", [{ message }]);
  }

  // Two names can lead to one object, as when two groups serve a kind.
  const spokenFor = new Set(all.flatMap(({ key }) => live.get(key)?.metadata.uid ?? []));
  const { foreign, warnings } = foreignCrds(input.wanted, live, {
    policy,
    entries,
    allow: intent.options.allow,
  });
  for (const warning of [...input.warnings, ...warnings]) session.warn(warning);
  const disowned = [...foreign].flatMap(({ key, resource }): Candidate | [] => {
    const object = live.get(key);
    return pruning && object && entries.has(key) ? { key, resource, live: object, spared: NOT_CREATED } : [];
  });
  const dropped = unstated.flatMap(({ ref, resource }): Candidate | [] => {
    const [key, object] = [keyOf(ref), live.get(keyOf(ref))];
    return object && !spokenFor.has(object.metadata.uid ?? "")
      ? {
          key,
          resource,
          live: object,
          spared: input.untracked.get(key) ?? sparedBy(intent.purpose, entries.get(key)),
        }
      : [];
  });
  const leaving = [...disowned, ...(await sparingChartCrds(dropped, session.client, record))];
  const selector = parseSelector(intent.options.selector ?? "");
  const isPicked = (candidate: Candidate): boolean => matches(selector, candidate.live.metadata.labels);
  const staying = [
    ...all.flatMap(({ key, manifest }) => [manifest, live.get(key) ?? []].flat()),
    ...leaving.filter((each) => !isPicked(each)).map((each) => each.live),
  ];
  const deleting = intent.purpose.kind === "delete";
  const recorded = judgeDrops(leaving.filter(isPicked), {
    policy,
    reason: dropReason(intent.purpose),
    deleting,
    staying,
  });
  const drops = (await intent.sweep?.({ ...context, drops: recorded, staying })) ?? recorded;

  const isMember = (key: string): boolean => {
    const object = live.get(key);
    return Boolean(policy.stack && object && entries.has(key) && hasMarks(object, policy.stack));
  };
  const deleted = new Set(
    drops.filter(({ action }) => action === "delete").map((drop) => drop.live.metadata.uid),
  );
  const autoscalerOf = autoscalerFinder(autoscalers, all, deleted);
  const isDeparting = departureTest(input.wanted.flatMap(({ key }) => live.get(key) ?? []));
  const subjects = input.wanted
    .filter((each) => !(found.get(each.key) instanceof Error) && !foreign.has(each))
    .map((given): Subject => {
      const object = live.get(given.key);
      const wanted = intent.restate?.({ wanted: given, live: object }, context) ?? given;
      if (object && isDeparting(object))
        return { wanted, live: undefined, joining: false, departing: object };
      const joining = Boolean(policy.stack && object && !isMember(wanted.key));
      return { wanted, live: object, joining, autoscaler: autoscalerOf(wanted, object) };
    });

  const remaining = new Set(leaving.map(({ key }) => key));
  return {
    subjects,
    drops,
    staying,
    lives: [...new Set([...live.values(), ...drops.map((drop) => drop.live)])],
    members: policy.stack
      ? [...entries.keys()].filter(isMember).length
      : subjects.filter((subject) => subject.live).length + drops.length,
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

function outsideRefs({ layers }: Stocktaking, wanted: Wanted): Ref[] {
  return (layers.byKey.get(wanted.key)?.dependsOn ?? []).filter((ref) => !layers.byKey.has(keyOf(ref)));
}

function dependenciesOutside(context: Stocktaking): Target[] {
  return context.input.wanted
    .flatMap((wanted) => outsideRefs(context, wanted))
    .flatMap((ref) => {
      const resource = context.catalog.preferred(ref);
      return resource?.namespaced === Boolean(ref.namespace) ? { ref, resource } : [];
    });
}

function locate(
  dependencies: readonly Target[],
  live: ReadonlyMap<string, KubeObject>,
  context: Stocktaking,
): Map<string, Awaited> {
  const outside = new Map<string, Awaited>();
  for (const { ref, resource } of dependencies) {
    const object = live.get(keyOf(ref));
    if (object) outside.set(keyOf(ref), { resource, object });
  }
  for (const wanted of context.input.wanted) {
    for (const ref of outsideRefs(context, wanted).filter((each) => !outside.has(keyOf(each)))) {
      const message = `${describe(wanted.ref)} depends on ${describe(ref)}, which is neither in the input nor in the cluster`;
      context.problems.add("input", [{ message, source: wanted.source }]);
    }
  }
  return outside;
}
