// The objects that earlier runs of hooks left in the cluster.

import { textAt } from "../objects/json.js";
import { lifecycleHookOf } from "../objects/lifecycle-hooks.js";
import { keyOf, refOf } from "../objects/object.js";
import { isPrune, type PlannedChange } from "../plan/change.js";
import type { Planning } from "../plan/request.js";
import type { PruneCandidate } from "../plan/snapshot.js";
import { runsToCompletion } from "../rules/hooks.js";
import { isContainer, isNamespace } from "../rules/kinds.js";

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
      (!isEarlierRun && (runsToCompletion(live) || closing.has(live.metadata.namespace ?? "")))
    );
  });
}

/** Whether the change prunes what a hook left, which was never a member. */
export function isOldHookObject(
  change: PlannedChange,
  { policy, entries }: Pick<Planning, "policy" | "entries">,
): boolean {
  return Boolean(policy.stack && isPrune(change) && !entries.has(change.key) && lifecycleHookOf(change.live));
}
