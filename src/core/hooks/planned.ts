// What a run does with each hook's object, what guards say to that, and what people see of it.

import { uniqueBy } from "../collections.js";
import type { Policy } from "../fields/policy.js";
import { allowancesOf, parseAllowance } from "../guards/allow.js";
import { blocksOn } from "../guards/blocks.js";
import type { Guard, GuardContext, GuardSetting } from "../guards/guard.js";
import { recreate } from "../guards/recreate.js";
import { takeover } from "../guards/takeover.js";
import { compact } from "../objects/json.js";
import { eventName, lifecycleHookOf } from "../objects/lifecycle-hooks.js";
import { entriesOf } from "../objects/managed-fields.js";
import { hasMarks } from "../objects/marks.js";
import type { KubeObject } from "../objects/object.js";
import type { PlannedWrite } from "../plan/change.js";
import type { Block, Hook } from "../plan/plan.js";
import type { Request } from "../plan/request.js";
import type { HookState, StoredManifest } from "../record/record.js";
import { runsToCompletion } from "../rules/hooks.js";
import { isContainer } from "../rules/kinds.js";
import { keepMarker, otherToolOn } from "../rules/markers.js";
import { holdsData } from "../rules/storage.js";
import { type HookAtEvent, TIMING } from "./select.js";
import type { StatedHook } from "./stated.js";

export interface PlannedHook extends HookAtEvent {
  /** The key of its result. One object can be a hook at two events of a run. */
  readonly id: string;
  /** With the name that the object gets. Its action is `recreate` if the run may delete the live object. */
  readonly change: PlannedWrite;
  /** An object of its name is deleted first. Otherwise that object is updated. */
  readonly replaces: boolean;
  readonly deletedOn: { readonly success: boolean; readonly failure: boolean };
}

/** All that a plan says about hooks. A stack that neither has nor had any gets none. */
export interface HookPlan {
  /** In the order in which they start. */
  readonly started: readonly PlannedHook[];
  /** Every hook of the stack, as history is to hold it. */
  readonly stored: readonly StoredManifest[];
  /** What the record holds from before the first write, and after a run that fails. */
  readonly during: HookState;
  /** What the record holds after a run that succeeds. */
  readonly after: HookState;
  /** The record or the history says something else of the hooks. */
  readonly outdated: boolean;
}

/** A Namespace or a CRD would take other objects along, so no delete policy applies to one. */
function isDeletable({ manifest }: StatedHook, live: KubeObject | undefined): boolean {
  return !isContainer(manifest) && !keepMarker(manifest) && !(live && keepMarker(live));
}

export function replacesLive(hook: StatedHook, live: KubeObject | undefined): boolean {
  return (
    runsToCompletion(hook.manifest) ||
    (hook.deletePolicies.includes("before-hook-creation") && isDeletable(hook, live))
  );
}

/** `written` is what the server said of the hook: a creation if it replaces the live object, and else any write. */
export function plannedHook(
  { stated, event }: HookAtEvent,
  index: number,
  written: PlannedWrite,
  live: KubeObject | undefined,
  endsStack: boolean,
): PlannedHook {
  const deletable = isDeletable(stated, live);
  const deletedOn = {
    success: deletable && stated.deletePolicies.includes("hook-succeeded"),
    failure: deletable && stated.deletePolicies.includes("hook-failed"),
  };
  // No guard has judged a claim that an earlier event of this run creates, and members may have used it since.
  const unjudged = !live && holdsData(stated.manifest) && TIMING[event] !== "before";
  const replaces = (replacesLive(stated, live) || written.action === "recreate") && !unjudged;
  const deletes = replaces || deletedOn.success || deletedOn.failure || (endsStack && deletable);
  const action = !live ? "create" : deletes ? "recreate" : "update";
  const change = { ...written, action, live, terminating: undefined } as const;
  return { stated, event, id: `hook ${index}`, change, replaces, deletedOn };
}

/** Without a stack there are no marks, so a hook that our field manager wrote counts as ours. */
export function isOurHook(live: KubeObject, manifest: KubeObject, policy: Policy): boolean {
  const written = policy.stack
    ? hasMarks(live, policy.stack)
    : lifecycleHookOf(live) !== undefined &&
      entriesOf(live).some(({ manager }) => manager === policy.manager);
  return written && !otherToolOn(live, { ...policy, manifest });
}

/**
 * What another tool's hook left behind yields to `--allow takeover`. Any other object yields only to a flag that names
 * it.
 */
function takeoverBlock({ change }: PlannedHook, { policy, options, allowances }: GuardContext): Block[] {
  const { live, manifest } = change;
  if (!live || isOurHook(live, manifest, policy)) return [];
  const owner = otherToolOn(live, { ...policy, manifest });
  const isOldHook = !owner && lifecycleHookOf(live) !== undefined;
  const named = (options.allow ?? []).filter((text) => isOldHook || parseAllowance(text).scope);
  if (allowancesOf(named, [change]).covers(takeover, change)) return [];
  const reason = owner ? `it belongs to ${owner}` : "an object of its name exists and is not ours";
  return [{ guard: takeover.name, reason, allow: allowances.flagFor(takeover, change) }];
}

/** One change for each object, for `--allow` to name. */
export function hookChanges(hooks: readonly PlannedHook[]): PlannedWrite[] {
  return uniqueBy(hooks, ({ change }) => change.key).map(({ change }) => change);
}

/** A hook is there to be made again, so the guard `recreate` has nothing to say. */
export function publicHooks(hooks: readonly PlannedHook[], context: GuardContext, request: Request): Hook[] {
  const guards = new Map<Guard, GuardSetting>([
    ...(request.guards ?? []),
    ...(request.hooks?.guards ?? []),
    [recreate, "off"],
    [takeover, "off"],
  ]);
  const forHooks = { ...context, request: { ...request, guards } };
  return hooks.map((hook) => {
    const { annotation, ref } = hook.stated;
    const foreign = takeoverBlock(hook, context);
    const blocks = [...foreign, ...blocksOn(hook.change, forHooks)];
    return compact({
      event: eventName(annotation, hook.event),
      kind: ref.kind,
      namespace: ref.namespace || undefined,
      name: ref.name,
      blockedBy: blocks.length > 0 ? blocks : undefined,
    });
  });
}
