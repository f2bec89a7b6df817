import type { FieldPolicy, Policy } from "../fields/policy.js";
import type { GuardedRequest, GuardSettings } from "../guards/guard.js";
import type { KubeObject, Manifest } from "../objects/object.js";
import type { Entry } from "../record/fingerprint.js";
import type { PlannedPrune } from "./change.js";
import type { Input } from "./desired.js";
import type { FieldRule, PlanOptions } from "./options.js";
import type { Plan } from "./plan.js";

/** Where the objects of earlier runs are found, so that those which the input lacks can be pruned. */
export type Inventory =
  /** The record of `options.stack`. A run without a stack records and prunes nothing. */
  | { readonly type: "stack" }
  /** `parent` is `[RESOURCE[.GROUP]/]NAME`. */
  | { readonly type: "applyset"; readonly parent: string }
  /** The objects of these kinds that match `options.selector` and have the last-applied annotation. */
  | { readonly type: "selector"; readonly kinds: readonly string[]; readonly isDefault: boolean }
  | { readonly type: "none" };

/** What becomes of an object that the inventory lists and the input lacks, unless something spares it. */
type Leaving =
  | { readonly action: "delete"; readonly reason: string }
  /** It joins an ApplySet. `manifests` holds, by key, what its last-applied annotation is to state. */
  | {
      readonly action: "untrack";
      readonly reason: string;
      readonly applySetId: string;
      readonly manifests: ReadonlyMap<string, KubeObject>;
    };

/** The planner's whole input. Each command builds one. */
export interface Request extends GuardedRequest {
  /** A promise lets the files be parsed while the first requests are under way. */
  readonly manifests: readonly Manifest[] | Promise<readonly Manifest[]>;
  readonly options: PlanOptions;
  readonly inventory: Inventory;
  readonly leaving: Leaving;
  readonly fields?: FieldPolicy;
  readonly writes?: { readonly validation?: "Strict" | "Warn" | "Ignore"; readonly subresource?: string };
  readonly deletes?: {
    readonly propagation?: "Background" | "Foreground" | "Orphan";
    readonly gracePeriodSeconds?: number;
    /** `false` does not wait for finalizers. */
    readonly wait?: boolean;
  };
  /**
   * Whose events run. With `delete`, the hooks come from the record. Without this key no hook runs, and the stack
   * keeps the ones that it has. `guards` holds for hooks alone.
   */
  readonly hooks?: { readonly on: "deploy" | "rollback" | "delete"; readonly guards?: GuardSettings };
  /** Every manifest is written like any other: waves, hooks and a chart's `crds/` mean nothing. */
  readonly verbatim?: true;
  /** Nobody is shown the plan's effects, so they are not worked out. */
  readonly withoutEffects?: true;
  /** Those of the manifests that are neither written nor pruned. */
  readonly leftAlone?: ReadonlySet<Manifest>;
  /** Another tool's records, which go after the last write. */
  readonly retired?: readonly PlannedPrune[];
  /** Masks from history, which hold beside those of `options` and are not checked for slips. */
  readonly storedMasks?: readonly FieldRule[];
  /** The input is refused if it is the one that the last undo took back. */
  readonly refusesUndone?: true;
  /** The run waits for its rollouts, so it can prune what only their old pods use. */
  readonly waits?: true;
  /** The manifests are stored ones, which nobody can correct. */
  readonly fromHistory?: true;
  /** The saved plan that was reviewed. No other plan may take its place, and it alone knows the generated values. */
  readonly saved?: Plan;
  /** The stack's last revision when the request was made, if it had one. The request is stale after another. */
  readonly basedOn?: { readonly revision: string | undefined };
}

/** A request with what it comes to on this cluster. */
export interface Planning {
  readonly request: Request;
  /** The request's options, with the field rules that the stack remembers. */
  readonly options: PlanOptions;
  readonly policy: Policy;
  readonly input: Input;
  /** The record's entries, by key. */
  readonly entries: ReadonlyMap<string, Entry>;
}
