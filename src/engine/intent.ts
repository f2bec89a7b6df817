import type { Client, ClientOptions, DeleteOptions } from "../cluster/client.js";
import type { Catalog } from "../cluster/discovery.js";
import type { Connection } from "../cluster/transport.js";
import type { Manifest } from "../core/objects/object.js";
import type { SensitiveValues } from "../core/objects/sensitive-values.js";
import type { Judge } from "../core/planning/finalize.js";
import type { Purpose } from "../core/planning/guards/guard.js";
import type { Input } from "../core/planning/input.js";
import type { FieldRule, PlanOptions } from "../core/planning/options.js";
import type { Stage } from "../core/planning/order.js";
import type { Plan } from "../core/planning/plan.js";
import type { DropStep, Policy, Subject, Wanted, WantedStep } from "../core/planning/step.js";
import type { StackRecord } from "../stack/record.js";
import type { Stocktaking, Sweeping } from "./take-stock.js";
import type { Awaited } from "./wait/wait.js";

/** The pipeline's input. Every verb is one of these. */
export interface Intent {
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
  readonly restate?: (subject: Pick<Subject, "wanted" | "live">, context: Stocktaking) => Wanted;
  /** Says what is to go, where the record alone does not. */
  readonly sweep?: (context: Sweeping) => Promise<readonly DropStep[]>;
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
export interface Prepared {
  readonly plan: Plan;
  readonly connection: Connection;
  readonly intent: Intent;
  readonly lockTimeoutMs: number | undefined;
  readonly catalog: Catalog;
  readonly record: StackRecord | undefined;
  readonly input: Input;
  readonly judge: Judge;
  /** The manifests as they are planned, with a chart's generated values. */
  readonly manifests: readonly Manifest[];
  /** What `hideInText` takes out of anything that this run shows. */
  readonly sensitiveValues: SensitiveValues;
  readonly steps: readonly WantedStep[];
  readonly stages: readonly Stage[];
  readonly drops: readonly (readonly DropStep[])[];
  /** What wanted objects depend on outside the input, by key. */
  readonly outside: ReadonlyMap<string, Awaited>;
  /** The keys of the record's entries that no longer stand for an object of their own. */
  readonly forgotten: ReadonlySet<string>;
}

/** Whether the plan deletes the stack's record and history, for which no change stands. */
export function endsStack({ intent, record }: Prepared): boolean {
  return intent.purpose.kind === "delete" && record?.secret !== undefined;
}
