// Puts a run's hooks among the phases of its schedule.

import { PLAIN, type Wave } from "../graph/order.js";
import { HELM_HOOK } from "../objects/lifecycle-hooks.js";
import { groupKind, type KubeObject } from "../objects/object.js";
import type { PlannedChange, PlannedPrune, PlannedWrite } from "../plan/change.js";
import { hasCrdMark } from "../plan/chart-crds.js";
import { GONE, prunePhases, type Schedule, type SchedulePhase } from "../plan/phase.js";
import type { Planning } from "../plan/request.js";
import type { Scheduling } from "../plan/schedule.js";
import { definedKind, definesKind, isContainer, isNamespace, isRecordNamespace } from "../rules/kinds.js";
import type { PlannedHook } from "./planned.js";
import { isOldHookObject, isStillRunning, TIMING } from "./select.js";

const isHelm = ({ stated }: PlannedHook): boolean => stated.annotation === HELM_HOOK;

function deleting(hooks: readonly PlannedHook[], state?: "done" | "failed"): SchedulePhase[] {
  return hooks.length > 0 ? [{ op: "delete-hooks", hooks: hooks.toReversed(), state }] : [];
}

/** Helm runs hooks one by one. Argo CD runs those of one wave together. */
function running(hooks: readonly PlannedHook[]): SchedulePhase[] {
  const groups: PlannedHook[][] = [];
  for (const hook of hooks) {
    const group = groups.at(-1) ?? [];
    const joins = ({ stated, change }: PlannedHook): boolean =>
      stated.annotation === hook.stated.annotation &&
      stated.weight === hook.stated.weight &&
      change.key !== hook.change.key;
    if (!isHelm(hook) && group.length > 0 && group.every(joins)) group.push(hook);
    else groups.push([hook]);
  }
  return groups.map((group) => ({ op: "run-hooks", hooks: group }));
}

/** Helm applies `hook-succeeded` once all hooks of the event have run, so that a Job can use an account among them. */
function event(hooks: readonly PlannedHook[]): SchedulePhase[] {
  return [
    ...running(hooks),
    ...deleting(
      hooks.filter((hook) => isHelm(hook) && hook.deletedOn.success),
      "done",
    ),
  ];
}

/** Whether the object is the Namespace or the CRD of one of the hooks. */
function holdsAny(container: KubeObject, { ref }: PlannedChange, hooks: readonly PlannedHook[]): boolean {
  if (isNamespace(ref)) return hooks.some(({ change }) => change.ref.namespace === ref.name);
  return (
    definesKind(container) && hooks.some(({ change }) => groupKind(change.ref) === definedKind(container))
  );
}

function without(phases: readonly SchedulePhase[], moved: ReadonlySet<PlannedChange>): SchedulePhase[] {
  return phases.flatMap((phase) => {
    if (!("changes" in phase)) return phase;
    const changes = phase.changes.filter((change) => !moved.has(change));
    return changes.length > 0 ? ({ ...phase, changes } as SchedulePhase) : [];
  });
}

/** The members that are written ahead of the hooks: what a hook cannot exist without, and a chart's new CRDs. */
function neededBy(phases: readonly SchedulePhase[], hooks: readonly PlannedHook[]): PlannedWrite[] {
  return phases
    .flatMap((phase) => (phase.op === "write" ? phase.changes : []))
    .filter(
      (change) =>
        change.action === "create" &&
        (holdsAny(change.manifest, change, hooks) || (hasCrdMark(change.manifest) && hooks.some(isHelm))),
    );
}

function writing(changes: readonly PlannedWrite[]): SchedulePhase[] {
  const keys = changes.filter(({ manifest }) => definesKind(manifest)).map(({ key }) => key);
  return [
    ...(changes.length > 0 ? [{ op: "write", changes, provisional: new Set<string>() } as const] : []),
    ...(keys.length > 0 ? [{ op: "wait", until: "ready", keys } as const] : []),
  ];
}

function pruning(changes: readonly PlannedPrune[]): SchedulePhase[] {
  return changes.length > 0 ? [...prunePhases(changes), GONE] : [];
}

/** A Namespace or a CRD goes after the hooks that it may hold. */
function clearing(hooks: readonly PlannedHook[]): SchedulePhase {
  const rank = ({ change }: PlannedHook): number => Number(isContainer(change.manifest));
  return { op: "clear-hooks", hooks: hooks.toReversed().sort((a, b) => rank(a) - rank(b)) };
}

/** A `Sync` hook starts once its wave is written and the earlier ones are ready. */
function amongWaves(
  phases: readonly SchedulePhase[],
  hooks: readonly PlannedHook[],
  { objects, waves }: Scheduling,
): SchedulePhase[] {
  const waveOf = ({ key }: { key: string }): Wave["wave"] => (waves.get(key) ?? PLAIN).wave;
  const result = [...phases];
  for (const phase of running(hooks)) {
    const wave = (phase.op === "run-hooks" && phase.hooks[0]?.stated.weight) || 0;
    const at = result.findLastIndex(
      (each) =>
        each.op === "run-hooks" ||
        ((each.op === "write" || each.op === "recreate-around-pods") &&
          each.changes.some((change) => waveOf(change) <= wave)),
    );
    const keys = objects.filter((each) => waveOf(each) < wave).map(({ key }) => key);
    result.splice(
      at + 1,
      0,
      ...(keys.length > 0 ? [{ op: "wait", until: "ready", keys } as const] : []),
      phase,
    );
  }
  return result;
}

export function withHookPhases(
  schedule: Schedule,
  hooks: readonly PlannedHook[],
  scheduling: Scheduling,
  planning: Planning,
): Schedule {
  if (hooks.length === 0) return schedule;
  const { stack, prunes } = scheduling;
  const endsStack = planning.request.after === "delete-record";
  const at = (timing: string): PlannedHook[] => hooks.filter(({ event }) => TIMING[event] === timing);
  const [after, onFailure] = [at("after"), at("on-failure")];
  const opening = schedule.locked.filter(
    ({ op }, index) => op === "mark-namespace" || index < (schedule.beforeHooks ?? 0),
  );
  const others = schedule.locked.slice(opening.length);
  const first = neededBy(others, at("before"));
  const second = neededBy(others, at("during")).filter((change) => !first.includes(change));
  const old = prunes.filter((prune) => isOldHookObject(prune, planning) && !isContainer(prune.live));
  // Two migrations must not run at once, whatever their names.
  const overlapping = old.filter(({ live }) => isStillRunning(live));
  // Today's hooks may still use what earlier ones left, such as an account.
  const last = old.filter((prune) => !overlapping.includes(prune));
  const rest = without(others, new Set([...first, ...second, ...old]));
  // Post hooks count on the members being ready, with or without `--wait`.
  const main = amongWaves(rest, at("during"), scheduling).map((phase) =>
    after.length > 0 && "ifAsked" in phase && phase.ifAsked ? { ...phase, ifAsked: false } : phase,
  );
  const ownRights = new Set(scheduling.staging?.rights?.steps.flat().map(({ key }) => key));
  const isInTheWay = (change: PlannedChange): boolean =>
    ownRights.has(change.key) ||
    (change.action === "delete" &&
      (isRecordNamespace(stack, change.ref) ||
        holdsAny(change.live, change, hooks) ||
        (last.length > 0 && isContainer(change.live))));
  // A delete ahead of a write is no reason to start the last hooks before the members are ready.
  const ready = main.findIndex((phase) => "ifAsked" in phase);
  const end = main.findIndex(
    (phase, index) =>
      index > ready && "changes" in phase && phase.op !== "copy-bindings" && phase.changes.some(isInTheWay),
  );
  const closing = main.splice(end < 0 ? main.length : end);

  const argo = hooks.filter((hook) => !isHelm(hook));
  const succeeding = hooks.filter((hook) => hook.deletedOn.success);
  const locked: SchedulePhase[] = [
    ...opening,
    ...writing(first),
    ...pruning(overlapping.map((prune) => ({ ...prune, foreground: true }))),
    {
      op: "on-failure",
      attempts: [
        deleting(
          hooks.filter((hook) => isHelm(hook) && hook.deletedOn.failure),
          "failed",
        ),
        deleting(succeeding.filter(isHelm), "done"),
        running(onFailure),
        // Argo CD's policies go by how the whole sync ended, and not by the hook's own result.
        deleting(argo.filter(({ deletedOn }) => deletedOn.failure)),
        deleting(
          succeeding.filter((hook) => onFailure.includes(hook)),
          "done",
        ),
      ].filter((phases) => phases.length > 0),
    },
    ...event(at("before")),
    ...writing(second),
    ...main,
    ...event(after),
    ...deleting(succeeding.filter((hook) => !isHelm(hook))),
    ...pruning(last),
    ...(endsStack ? [clearing(hooks)] : []),
    ...closing,
  ];
  return { ...schedule, locked };
}
