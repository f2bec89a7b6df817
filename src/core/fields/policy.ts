import type { Stack } from "../objects/marks.js";
import type { FieldOptions } from "../plan/options.js";
import type { Mode } from "../plan/plan.js";

/** How a command treats fields, where it differs from a stack's `set` and `merge`. */
export interface FieldPolicy {
  readonly manager?: string;
  /** Stands in for this kind of `kubectl apply`: only kubectl's own fields become ours. */
  readonly kubectl?: "client-side" | "server-side";
  /** What becomes of the last-applied annotation. It is dropped unless this is given. */
  readonly lastApplied?: "write" | "renew" | "take-over";
  /** An annotation that states the same in other bytes is no change. */
  readonly keepsEqualLastApplied?: boolean;
}

/** How a run treats fields. */
export interface Policy extends FieldOptions, FieldPolicy {
  readonly mode: Mode;
  readonly manager: string;
  readonly stack: Stack | undefined;
}
