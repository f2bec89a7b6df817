import { unique } from "../collections.js";
import type { Problem } from "../errors.js";
import { isOldHookObject } from "../hooks/select.js";
import { hasMarks } from "../objects/marks.js";
import { describe, type Manifest } from "../objects/object.js";
import { isPrune, type PlannedChange } from "../plan/change.js";
import type { Holds } from "../plan/holds.js";
import { isCreatedNamespace } from "../plan/namespace.js";
import type { Block } from "../plan/plan.js";
import type { Planning } from "../plan/request.js";
import { isMember, type Snapshot } from "../plan/snapshot.js";
import { allowancesOf, GUARDS } from "./allow.js";
import type { Guard, GuardContext, GuardSetting } from "./guard.js";
import { newInDefaultNamespace } from "./mass-delete.js";

/** The facts about a whole plan that guards go by. */
export function guardContextOf(
  planning: Planning,
  snapshot: Snapshot,
  changes: readonly PlannedChange[],
  found: Pick<GuardContext, "impact" | "updates"> & {
    readonly manifests: readonly Manifest[];
    readonly holds?: Holds;
    readonly hooks?: readonly PlannedChange[];
  },
): GuardContext {
  const { request, options, policy, input, entries } = planning;
  const { stack } = policy;
  const { manifests, impact, updates, holds } = found;
  const prunes = changes.filter(isPrune).filter((prune) => !isOldHookObject(prune, planning));
  // A hook whose old object is also pruned is one object to `--allow`.
  const hooks = (found.hooks ?? []).filter((hook) => changes.every(({ key }) => key !== hook.key));
  // No file states this Namespace, so it is no sign that the files are those of the stack.
  const implied = input.desired.find(isCreatedNamespace)?.key;
  const members = stack
    ? [...entries.keys()].filter((key) => key !== implied && isMember(key, snapshot, planning)).length
    : input.desired.filter(({ key }) => snapshot.live.has(key)).length + prunes.length;
  // Any other inventory is pruned by whatever the selector picks of whichever source gave something.
  const recorded = request.inventory.type === "stack";
  return {
    request,
    options,
    policy,
    impact,
    updates,
    users: holds?.users ?? new Map(),
    allowances: allowancesOf(options.allow ?? [], [...changes, ...hooks]),
    emptyInput: recorded
      ? manifests.length === input.hooks.length + (prunes.length > 0 ? input.lifecycleHooks.length : 0)
      : input.desired.length === 0,
    emptySources: recorded
      ? unique(manifests.map((each) => each.emptySources)).flatMap((names) => names ?? [])
      : [],
    members,
    survivors:
      members -
      (holds?.held.length ?? 0) -
      prunes.filter(({ live }) => stack && hasMarks(live, stack)).length,
    deletes: prunes.filter(({ action }) => action === "delete").length,
    newInDefaultNamespace:
      prunes.length > 0 ? newInDefaultNamespace(input, entries, options.namespace) : new Map(),
  };
}

function settingOf(guard: Guard, { key }: PlannedChange, { request }: GuardContext): GuardSetting {
  const setting = request.guards?.get(guard) ?? (guard.offByDefault ? "off" : "block");
  if (typeof setting === "string") return setting;
  return setting.except.has(key) ? "off" : "block";
}

function objections(
  change: PlannedChange,
  context: GuardContext,
  setting: "block" | "warn",
): { guard: Guard; reason: string }[] {
  return GUARDS.flatMap((guard) => {
    const reason = settingOf(guard, change, context) === setting && guard.check(change, context);
    return reason && !context.allowances.covers(guard, change) ? { guard, reason } : [];
  });
}

export function blocksOn(change: PlannedChange, context: GuardContext): Block[] {
  const guarded = objections(change, context, "block").map(({ guard, reason }) => ({
    guard: guard.name,
    reason,
    allow: context.allowances.flagFor(guard, change),
  }));
  const conflicts =
    isPrune(change) || context.options.forceConflicts ? [] : change.fields.filter(({ conflict }) => conflict);
  if (conflicts.length === 0) return guarded;
  const reason = unique(conflicts.map(({ path, manager }) => `${path} belongs to ${manager}`)).join("; ");
  return [...guarded, { guard: "conflict", reason, allow: "--force-conflicts" }];
}

export function guardWarnings(change: PlannedChange, context: GuardContext): Problem[] {
  return objections(change, context, "warn").map(({ guard, reason }) => ({
    message: guard.wholePlan ? reason : `${describe(change.ref)}: ${reason}`,
  }));
}
