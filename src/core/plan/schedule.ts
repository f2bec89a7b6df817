import { pruneStages, type Wave, writeStages } from "../graph/order.js";
import type { Stack } from "../objects/marks.js";
import { definesKind, isRecordNamespace } from "../rules/kinds.js";
import { isAdmission } from "../rules/stages.js";
import { type FramedStage, reorder, type Staging } from "../stages/reorder.js";
import type { OwnRights } from "../stages/rights.js";
import {
  isPrune,
  type PlannedChange,
  type PlannedObject,
  type PlannedPrune,
  type PlannedWrite,
  recordNamespaceIn,
} from "./change.js";
import { withGrowthPhases } from "./growth.js";
import { GONE, prunePhases, type Schedule, type SchedulePhase, type Wait } from "./phase.js";

export interface Scheduling {
  readonly objects: readonly PlannedObject[];
  readonly prunes: readonly PlannedPrune[];
  readonly waves: ReadonlyMap<string, Wave>;
  readonly stack: Stack | undefined;
  readonly staging?: Staging;
}

const MERGED: Wait = { op: "wait", until: "managed-fields-merged" };

export function schedule({ objects, prunes: all, waves, stack, staging = {} }: Scheduling): Schedule {
  const stages = reorder(writeStages(objects, waves), all, waves, staging);
  const rights = ownRightsPhases(staging.rights, all);
  const prunes = all.filter(({ key, first }) => !first && !rights.keys.has(key));
  const namespace = stack && recordNamespaceIn(stack, objects);
  const created = namespace?.action === "create" ? [namespace] : [];
  const last = prunes.filter(({ action, ref }) => action === "delete" && isRecordNamespace(stack, ref));
  const keys = objects.map(({ key }) => key);
  const beforeHooks = writePhases(stages.beforeHooks, created).flatMap(withGrowthPhases);
  const locked: SchedulePhase[] = [
    ...created.map((change) => ({ op: "mark-namespace", change }) as const),
    ...beforeHooks,
    ...rights.first,
    ...writePhases(stages.locked, created).flatMap(withGrowthPhases),
    MERGED,
    { op: "wait", until: "ready", keys, ifAsked: true },
    ...(stack && objects.length > 0 && prunes.length > 0
      ? [{ op: "wait", until: "unused", prunes } as const]
      : []),
    ...pruneStages(prunes.filter((each) => !last.includes(each))).flatMap((stage) => [
      ...prunePhases(stage),
      GONE,
    ]),
    ...(staging.overRecord ?? [])
      .slice(0, 1)
      .map((backend) => ({ op: "wait", until: "record-writable", backend }) as const),
    ...rights.locked,
    // The record outlives the request to delete its namespace, so that a run killed before then can be repeated.
    ...prunePhases(last),
  ];
  return {
    beforeLock: [
      ...created.map((change) => ({ op: "create-namespace", change }) as const),
      ...writePhases(stages.beforeLock, created),
    ].filter(hasWork),
    locked: locked.filter(hasWork),
    ...(beforeHooks.some(hasWork) && { beforeHooks: beforeHooks.filter(hasWork).length + created.length }),
    afterLock: [...(last.length > 0 ? [GONE] : []), ...rights.afterLock].filter(hasWork),
  };
}

function writePhases(
  stages: readonly FramedStage[],
  alreadyWritten: readonly PlannedWrite[],
): SchedulePhase[] {
  const due = new Set(stages.flatMap(({ changes }) => changes.map(({ key }) => key)));
  for (const { key } of alreadyWritten) due.delete(key);
  const isWaiting = ({ needs = [] }: PlannedWrite): boolean => needs.some((key) => due.has(key));
  const isHeldBack = ({ deferral }: PlannedWrite): boolean =>
    deferral !== undefined &&
    (!deferral.backend || deferral.turn !== undefined || (deferral.after ?? []).some((key) => due.has(key)));
  const unverified = new Set(
    stages
      .flatMap(({ changes }) => changes)
      .filter(({ key, verification }) => due.has(key) && verification.by === "later"),
  );

  const lastWriting = stages.findLastIndex(({ changes }) => changes.length > 0);
  const isLast = ({ deferral }: PlannedWrite): boolean => deferral?.turn === "last";

  return stages.flatMap((stage, index): SchedulePhase[] => {
    const changes = stage.changes.filter(({ key }) => due.has(key));
    const inStage = new Set(changes);
    // A change is verified as early as its prerequisites allow, so that a refusal finds little written.
    const verifiable = [...unverified].filter(
      (change) => inStage.has(change) || (changes.length > 0 && !isWaiting(change) && !isHeldBack(change)),
    );
    for (const change of verifiable) unverified.delete(change);
    const provisional = new Set(changes.filter(isWaiting).map(({ key }) => key));
    for (const { key } of changes) due.delete(key);
    const admission = changes.some(({ manifest }) => isAdmission(manifest));
    const definitions = changes.filter(({ manifest }) => definesKind(manifest)).map(({ key }) => key);
    return [
      { op: "wait", until: "ready", keys: stage.awaits },
      // A new webhook must not get a say in a write that was dry-run without it.
      ...(admission ? [MERGED] : []),
      ...(stage.before ?? []),
      { op: "verify", changes: verifiable.filter((change) => !isLast(change)) },
      { op: "recheck", changes: changes.filter(({ live }) => live) },
      { op: "write", changes: changes.filter((change) => !isLast(change)), provisional },
      { op: "verify-and-write", changes: changes.filter(isLast) },
      { op: "wait", until: "ready", keys: definitions },
      ...(admission && (stage.after?.length || index < lastWriting)
        ? [{ op: "wait", until: "admission-loaded" } as const]
        : []),
      ...(stage.after ?? []),
    ];
  });
}

/** What the run's own rights rest on goes after all else, and after the record if that needs them too. */
function ownRightsPhases(rights: OwnRights | undefined, prunes: readonly PlannedPrune[]) {
  const copies = new Set(rights?.copies.map(({ key }) => key));
  // A prune that has turned out to be spared keeps its place.
  const deleted = new Set([
    ...copies,
    ...prunes.filter(({ action }) => action === "delete").map(({ key }) => key),
  ]);
  const steps = (rights?.steps ?? []).map((step) =>
    step.filter((each) => !isPrune(each) || deleted.has(each.key)),
  );
  const changes = steps.flat().filter(({ key }) => !copies.has(key));
  const phases = steps.flatMap((step): SchedulePhase[] => [
    {
      op: "write",
      changes: step.filter((each): each is PlannedWrite => !isPrune(each)),
      provisional: new Set(),
    },
    { op: "prune-together", changes: step.filter(isPrune), copies },
  ]);
  const first: SchedulePhase[] = [{ op: "copy-bindings", changes: rights?.copies ?? [] }];
  const locked: SchedulePhase[] = [
    { op: "recheck", changes },
    ...(rights?.holdRecord ? [{ op: "announce", changes } as const] : phases),
  ];
  return {
    first,
    locked,
    afterLock: rights?.holdRecord ? phases : [],
    keys: new Set(steps.flat().map(({ key }) => key)),
  };
}

function hasWork(phase: SchedulePhase): boolean {
  return "changes" in phase ? phase.changes.length > 0 : !("keys" in phase) || phase.keys.length > 0;
}

/** The changes in the order in which they are made. */
export function changesIn({ beforeLock, locked, afterLock }: Schedule): PlannedChange[] {
  return [...beforeLock, ...locked, ...afterLock].flatMap((phase): readonly PlannedChange[] => {
    if (phase.op === "create-namespace") return [phase.change];
    if (phase.op === "grow-claims" || phase.op === "recreate-around-pods") return phase.changes;
    if (phase.op === "restore") return phase.stages.flat();
    if (phase.op === "delete-first") return phase.changes.filter(isPrune);
    if (phase.op === "prune-together") return phase.changes.filter(({ key }) => !phase.copies.has(key));
    return phase.op === "write" || phase.op === "verify-and-write" || phase.op === "prune"
      ? phase.changes
      : [];
  });
}

/** The keys of the objects whose readiness the run waits for. */
export function awaitedIn({ locked }: Schedule, asked: boolean): Set<string> {
  return new Set(locked.flatMap((phase) => ("keys" in phase && (asked || !phase.ifAsked) ? phase.keys : [])));
}
