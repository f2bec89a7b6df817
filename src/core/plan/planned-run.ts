import type { HookPlan } from "../hooks/planned.js";
import type { KubeObject, Manifest } from "../objects/object.js";
import type { SensitiveValues } from "../objects/sensitive-values.js";
import type { PlannedChange, PlannedObject, PlannedPrune } from "./change.js";
import type { HeldPrune } from "./holds.js";
import type { Plan } from "./plan.js";
import type { Planning } from "./request.js";

/** What the planner has decided. Like the changes in it, it holds Secret values. */
export interface PlannedRun extends Planning {
  /** What people see of the run. */
  readonly plan: Plan;
  /** The manifests as they are planned, with a chart's generated values. */
  readonly manifests: readonly Manifest[];
  /** What `hideInText` takes out of anything that this run shows. */
  readonly sensitiveValues: SensitiveValues;
  /** One for each desired object, whether or not it changes. */
  readonly objects: readonly PlannedObject[];
  readonly prunes: readonly PlannedPrune[];
  /** The prunes that are left for a later run. */
  readonly held: readonly HeldPrune[];
  /** What the input holds and what stays in the stack, as manifests and live objects. */
  readonly staying: readonly KubeObject[];
  /** The writes and the prunes, in the order of the run. */
  readonly changes: readonly PlannedChange[];
  /** The keys of the record's entries that no longer stand for an object of their own. */
  readonly forgotten: ReadonlySet<string>;
  readonly hooks?: HookPlan;
}
