// Which hooks a run starts, and in which order.

import { groupBy } from "../collections.js";
import { equal, textAt } from "../objects/json.js";
import { HELM_HOOK, type HookEvent, lifecycleHookOf } from "../objects/lifecycle-hooks.js";
import { hasMarks } from "../objects/marks.js";
import { type KubeObject, keyOf, refOf, type Source } from "../objects/object.js";
import { secretsMatch } from "../objects/secrecy.js";
import { isPrune, type PlannedChange } from "../plan/change.js";
import type { Planning } from "../plan/request.js";
import type { PruneCandidate } from "../plan/snapshot.js";
import type { RecordIndex, StoredManifest } from "../record/record.js";
import { completionOf, installOrder, runsToCompletion } from "../rules/hooks.js";
import { isContainer, isNamespace } from "../rules/kinds.js";
import { HELM } from "../rules/markers.js";
import { healthOf } from "../rules/readiness.js";
import { hookRef, type StatedHook } from "./stated.js";

/** When in a run the hooks of each event start. */
export const TIMING = {
  "pre-install": "before",
  "pre-upgrade": "before",
  "pre-rollback": "before",
  "pre-delete": "before",
  "pre-sync": "before",
  sync: "during",
  "post-install": "after",
  "post-upgrade": "after",
  "post-rollback": "after",
  "post-delete": "after",
  "post-sync": "after",
  "sync-fail": "on-failure",
} as const satisfies Partial<Record<HookEvent, string>>;

type RunnableEvent = keyof typeof TIMING;

/** One hook at one event. */
export interface HookAtEvent {
  readonly stated: StatedHook;
  readonly event: RunnableEvent;
}

const ARGO_SYNC = ["pre-sync", "sync", "post-sync", "sync-fail"] as const;

/** Argo CD runs no hooks on a rollback, where an old migration would meet today's data. */
const EVENTS = {
  install: ["pre-install", "post-install", ...ARGO_SYNC],
  upgrade: ["pre-upgrade", "post-upgrade", ...ARGO_SYNC],
  rollback: ["pre-rollback", "post-rollback"],
  delete: ["pre-delete", "post-delete"],
} as const satisfies Record<string, readonly RunnableEvent[]>;

/** Whether an upgrade that succeeds starts the hook. */
export function runsOnUpgrade(object: KubeObject): boolean {
  const events = lifecycleHookOf(object)?.events ?? [];
  return EVENTS.upgrade.some((event) => TIMING[event] !== "on-failure" && events.includes(event));
}

/** The chart that rendered an object. Everything else counts as one release, with the name "". */
function chartOf({ file }: Source): string {
  return file.endsWith(" (rendered)") ? (file.split("/")[0] ?? "") : "";
}

/**
 * The keys of the hooks whose release is being installed. A stack may gain a chart at any time, so each chart is
 * judged by its own objects. An install lasts until a run succeeds, so that a retry runs the same hooks.
 */
export function installing(
  { request, input, policy: { stack }, entries }: Planning,
  live: ReadonlyMap<string, KubeObject>,
  index: RecordIndex | undefined,
  earlier: readonly StoredManifest[],
): Set<string> {
  if (request.hooks?.on !== "deploy") return new Set();
  const isDeployed = (key: string): boolean => {
    const object = live.get(key);
    if (!object || isContainer(object)) return false;
    const byHelm = object.metadata.annotations?.[HELM.release] !== undefined;
    return !stack || entries.has(key) || hasMarks(object, stack) || byHelm;
  };
  const known = new Set(earlier.map(({ object }) => keyOf(hookRef(object))));
  const installed = new Set(
    [
      ...[...input.desired, ...input.unselected].filter(({ key }) => isDeployed(key)),
      ...input.lifecycleHooks.filter(({ key }) => known.has(key)),
    ].map(({ source }) => chartOf(source)),
  );
  if (index?.revisions.some(({ outcome }) => outcome === "applied")) installed.add("");
  const unfinished = new Set(index?.hooks?.installing);
  const helm = input.lifecycleHooks.filter(({ annotation }) => annotation === HELM_HOOK);
  for (const { key, source } of helm) if (unfinished.has(key)) installed.delete(chartOf(source));
  return new Set(helm.filter(({ source }) => !installed.has(chartOf(source))).map(({ key }) => key));
}

const compareText = (a: string, b: string): number => Number(a > b) - Number(a < b);

/** Helm goes by weight, name and kind. Argo CD goes by wave, kind and name, and here follows Helm's hooks of the same number. */
function inOrder(
  { stated: a, event: first }: HookAtEvent,
  { stated: b, event: second }: HookAtEvent,
): number {
  const timings = ["before", "during", "after", "on-failure"];
  const byKind = installOrder(a.ref.kind) - installOrder(b.ref.kind);
  const byName = compareText(a.ref.name, b.ref.name);
  return (
    timings.indexOf(TIMING[first]) - timings.indexOf(TIMING[second]) ||
    a.weight - b.weight ||
    compareText(b.annotation, a.annotation) ||
    (a.annotation === HELM_HOOK ? byName || byKind : byKind || byName)
  );
}

/** The hooks that run if any do. */
export function hooksOn(
  on: "deploy" | "rollback" | "delete",
  hooks: readonly StatedHook[],
  installs: ReadonlySet<string>,
): HookAtEvent[] {
  return hooks
    .flatMap((stated) => {
      const events = EVENTS[on !== "deploy" ? on : installs.has(stated.key) ? "install" : "upgrade"];
      return events.filter((event) => stated.events.includes(event)).map((event) => ({ stated, event }));
    })
    .sort(inOrder);
}

/** Returns whether a hook, in the form in which history would hold it, differs from the last run's. */
export function changeFinder(
  earlier: readonly StoredManifest[],
): (hook: StatedHook, stored: StoredManifest, live: KubeObject | undefined) => boolean {
  const byKey = groupBy(earlier, ({ object }) => keyOf(hookRef(object)));
  return ({ key, manifest }, { object, withheld }, live) =>
    !byKey.get(key)?.some((each) => equal(each.object, object)) ||
    Boolean(live && withheld?.length && !secretsMatch(manifest, live, withheld));
}

// The objects that earlier runs of hooks left in the cluster.

/**
 * The objects of hooks that leave the stack now. A chart may render a Secret as a hook on install alone, and go on
 * using it. So an object that is no longer in the files stays until the stack goes, unless it was never meant to last.
 */
export function leavingHookObjects(
  objects: readonly PruneCandidate[],
  members: readonly PruneCandidate[],
  { request, options, input, entries }: Planning,
): PruneCandidate[] {
  const own = objects.filter(({ key }) => !entries.has(key));
  if (request.after === "delete-record") return own;
  if (!request.hooks || options.prune === false) return [];
  const stated = new Set(
    [...input.desired, ...input.unselected, ...input.lifecycleHooks].map(({ key }) => key),
  );
  const closing = new Set(
    members.map(({ live }) => refOf(live)).flatMap((ref) => (isNamespace(ref) ? ref.name : [])),
  );
  return own.filter(({ key, live }) => {
    if (stated.has(key) || isContainer(live)) return false;
    const prefix = textAt(live, "metadata", "generateName") ?? "";
    const isEarlierRun = stated.has(keyOf({ ...refOf(live), name: prefix }));
    return (
      lifecycleHookOf(live)?.deletePolicies.includes("hook-succeeded") ||
      (isEarlierRun && options.hooks !== false && isStillRunning(live)) ||
      (!isEarlierRun && (runsToCompletion(live) || closing.has(live.metadata.namespace ?? "")))
    );
  });
}

/** A run that was killed, or gave up waiting, leaves its hook running. */
export function isStillRunning(live: KubeObject): boolean {
  return runsToCompletion(live) && !["ready", "failed"].includes(completionOf(live, healthOf(live)).state);
}

/** Whether the change prunes what a hook left, which was never a member. */
export function isOldHookObject(
  change: PlannedChange,
  { policy, entries }: Pick<Planning, "policy" | "entries">,
): boolean {
  return Boolean(policy.stack && isPrune(change) && !entries.has(change.key) && lifecycleHookOf(change.live));
}
