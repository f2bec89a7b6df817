import type { Policy } from "../fields/policy.js";
import type { KubeObject, Manifest } from "../objects/object.js";
import type { PlannedChange } from "../plan/change.js";
import type { PlanOptions } from "../plan/options.js";
import type { PrunedFields } from "./pruned-fields.js";

/** What would go with an object if it were deleted. Each entry names one thing. */
export interface DeleteImpact {
  /** Claims, volumes and snapshots that the plan does not list by themselves. */
  readonly data: readonly string[];
  /** Objects in a Namespace or of a CRD that are not ours. */
  readonly foreign: readonly string[];
  /** The members of other stacks that the garbage collector would delete. */
  readonly dependents: readonly string[];
  /** What could not be listed, and so may hold any of those. */
  readonly unknownData: readonly string[];
  readonly unknownContents: readonly string[];
  readonly unknownDependents: readonly string[];
}

/** What the cluster and the history say about the plan's updates, by the key of the updated object. */
export interface UpdateFacts {
  readonly prunedFields: ReadonlyMap<string, PrunedFields>;
  /** The last run's manifests. They are read only when it is unclear who wrote a Secret's value. */
  readonly lastManifests: ReadonlyMap<string, Manifest>;
}

/** `except` blocks, but not the changes to the objects with these keys. */
export type GuardSetting = "block" | "warn" | "off" | { readonly except: ReadonlySet<string> };

/** A guard that is not listed blocks, unless it is off by default. */
export type GuardSettings = ReadonlyMap<Guard, GuardSetting>;

/** The part of a request that guards go by. */
export interface GuardedRequest {
  /** With `delete-record`, what the run writes does not become a member. */
  readonly after: "keep-record" | "delete-record";
  readonly guards?: GuardSettings;
  /** The revision that the manifests come from. */
  readonly rollbackTo?: number;
}

export interface GuardContext {
  readonly options: PlanOptions;
  readonly policy: Policy;
  readonly request: GuardedRequest;
  readonly allowances: Allowances;
  readonly emptyInput: boolean;
  readonly emptySources: readonly string[];
  /** How many members the stack has now, and how many of them the plan deletes. */
  readonly members: number;
  readonly deletes: number;
  /** How many of the members are neither deleted, held nor untracked. */
  readonly survivors: number;
  readonly newInDefaultNamespace: ReadonlyMap<string, string>;
  /** By the UID of the object that is deleted. */
  readonly impact: ReadonlyMap<string, DeleteImpact>;
  readonly updates: UpdateFacts;
  /** What stays and uses an object that cannot be held, by the key of that object. */
  readonly users: ReadonlyMap<string, readonly KubeObject[]>;
}

export interface Guard {
  readonly name: string;
  /** The guard judges the plan as a whole, so the flag that we suggest names no object. */
  readonly wholePlan?: true;
  /** The guard checks only the requests that turn it on. */
  readonly offByDefault?: true;
  /** Why the change is blocked, if it is. */
  check(change: PlannedChange, context: GuardContext): string | undefined;
}

export const NAMED = 10;

export function listed(names: readonly string[], count = names.length): string {
  const rest = count - NAMED;
  return names.slice(0, NAMED).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
}

export type Named = Pick<PlannedChange, "key" | "ref" | "resource">;

/** The `--allow` flags of a run, matched against its changes. */
export interface Allowances {
  covers(guard: Guard, change: Named): boolean;
  /** The shortest flag that lifts the guard for this change and no other. */
  flagFor(guard: Guard, change: Named): string;
}
