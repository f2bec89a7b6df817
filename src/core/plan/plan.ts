import { type ErrorCode, isSafetyStop, type Problem, TrueupError } from "../errors.js";
import type { Json } from "../objects/json.js";
import { groupOf, keyOf, type Source } from "../objects/object.js";
import type { Segment } from "../objects/path.js";

export type Mode = "set" | "merge";
export type Action = "create" | "update" | "recreate" | "delete" | "untrack";

/** A place in an object, and who set it. */
export interface Field {
  /** For people: `spec.containers[web].image`. */
  readonly path: string;
  /** For programs: a string is a key, a number an index, and an object the keys of a list item. */
  readonly segments: readonly Segment[];
  readonly manager?: string;
  /** When that manager last wrote to the object. */
  readonly time?: string;
  /** A chart generates the value or a part of it. In a change, that part is made anew. */
  readonly generated?: true;
  /** On a kept field: its live value cannot go back to the file's, or the file has dropped it and a controller set it too. */
  readonly keptAs?: "one-way" | "controller";
}

export interface FieldChange extends Field {
  readonly before?: Json;
  readonly after?: Json;
  /** The values are secret, so `before` and `after` are left out. */
  readonly sensitive?: true;
  /** `(hidden)` stands for a sensitive value in `before` or `after`. */
  readonly redacted?: true;
  /** Stands in for `before` and `after` on a sensitive field. */
  readonly effect?: "added" | "changed" | "removed";
  /** The server chooses the value when the write is real, so `after` is left out. */
  readonly assigned?: true;
  /** The items of this list change places. `before` and `after` list their keys. */
  readonly reordered?: true;
  /** `merge` would take this field from `manager`. */
  readonly conflict?: true;
}

export interface Block {
  /** A guard's name, or `conflict`. */
  readonly guard: string;
  readonly reason: string;
  /** The flag that lifts the block, such as `--allow data-loss=PersistentVolumeClaim/uploads`. */
  readonly allow: string;
}

export interface Identity {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace?: string;
  readonly name: string;
}

export interface Change extends Identity {
  readonly action: Action;
  /** The live object that the change is bound to. */
  readonly uid?: string;
  readonly source?: Source;
  /** Why, where the fields do not say: `adopted`, `no longer in the files`. */
  readonly reason?: string;
  /** Why the server could not judge this change yet. */
  readonly unverified?: string;
  /** With `rollbackOnFailure`: why an undo would not take all of this change back. */
  readonly irreversible?: string;
  readonly fields: readonly FieldChange[];
  readonly blockedBy: readonly Block[];
  /** Present once the plan has been carried out, in whole or in part. */
  readonly state?: "done" | "failed" | "skipped";
}

/** Fields that stay although the file lacks them or states another value. */
export interface Kept extends Identity {
  readonly fields: readonly Field[];
}

/** One hook at one event. A hook with two events in a run is listed twice. */
export interface Hook {
  /** As Helm or Argo CD spells it: `pre-upgrade`, `PreSync`. */
  readonly event: string;
  readonly kind: string;
  readonly namespace?: string;
  /** For a hook with `generateName`, that prefix until the hook has been started. */
  readonly name: string;
  /** With `rollbackOnFailure`: why an undo does not take it back. */
  readonly irreversible?: string;
  /** Present if a guard blocks it. */
  readonly blockedBy?: readonly Block[];
  /** Present once the plan has been carried out, in whole or in part. */
  readonly state?: "done" | "failed" | "skipped";
}

export type EffectType =
  "restart" | "stale-config" | "no-backend" | "downtime" | "missing-reference" | "pod-refused";
export const EFFECT_TYPES: readonly EffectType[] = [
  "restart",
  "stale-config",
  "no-backend",
  "downtime",
  "missing-reference",
  "pod-refused",
];

/** What the changes do to the running system. The object is the one that suffers, and need not change itself. */
export interface Effect {
  readonly type: EffectType;
  readonly kind: string;
  readonly namespace?: string;
  readonly name: string;
  readonly reason: string;
}

/** What a failed run put back. */
export interface Undo {
  readonly outcome: "applied" | "failed";
  /** The undo's own writes and deletes, in order and without fields. */
  readonly changes: readonly Change[];
  /** The objects whose change stays, in whole or in part. */
  readonly left: readonly (Identity & { readonly reason: string })[];
}

/** A member that has left the files and is not pruned yet, because something that stays uses it. */
export interface Held extends Identity {
  readonly usedBy: readonly Identity[];
}

export type Summary = Readonly<Record<Action | "unchanged" | "blocked", number>>;

export interface ReportedError extends Pick<Problem, "message" | "source"> {
  readonly code: ErrorCode;
}

/** What a run would do, or did. Plain data that holds no Secret value; `-o json` prints it. */
export interface Plan {
  readonly formatVersion: 1;
  /** `NAMESPACE/NAME`, or null without a stack. */
  readonly stack: string | null;
  readonly mode: Mode;
  /** The kubeconfig context. */
  readonly context: string;
  /** `stopped` means for safety, before any change. */
  readonly outcome: "planned" | "applied" | "stopped" | "failed";
  readonly errors: readonly ReportedError[];
  readonly warnings: readonly Problem[];
  /** In the order of execution, without unchanged objects. */
  readonly changes: readonly Change[];
  /** The hooks that the run starts, in order. `SyncFail` hooks come last, and run only after a failure. */
  readonly hooks: readonly Hook[];
  readonly kept: readonly Kept[];
  readonly held: readonly Held[];
  /** The gravest types come first. */
  readonly effects: readonly Effect[];
  /** A blocked change counts as `blocked` and not under its action. */
  readonly summary: Summary;
  /** The revision that the run recorded. */
  readonly revision?: number;
  /** Present once a failed run with `rollbackOnFailure` has begun to put its changes back. */
  readonly undo?: Undo;
}

/** A run that did not finish. Its plan says which changes were made. */
export class RunError extends TrueupError {
  override readonly name: string = "RunError";
  readonly plan: Plan;

  constructor(cause: TrueupError, plan: Plan) {
    super(cause.code, cause.problems, { cause });
    this.plan = endedBy(cause, plan);
  }
}

export function endedBy(error: TrueupError, plan: Plan): Plan {
  const untouched = [...plan.changes, ...plan.hooks].every(
    ({ state }) => state === undefined || state === "skipped",
  );
  return {
    ...plan,
    outcome: isSafetyStop(error.code) && untouched ? "stopped" : "failed",
    errors: error.problems.map(({ ref: _ref, reason: _reason, ...problem }) => ({
      code: error.code,
      ...problem,
    })),
  };
}

/** Whether carrying out the plan changes a member or starts a hook. */
export function hasWork({ changes, hooks }: Plan): boolean {
  return changes.length + hooks.length > 0;
}

export function summarize(changes: readonly Change[], unchanged: number): Summary {
  const summary = { create: 0, update: 0, recreate: 0, delete: 0, untrack: 0, unchanged, blocked: 0 };
  for (const change of changes) summary[change.blockedBy.length > 0 ? "blocked" : change.action]++;
  return summary;
}

export function emptyPlan(about: Pick<Plan, "stack" | "mode" | "context">): Plan {
  const lists = { errors: [], warnings: [], changes: [], hooks: [], kept: [], held: [] };
  return { formatVersion: 1, ...about, outcome: "planned", ...lists, summary: summarize([], 0), effects: [] };
}

export function keyOfChange({ apiVersion, kind, namespace = "", name }: Identity): string {
  return keyOf({ group: groupOf(apiVersion), kind, namespace, name });
}
