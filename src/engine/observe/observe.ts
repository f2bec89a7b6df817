import { ApiError } from "../../cluster/api-error.js";
import type { Client } from "../../cluster/client.js";
import { mapPool } from "../../core/collections.js";
import { statesReplicas } from "../../core/graph/autoscalers.js";
import type { Waves } from "../../core/graph/order.js";
import { textAt } from "../../core/objects/json.js";
import {
  describe,
  groupKind,
  type KubeObject,
  keyOf,
  kindOf,
  type Ref,
  refOf,
} from "../../core/objects/object.js";
import type { Desired } from "../../core/plan/change.js";
import { FROM_CRDS, hasCrdMark, isChartCrd } from "../../core/plan/chart-crds.js";
import type { Planning } from "../../core/plan/request.js";
import { foreignCrds, type PruneCandidate, type Snapshot } from "../../core/plan/snapshot.js";
import type { StackRecord } from "../../core/record/record.js";
import { API_SERVICE, CRD } from "../../core/rules/kinds.js";
import { keepMarker } from "../../core/rules/markers.js";
import { isBackendDown, isConversionFailure, type Refusal } from "../../core/rules/refusals.js";
import { findInApplySet, type Parent } from "../../inventory/applyset.js";
import { contentIn } from "../../inventory/history.js";
import { findBySelector } from "../../inventory/label-selector.js";
import type { Problems } from "../problems.js";
import type { Session } from "../session.js";
import type { WatchedObject } from "../wait/watcher.js";
import { expectDryRuns, recordedIds, type StackState } from "./read-stack.js";
import { type ObjectId, servedIds } from "./reader.js";

export interface Observing extends StackState, Planning {
  readonly session: Session;
  readonly waves: Waves;
  readonly applySet: Parent | undefined;
  readonly problems: Problems;
}

export interface Observation extends Snapshot {
  /** What desired objects depend on outside the input, by key. */
  readonly outside: ReadonlyMap<string, WatchedObject>;
}

/** Reads the live objects that the input names, those that the inventory lists, and their autoscalers. */
export async function observe(context: Observing): Promise<Observation> {
  const { discovery, record, session, reader, request, options, input, problems } = context;
  const stated = new Map([...input.desired, ...input.unselected].map((desired) => [desired.key, desired]));
  const isUnstated = (ref: Ref): boolean => options.prune !== false && !stated.has(keyOf(ref));
  const unstated = recordedIds(record, discovery).filter(({ ref }) => isUnstated(ref));
  const dependencies = dependenciesOutside(context);

  // A version that only the input's CRD defines cannot be read yet, but its objects can be, at another.
  const readable = ({ ref, resource }: Desired): ObjectId | [] => {
    const served = discovery.exact(resource.apiVersion, resource.kind) ?? discovery.preferred(ref);
    return served ? { ref, resource: served } : [];
  };
  const mayPrune = unstated.length > 0 || ["applyset", "selector"].includes(request.inventory.type);
  const ids = [
    ...(mayPrune ? [...stated.values()] : input.desired).flatMap(readable),
    ...unstated,
    ...dependencies,
  ];
  const scaled = input.desired.filter(statesReplicas).map(({ ref }) => ref.namespace);
  const reads = Promise.all([reader.find(ids), reader.autoscalers(discovery, scaled)]);
  expectDryRuns(session, context);
  const [found, autoscalers] = await reads;
  const leaving = await atStoredVersions(unstated, found, context);

  const live = new Map<string, KubeObject>();
  const unreadable = new Set<string>();
  const unanswered = new Map<string, Refusal>();
  for (const { key, resource, unserved } of input.desired)
    if (unserved && discovery.unavailable.includes(resource.apiVersion))
      unanswered.set(key, { status: 503, message: unserved.why });
  for (const { ref } of ids) {
    const key = keyOf(ref);
    const answer = found.get(key);
    const isDown = answer instanceof Error && isBackendDown(answer);
    if (isDown && stated.has(key)) unanswered.set(key, answer);
    else if (answer instanceof Error) {
      unreadable.add(key);
      const hint =
        isDown && isUnstated(ref)
          ? ". It cannot be pruned until it can be read. Repair the backend first, with --no-prune."
          : "";
      problems.add("server", [
        { message: `${describe(ref)}: ${answer.message}${hint}`, source: stated.get(key)?.source },
      ]);
    } else if (answer) live.set(key, answer);
  }
  const isServerLeaving = (group: string): boolean =>
    !options.selector &&
    unstated.some(
      ({ ref }) => groupKind(ref) === API_SERVICE && textAt(live.get(keyOf(ref)), "spec", "group") === group,
    );
  for (const ref of record?.index.members ?? []) {
    if (!discovery.isUnavailable(ref.group) || discovery.preferred(ref) || !isUnstated(ref)) continue;
    if (isServerLeaving(ref.group)) {
      session.warn(
        `${describe(ref)} cannot be deleted, because its API is down. It leaves the stack with its APIService.`,
      );
      continue;
    }
    const message = `${describe(ref)} cannot be pruned while its API group ${ref.group} is unavailable. Repair it, or use --no-prune.`;
    problems.add("server", [{ message }]);
  }
  const { foreign, warnings } = foreignCrds(live, context);
  for (const warning of [...input.warnings, ...warnings]) session.warn(warning);

  const candidates = await candidatesOf(context, leaving, live);
  const outside = locate(dependencies, live, context);
  return { live, unreadable, unanswered, candidates, foreignCrds: foreign, autoscalers, outside };
}

/** An object needs no conversion webhook at the version in which it is stored, so there it can be read and deleted. */
async function atStoredVersions(
  ids: readonly ObjectId[],
  found: Map<string, KubeObject | ApiError>,
  { reader, discovery, session }: Observing,
): Promise<ObjectId[]> {
  return mapPool(ids, session.width, async (id) => {
    const key = keyOf(id.ref);
    const answer = found.get(key);
    if (!(answer instanceof ApiError && isConversionFailure(answer))) return id;
    for (const resource of discovery.versions(id.ref)) {
      const object = (await reader.find([{ ...id, resource }])).get(key);
      if (!object || object instanceof ApiError) continue;
      found.set(key, object);
      return { ...id, resource };
    }
    return id;
  });
}

async function candidatesOf(
  context: Observing,
  unstated: readonly ObjectId[],
  live: ReadonlyMap<string, KubeObject>,
): Promise<readonly PruneCandidate[]> {
  const { session, discovery, record, request, input, applySet, problems } = context;
  const { client } = session;
  const { inventory } = request;
  const labelled = applySet
    ? await findInApplySet(client, discovery, applySet)
    : inventory.type === "selector" && (await findBySelector(client, discovery, inventory, context));
  if (labelled) {
    problems.add("server", labelled.refusals);
    for (const warning of labelled.warnings ?? []) session.warn(warning);
    return labelled.found.filter(({ key }) => !input.asWritten.has(key));
  }
  const members = unstated.flatMap(({ ref, resource }): PruneCandidate | [] => {
    const object = live.get(keyOf(ref));
    return object ? { key: keyOf(ref), resource, live: object } : [];
  });
  return sparingChartCrds(members, client, record);
}

function outsideRefs({ waves }: Observing, desired: Desired): Ref[] {
  return (waves.byKey.get(desired.key)?.dependsOn ?? []).filter((ref) => !waves.byKey.has(keyOf(ref)));
}

function dependenciesOutside(context: Observing): ObjectId[] {
  const refs = context.input.desired.flatMap((desired) => outsideRefs(context, desired));
  return servedIds(refs, context.discovery, true);
}

function locate(
  dependencies: readonly ObjectId[],
  live: ReadonlyMap<string, KubeObject>,
  context: Observing,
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

/** Spares the CRDs from a chart's `crds/` that lack the mark. Only the stack's history says where they came from. */
async function sparingChartCrds(
  leaving: readonly PruneCandidate[],
  client: Client,
  record: StackRecord | undefined,
): Promise<readonly PruneCandidate[]> {
  const lacksMark = ({ live, spared }: PruneCandidate): boolean =>
    !spared && kindOf(live) === CRD && !keepMarker(live) && !hasCrdMark(live);
  if (!record || !leaving.some(lacksMark)) return leaving;
  const { index } = record;
  // The manifests of a failed run lack the members that it was going to prune.
  const applied = index.revisions.findLast(({ outcome }) => outcome === "applied")?.content;
  const blobs = applied?.id === index.current?.id ? [applied] : [index.current, applied];
  const contents = await Promise.all(blobs.map((blob) => contentIn(client, record, blob)));
  const manifests = contents.flatMap((content) => content?.manifests ?? []);
  const keys = new Set(manifests.filter(isChartCrd).map(({ object }) => keyOf(refOf(object))));
  return leaving.map((each) => (keys.has(each.key) ? { ...each, spared: FROM_CRDS } : each));
}
