import type { Client, ClientOptions, DeleteOptions } from "../../cluster/client.js";
import type { Discovery } from "../../cluster/discovery.js";
import type { Connection } from "../../cluster/transport.js";
import type { Stocktaking, Sweeping } from "../../engine/observe/observe.js";
import type { WatchedObject } from "../../engine/wait/wait.js";
import type { StackRecord } from "../../inventory/stack-record.js";
import type { Stage } from "../graph/order.js";
import type { Purpose } from "../guards/guard.js";
import type { Manifest } from "../objects/object.js";
import type { SensitiveValues } from "../objects/sensitive-values.js";
import type { Desired, Observed, PlannedObject, PlannedPrune, Policy } from "./change.js";
import type { Input } from "./desired.js";
import type { FieldRule, PlanOptions } from "./options.js";
import type { Plan } from "./plan.js";
import type { Judge } from "./public-plan.js";

/** The pipeline's input. Every verb is one of these. */
export interface Request {
  readonly purpose: Purpose;
  readonly options: PlanOptions;
  /** A promise lets the files be parsed while the first requests are under way. */
  readonly manifests: readonly Manifest[] | Promise<readonly Manifest[]>;
  /** Those of the manifests that are neither written nor pruned. */
  readonly leftAlone?: ReadonlySet<Manifest>;
  /** Masks from history, which hold beside those of `options` and are not checked for slips. */
  readonly storedMasks?: readonly FieldRule[];
  /** It comes from a saved plan, so no other plan may take its place. */
  readonly reviewed?: true;
  /** The plan as it was saved, which alone knows the generated values among the manifests. */
  readonly saved?: Plan;
  /** It was chosen with this revision as the stack's last, and is stale after another. */
  readonly lastRevision?: number;
  /** Present when the run stands in for `kubectl apply`. */
  readonly kubectl?: Kubectl;
  /** Amends what is asked of an object, once the live one is known. */
  readonly restate?: (observed: Pick<Observed, "desired" | "live">, context: Stocktaking) => Desired;
  /** Says what is to go, where the record alone does not. */
  readonly sweep?: (context: Sweeping) => Promise<readonly PlannedPrune[]>;
  /** What stands in for the record. It grows before the first write, and shrinks once everything has succeeded. */
  readonly parent?: { grow(client: Client): Promise<void>; shrink(client: Client): Promise<void> };
}

export interface Kubectl extends Pick<ClientOptions, "manager" | "validation"> {
  readonly side: NonNullable<Policy["kubectl"]>;
  readonly deletion: Pick<DeleteOptions, "propagation" | "gracePeriodSeconds">;
  /** Whether pruned objects are waited for. */
  readonly waits: boolean;
  readonly subresource?: string;
}

/** A plan with all that carrying it out takes. It holds Secret values. */
export interface PreparedPlan {
  readonly plan: Plan;
  readonly connection: Connection;
  readonly request: Request;
  readonly lockTimeoutMs: number | undefined;
  readonly discovery: Discovery;
  readonly record: StackRecord | undefined;
  readonly input: Input;
  readonly guardContext: Judge;
  /** The manifests as they are planned, with a chart's generated values. */
  readonly manifests: readonly Manifest[];
  /** What `hideInText` takes out of anything that this run shows. */
  readonly sensitiveValues: SensitiveValues;
  readonly steps: readonly PlannedObject[];
  readonly stages: readonly Stage[];
  readonly prunes: readonly (readonly PlannedPrune[])[];
  /** What wanted objects depend on outside the input, by key. */
  readonly outside: ReadonlyMap<string, WatchedObject>;
  /** The keys of the record's entries that no longer stand for an object of their own. */
  readonly forgotten: ReadonlySet<string>;
}

/** Whether the plan deletes the stack's record and history, for which no change stands. */
export function endsStack({ request, record }: PreparedPlan): boolean {
  return request.purpose.kind === "delete" && record?.secret !== undefined;
}
