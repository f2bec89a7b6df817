import { uniqueBy } from "../../core/collections.js";
import { TrueupError } from "../../core/errors.js";
import {
  type HookAtEvent,
  hooksOn,
  installing,
  leavingHookObjects,
  TIMING,
} from "../../core/hooks/select.js";
import { hookRef, resolveHooks, type StatedHook } from "../../core/hooks/stated.js";
import { hasMarks, stackText } from "../../core/objects/marks.js";
import { describe, type KubeObject, keyOf, type Ref } from "../../core/objects/object.js";
import { type Observed, withLive } from "../../core/plan/change.js";
import type { PruneCandidate, Snapshot } from "../../core/plan/snapshot.js";
import type { StoredManifest } from "../../core/record/record.js";
import { latestContent } from "../../inventory/history.js";
import { kindsFor } from "./kinds.js";
import type { Observing } from "./observe.js";
import { servedIds } from "./reader.js";

/** All that a plan has read about hooks. */
export interface ObservedHooks {
  /** The input's hooks or, when the stack is deleted, the stored ones. */
  readonly stated: readonly StatedHook[];
  /** Those that run if any do, in order, the ones that the selector leaves out included. */
  readonly candidates: readonly HookAtEvent[];
  /** The keys of the hooks whose release is being installed. */
  readonly installs: ReadonlySet<string>;
  /** The last run's hooks. */
  readonly earlier: readonly StoredManifest[];
  /** The keys of the members that are hooks now. They leave the members without being pruned. */
  readonly turned: readonly string[];
  /** The last run's manifests of those members. */
  readonly formerMembers: readonly StoredManifest[];
  readonly live: ReadonlyMap<string, KubeObject>;
  /** The objects of hooks that the record goes on listing. */
  readonly objects: readonly Ref[];
  readonly leaving: readonly PruneCandidate[];
  /** What hooks create before the first member is written. */
  readonly provided: readonly Observed[];
  /** How many members exist and are not being deleted. */
  readonly members: number;
}

/** Makes no request for a stack that neither has nor had hooks. */
export async function observeHooks(
  context: Observing,
  snapshot: Snapshot,
): Promise<ObservedHooks | undefined> {
  const { request, options, input, record, entries, discovery, session, reader, problems } = context;
  const state = record?.index.hooks;
  if (!state && input.lifecycleHooks.length === 0) return undefined;
  const staying = new Set([...input.desired, ...input.unselected].map(({ key }) => key));
  const turned = input.lifecycleHooks.filter(({ key }) => entries.has(key) && !staying.has(key));
  const content =
    record && (state || turned.length > 0) ? await latestContent(session.client, record) : undefined;
  const earlier = content?.hooks ?? [];
  const formerMembers = (content?.manifests ?? []).filter(({ object }) =>
    turned.some(({ key }) => key === keyOf(hookRef(object))),
  );
  const on = options.hooks === false ? undefined : request.hooks?.on;
  // A delete removes the history last, once its hooks have run.
  if (on === "delete" && record?.index.current && !content && state?.deleting === undefined) {
    const message = `the hooks of stack ${stackText(record.stack)} are missing from its history. To delete it without them: --no-hooks`;
    throw new TrueupError("record", message);
  }
  const stated = on === "delete" ? await storedHooks(earlier, context) : input.lifecycleHooks;
  const installs = installing(context, snapshot.live, record?.index, [...earlier, ...formerMembers]);
  const members = [...snapshot.live].filter(
    ([key, live]) => entries.has(key) && !live.metadata.deletionTimestamp,
  ).length;
  // A delete that has begun to remove members is past its first hooks, which may need those members.
  const isPast = ({ event }: HookAtEvent): boolean =>
    event === "pre-delete" && members < (state?.deleting ?? 0);
  const candidates = on ? hooksOn(on, stated, installs).filter((each) => !isPast(each)) : [];

  const recorded = uniqueBy([...(state?.objects ?? []), ...turned.map(({ ref }) => ref)], keyOf);
  const reads = request.hooks !== undefined || request.after === "delete-record";
  const named = candidates
    .map(({ stated }) => stated)
    .filter(({ picked, manifest }) => picked && manifest.metadata.name);
  const atStatedVersion = named.flatMap(({ ref, manifest }) => {
    const resource = discovery.exact(manifest.apiVersion, manifest.kind);
    return resource ? { ref, resource } : servedIds([ref], discovery, true);
  });
  const ids = new Map(
    [...(reads ? servedIds(recorded, discovery, true) : []), ...atStatedVersion].map((id) => [
      keyOf(id.ref),
      id,
    ]),
  );
  const live = new Map<string, KubeObject>();
  const ours: PruneCandidate[] = [];
  const listed = new Set(recorded.map(keyOf));
  const found = await reader.find([...ids.values()]);
  for (const [key, { ref, resource }] of ids) {
    const answer = found.get(key);
    if (answer instanceof Error) problems.add("server", [{ message: `${describe(ref)}: ${answer.message}` }]);
    else if (answer) {
      live.set(key, answer);
      if (record && listed.has(key) && hasMarks(answer, record.stack))
        ours.push({ key, resource, live: answer });
    }
  }
  const isUnknown = (ref: Ref): boolean =>
    !reads || (!ids.has(keyOf(ref)) && discovery.isUnavailable(ref.group));
  const present = new Set(ours.map(({ key }) => key));
  return {
    ...{ stated, candidates, installs, earlier, formerMembers, live, members },
    turned: turned.map(({ key }) => key),
    objects: recorded.filter((ref) => present.has(keyOf(ref)) || isUnknown(ref)),
    leaving: leavingHookObjects(ours, snapshot.candidates, context),
    provided: candidates.flatMap(({ event, stated: hook }) => {
      const { key, picked, resource } = hook;
      const isNew = picked && TIMING[event] === "before" && !live.has(key) && typeof resource !== "string";
      return isNew ? { ...withLive({ ...hook, resource }, undefined), adopting: false } : [];
    }),
  };
}

/** The snapshot with the objects of hooks, in which a member that has become a hook is no candidate for pruning. */
export function withHookObjects<T extends Snapshot>(
  snapshot: T,
  { live, turned, leaving }: ObservedHooks,
): T {
  const members = snapshot.candidates.filter(({ key }) => !turned.includes(key));
  return { ...snapshot, live: new Map([...live, ...snapshot.live]), candidates: [...members, ...leaving] };
}

async function storedHooks(stored: readonly StoredManifest[], context: Observing): Promise<StatedHook[]> {
  const { session, discovery, options, record, problems } = context;
  const kinds = await kindsFor(session.client, discovery, stored);
  const incomplete = new Set(stored.filter(({ withheld }) => withheld));
  const home = record?.stack.namespace ?? "";
  const resolved = resolveHooks(stored, kinds, { ...options, namespace: undefined }, home, incomplete);
  problems.add("input", resolved.problems);
  return resolved.hooks;
}
