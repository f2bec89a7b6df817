import type { PlannedHook } from "../hooks/planned.js";
import type { PlannedRestore } from "../undo/select.js";
import type { DownBackend, PlannedChange, PlannedPrune, PlannedWrite } from "./change.js";

// The phases of a run. `schedule()` places them, and engine/execute/operations.ts carries them out.

export type HookPhase =
  /** Creates the hooks' objects in order, and then waits until all have finished. */
  | { readonly op: "run-hooks"; readonly hooks: readonly PlannedHook[] }
  /** Deletes in order the objects of those hooks that have started and, with `state`, ended so. */
  | {
      readonly op: "delete-hooks";
      readonly hooks: readonly PlannedHook[];
      readonly state?: "done" | "failed";
    }
  /** Deletes what the hooks of a stack's delete have made, unless a guard protects it. */
  | { readonly op: "clear-hooks"; readonly hooks: readonly PlannedHook[] }
  /** Does nothing by itself. If a later phase fails, these run, each whatever became of the one before. */
  | { readonly op: "on-failure"; readonly attempts: readonly (readonly SchedulePhase[])[] };

/** One operation, done to its objects side by side. A phase starts when the phase before it has ended. */
export type SchedulePhase =
  /** The record's namespace is created without the stack's marks, and gets them once the record lists it. */
  | { readonly op: "create-namespace" | "mark-namespace"; readonly change: PlannedWrite }
  /** The dry-run that the server could not answer when the plan was made. */
  | { readonly op: "verify"; readonly changes: readonly PlannedWrite[] }
  /** A second check of what the changes would destroy. */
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
  /**
   * Deletes ahead of the changes in `neededBy`, by key. If the run fails before those are made, the objects are put
   * back.
   */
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
  /** How many of the `locked` phases come before any hook, because they get it past a backend that is down. */
  readonly beforeHooks?: number;
  /** The record's namespace cannot go before the record does, nor can the rights that write the record. */
  readonly afterLock: readonly SchedulePhase[];
}

export const GONE: Wait = { op: "wait", until: "gone" };

export function prunePhases(changes: readonly PlannedPrune[]): SchedulePhase[] {
  return [
    { op: "recheck", changes },
    { op: "prune", changes },
  ];
}
