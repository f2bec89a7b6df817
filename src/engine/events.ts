import type { Problem } from "../core/errors.js";
import type { Change, Plan } from "../core/plan/plan.js";

export type Phase = "locked" | "checking" | "writing" | "waiting" | "pruning";

export type RunEvent =
  /** `detail` says what is being waited for. */
  | {
      readonly type: "progress";
      readonly phase: Phase;
      readonly done: number;
      readonly total: number;
      readonly detail?: string;
    }
  /** A change has been made. */
  | { readonly type: "change"; readonly change: Change }
  /** With `logs`: one line of a container's log, without known sensitive values. */
  | {
      readonly type: "log";
      readonly namespace: string;
      readonly pod: string;
      readonly container: string;
      readonly line: string;
    }
  /** Sent once for each distinct warning. */
  | { readonly type: "warning"; readonly warning: Problem }
  /** An unattended run waited for the lock, and carries out this plan instead. */
  | { readonly type: "replanned"; readonly plan: Plan };

export interface Hooks {
  readonly signal?: AbortSignal;
  readonly onEvent?: (event: RunEvent) => void;
}

export interface PlanHooks extends Hooks {
  /**
   * How long to wait while another run holds the stack's lock; 0 fails at once. Leave it out to
   * plan regardless, with a warning. `execute` waits as long again.
   */
  readonly lockTimeoutMs?: number;
  /** Plans the prunes of what only the old pods of a rollout use. `execute` then waits, as with its own `wait`. */
  readonly wait?: boolean;
}

export interface ExecuteOptions extends Hooks {
  /** Waits until every member is ready, and prunes only then. */
  readonly wait?: boolean;
  /** As the option of a plan, for a plan that was made without it. */
  readonly rollbackOnFailure?: boolean;
  /** The limit on each wait: for readiness, a wave, or a deletion. Five minutes unless given. */
  readonly timeoutMs?: number;
  /**
   * Nobody has read the plan, and it is fresh. Otherwise it is made again first, and refused as
   * stale if it differs.
   */
  readonly unattended?: boolean;
  /** Sends the logs of hooks, and the last lines of containers that crash during a wait, as events. */
  readonly logs?: boolean;
  /** Names this run to others that find the stack locked. */
  readonly holder?: string;
  /** The source commit, for the history. */
  readonly commit?: string;
}
