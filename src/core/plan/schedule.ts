import { pruneStages, writeStages } from "../graph/order.js";
import type { Wave } from "../graph/waves.js";
import type { HookPhase } from "../hooks/phases.js";
import type { Stack } from "../objects/marks.js";
import { definesKind } from "../rules/kinds.js";
import { isRecordNamespace } from "../rules/namespaces.js";
import { isAdmission } from "../rules/stages.js";
import { type FramedStage, reorder, type Staging } from "../stages/reorder.js";
import type { OwnRights } from "../stages/rights.js";
import type { PlannedRestore } from "../undo/select.js";
import {
  isPrune,
  type PlannedChange,
  type PlannedObject,
  type PlannedPrune,
  type PlannedWrite,
  recordNamespaceIn,
} from "./change.js";
import type { DownBackend } from "./deferral.js";
import { withGrowthPhases } from "./growth.js";

/** One operation, done to its objects side by side. A phase starts when the phase before it has ended. */
export type SchedulePhase =
  /** The record's namespace is created without the stack's marks, and gets them once the record lists it. */
  | { readonly op: "create-namespace" | "mark-namespace"; readonly change: PlannedWrite }
  /** The dry-run that the server could not answer when the plan was made. */
  | { readonly op: "verify"; readonly changes: readonly PlannedWrite[] }
  /** A second look at what the changes would destroy. */
  | { readonly op: "recheck"; readonly changes: readonly PlannedChange[] }
  | {
      readonly op: "write";
      readonly changes: readonly PlannedWrite[];
      /** The keys of the objects that a later write still bears on. The next run asks the server about them. */
      readonly provisional: ReadonlySet<string>;
    }
  /** Deletes or untracks, without waiting for finalizers. */
  | { readonly op: "prune"; readonly changes: readonly PlannedPrune[] }
  /** The two steps in which a StatefulSet's volumes grow. */
  | { readonly op: "grow-claims" | "recreate-around-pods"; readonly changes: readonly PlannedWrite[] }
  /** An undo puts objects back, stage by stage. */
  | { readonly op: "restore"; readonly stages: readonly (readonly PlannedRestore[])[] }
  | HookPhase
  /** Deletes ahead of the changes in `neededBy`, by key. If the run fails before those are made, the objects are put back. */
  | {
      readonly op: "delete-first";
      readonly changes: readonly PlannedChange[];
      readonly neededBy: ReadonlyMap<string, readonly string[]>;
    }
  /** Dry-runs and writes each change by itself, so that one of them can be what admission wants for another. */
  | { readonly op: "verify-and-write"; readonly changes: readonly PlannedWrite[] }
  /** Creates the copies that keep the run's rights while its own bindings are recreated. */
  | { readonly op: "copy-bindings"; readonly changes: readonly PlannedPrune[] }
  /** Deletes what the run's own rights rest on, and those copies, with one request that takes effect for all. */
  | {
      readonly op: "prune-together";
      readonly changes: readonly PlannedPrune[];
      readonly copies: ReadonlySet<string>;
    }
  /** Enters in the record's revision the changes that can be made only after the record is closed. */
  | { readonly op: "announce"; readonly changes: readonly PlannedChange[] }
  | Wait;

export type Wait = { readonly op: "wait" } & (
  | {
      readonly until: "ready";
      readonly keys: readonly string[];
      /**
       * Marks the wait for all members: `true` if only a run with `--wait` does it, `false` if hooks follow.
       * Any other wait is one that the next write needs.
       */
      readonly ifAsked?: boolean;
    }
  /** Nothing uses what is to be pruned, or else it is held. Only a run with `--wait` does this wait. */
  | { readonly until: "unused"; readonly prunes: readonly PlannedPrune[] }
  /** The objects that earlier phases deleted no longer exist. */
  | { readonly until: "gone" }
  /** The managed fields of replaced objects are merged. That goes on beside the phases that follow a write. */
  | { readonly until: "managed-fields-merged" }
  /** The server has loaded the webhooks and policies that were just written. */
  | { readonly until: "admission-loaded" }
  /** No webhook that is down stands before the stack's record. */
  | { readonly until: "record-writable"; readonly backend: DownBackend | undefined }
);

/** Everything that a run does, in order. */
export interface Schedule {
  /** The lock is in the record, which needs its namespace, and an answer from each webhook that has a say in it. */
  readonly beforeLock: readonly SchedulePhase[];
  readonly locked: readonly SchedulePhase[];
  /** The record's namespace cannot go before the record does, nor can the rights that write the record. */
  readonly afterLock: readonly SchedulePhase[];
}

export interface Scheduling {
  readonly objects: readonly PlannedObject[];
  readonly prunes: readonly PlannedPrune[];
  readonly waves: ReadonlyMap<string, Wave>;
  readonly stack: Stack | undefined;
  readonly staging?: Staging;
}

const MERGED: Wait = { op: "wait", until: "managed-fields-merged" };
const GONE: Wait = { op: "wait", until: "gone" };

export function schedule({ objects, prunes: all, waves, stack, staging = {} }: Scheduling): Schedule {
  const stages = reorder(writeStages(objects, waves), all, waves, staging);
  const rights = ownRightsPhases(staging.rights, all);
  const prunes = all.filter(({ key, first }) => !first && !rights.keys.has(key));
  const namespace = stack && recordNamespaceIn(stack, objects);
  const created = namespace?.action === "create" ? [namespace] : [];
  const last = prunes.filter(({ action, ref }) => action === "delete" && isRecordNamespace(stack, ref));
  const keys = objects.map(({ key }) => key);
  const locked: SchedulePhase[] = [
    ...created.map((change) => ({ op: "mark-namespace", change }) as const),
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

function prunePhases(changes: readonly PlannedPrune[]): SchedulePhase[] {
  return [
    { op: "recheck", changes },
    { op: "prune", changes },
  ];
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
