import type { Stack } from "../objects/marks.js";
import type { FieldOptions } from "../plan/options.js";
import type { Mode } from "../plan/plan.js";
import { DEFAULT_MANAGER } from "../rules/managers.js";

/** The decisions in which one way of writing objects differs from another. */
export interface FieldPolicy {
  readonly mode: Mode;
  readonly manager: string;
  /** The managers whose fields become ours. Without a list, those of any applier, until our first apply. */
  readonly predecessors?: readonly string[];
  /** Whether a client-side apply's fields become ours, and whether conflicts are judged before that. */
  readonly endsClientSideApply?: "before-conflicts" | "after-conflicts";
  readonly atomicValues: "keep-additions" | "merge-maps" | "replace";
  /** The last-applied annotation alone says what is removed, and the server need not know the schema. */
  readonly threeWayMerge?: boolean;
  /** The last-applied annotation is read on every run, and its changes are not shown. */
  readonly usesLastApplied?: boolean;
  /** What becomes of the last-applied annotation. It is dropped unless this is given. */
  readonly lastApplied?: "write" | "renew" | "take-over";
  /** An annotation that states the same in other bytes is no change. */
  readonly keepsEqualLastApplied?: boolean;
  /** A stack's fields count as another manager's, although they bear our name. */
  readonly sparesStackFields?: boolean;
  /** A change of managedFields alone is an update. */
  readonly writesOwnership?: boolean;
  readonly keepsEmptyMaps?: boolean;
  /** Overwriting another manager's Secret value needs consent, also where the server sees no conflict. */
  readonly protectsSecretValues?: boolean;
  /** A value that another manager has changed for good stays, instead of needing a recreate. */
  readonly keepsOneWayValues?: boolean;
  readonly reportsSharedFields?: boolean;
}

export const SET: FieldPolicy = {
  mode: "set",
  manager: DEFAULT_MANAGER,
  atomicValues: "keep-additions",
  keepsEmptyMaps: true,
  protectsSecretValues: true,
  keepsOneWayValues: true,
  reportsSharedFields: true,
};
export const MERGE: FieldPolicy = { ...SET, mode: "merge" };

/** How a run treats fields. */
export interface Policy extends FieldOptions, FieldPolicy {
  readonly stack: Stack | undefined;
}
