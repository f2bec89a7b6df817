import type { Verification } from "./change.js";

/** Why a change that the server refuses today will be accepted later in the run, and what has to come first. */
export interface Deferral {
  /** What the plan says about the change. */
  readonly reason: string;
  /** The keys of the writes that are moved ahead of it. */
  readonly after?: readonly string[];
  /** The objects that are deleted ahead of it. */
  readonly deletes?: readonly DeleteFirst[];
  /** The change can be checked as soon as this backend answers. Any other is checked when its turn comes. */
  readonly backend?: DownBackend;
  /** A backend that is down stands in the way too, and is seen to first. */
  readonly also?: Deferral;
  /** `own` keeps it from being checked early, and `last` also puts it after the other writes. */
  readonly turn?: "own" | "last";
  /** What to add to the server's words if it still refuses. */
  readonly advice?: string;
}

/** A delete that comes before a write. */
export interface DeleteFirst {
  readonly key: string;
  readonly reason: string;
  /** The object is of use until it goes. So its delete needs consent, and is undone if the write fails. */
  readonly interrupts: boolean;
  /** It is a webhook that stays in the files, and comes back once these workloads are ready. */
  readonly returnsAfter?: readonly string[];
}

/** What the API server calls, and gets no answer from. */
export interface DownBackend {
  /** The keys of the stack's workloads behind it. */
  readonly workloads: readonly string[];
  /** Names the object that is in the way, and the command that frees it. */
  readonly advice: string;
}

/** The part of a deferral that gets past a backend. */
export function backendPart(deferral: Deferral | undefined): Deferral | undefined {
  return deferral?.backend ? deferral : deferral?.also;
}

export function deferredBy({ reason }: Deferral): Verification {
  return { by: "later", reason };
}
