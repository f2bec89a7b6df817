import type { Json } from "../objects/json.js";
import type { Field, Identity, Mode, Plan, Summary } from "./plan.js";

export interface Revision {
  readonly revision: number;
  /** On the server's clock. */
  readonly time: string;
  readonly user: string;
  readonly mode: Mode;
  readonly outcome: "applied" | "failed";
  readonly commit?: string;
  /** The revision that this one returned to. */
  readonly rollbackTo?: number;
  /** The run failed, and its changes were put back. */
  readonly undone?: true;
  readonly summary: Summary;
}

/** One row of `list`. A record that cannot be read has only `stack` and `error`. */
export interface StackInfo {
  readonly stack: string;
  readonly members?: number;
  readonly mode?: Mode;
  readonly last?: Revision;
  readonly lockedBy?: string;
  readonly error?: string;
}

export interface MemberStatus extends Identity {
  readonly health: "ready" | "progressing" | "failed" | "missing";
  readonly reason: string;
  readonly drifted: boolean;
}

/** A plan whose changes are the drift, with the members beside it. */
export interface Status extends Plan {
  readonly members: readonly MemberStatus[];
  /** The last revision failed, and no run has succeeded since. */
  readonly lastRunFailed?: true;
  readonly last?: Revision;
  readonly lockedBy?: string;
}

/** A field with several managers appears once for each; one with none has no `manager`. */
export interface OwnedField extends Field {
  readonly value?: Json;
  readonly sensitive?: true;
}

export interface Owners extends Identity {
  readonly formatVersion: 1;
  readonly fields: readonly OwnedField[];
}
