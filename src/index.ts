// The library: the command's own engine, behind checked arguments and the process's defaults.

import { downloadAgents, connect as openConnection } from "./cluster/connect.js";
import type { ConnectOptions } from "./cluster/options.js";
import { planDelete as planRemoval } from "./commands/delete.js";
import { planSync } from "./commands/sync.js";
import type { Problem } from "./core/errors.js";
import type { PlanOptions } from "./core/plan/options.js";
import type { Plan } from "./core/plan/plan.js";
import type { ExecuteOptions, PlanHooks } from "./engine/events.js";
import { execute as executePlan } from "./engine/execute.js";
import { checked, refuseUnused, SHAPES, variablesOf } from "./library/arguments.js";
import { chartOptions, rememberOfflineCharts, withChartsRenderedFor } from "./library/charts.js";
import { type Connection, publicConnection, transportOf } from "./library/connection.js";
import type { Manifest } from "./library/manifests.js";
import type { Environment, ReadOptions } from "./library/options.js";
import { preparedFor, publicPlan } from "./library/plans.js";
import { readManifests as readSources } from "./manifests/read.js";
import type { ManifestSource } from "./manifests/source.js";

export type { ConnectOptions, RequestLog } from "./cluster/options.js";
export { type ErrorCode, type Problem, TrueupError } from "./core/errors.js";
export type { Json, JsonObject } from "./core/objects/json.js";
export type { Ref, Source } from "./core/objects/object.js";
export type { Segment } from "./core/objects/path.js";
export type { CustomReadiness, FieldOptions, FieldRule, PlanOptions } from "./core/plan/options.js";
export {
  type Action,
  type Block,
  type Change,
  type Effect,
  type EffectType,
  type Field,
  type FieldChange,
  type Held,
  type Hook,
  type Identity,
  type Kept,
  type Mode,
  type Plan,
  type ReportedError,
  RunError,
  type Summary,
  type Undo,
} from "./core/plan/plan.js";
export type { ExecuteOptions, Hooks, Phase, PlanHooks, RunEvent } from "./engine/events.js";
export type { ExecSource, GitSource, HelmSource, ManifestSource, PathSource } from "./manifests/source.js";
export type { Connection, Environment, Manifest, ReadOptions };

export interface ReadResult {
  readonly manifests: readonly Manifest[];
  readonly warnings: readonly Problem[];
  /** The commit of the first git source. */
  readonly commit?: string;
}

/** Reads files, folders, URLs, git repositories, kustomizations, charts and generators. Every problem is in one error. */
export async function readManifests(
  sources: readonly ManifestSource[],
  options: ReadOptions = {},
): Promise<ReadResult> {
  checked("sources", sources, SHAPES.sources);
  const {
    cwd = process.cwd(),
    env = process.env,
    recursive,
    signal,
    images,
    enableExec,
  } = checked("options", options, SHAPES.read);
  // Whether a stack will be pruned is not known yet, so a subfolder is never left out unasked.
  const settings = {
    ...chartOptions(options),
    recursive,
    signal,
    cwd,
    env,
    variables: variablesOf(options),
    images,
    enableExec,
    pruning: true,
    agentFor: downloadAgents(env),
  };
  const { manifests, warnings, commit, used } = await readSources(sources, settings);
  refuseUnused(options, used);
  if (options.connection === undefined) rememberOfflineCharts(manifests, sources, settings);
  return { manifests, warnings, commit };
}

/** Selects a cluster and a user as kubectl does. Nothing is sent until the first plan. */
export async function connect(options: ConnectOptions & Environment = {}): Promise<Connection> {
  const { cwd = process.cwd(), env = process.env, ...rest } = checked("options", options, SHAPES.connect);
  return publicConnection(await openConnection(rest, { cwd, env, interactive: false }));
}

/**
 * Works out what it takes to make the cluster match the objects, and writes nothing. Each is a Kubernetes
 * object or a `Manifest`. A plan that a guard blocks is returned too, with the outcome `stopped`.
 */
export async function plan(
  connection: Connection,
  objects: readonly object[],
  options: PlanOptions & PlanHooks = {},
): Promise<Plan> {
  const { signal, onEvent, lockTimeoutMs, wait, ...rest } = checked("options", options, SHAPES.plan);
  const transport = transportOf(connection);
  const hooks = { signal, onEvent, lockTimeoutMs, wait };
  const manifests = withChartsRenderedFor(
    transport,
    checked("objects", objects, SHAPES.objects),
    rest,
    hooks,
  );
  return publicPlan(await planSync(transport, manifests, rest, hooks));
}

/** Plans the removal of a whole stack, its record included. */
export async function planDelete(
  connection: Connection,
  options: PlanOptions & PlanHooks & { readonly stack: string },
): Promise<Plan> {
  const { signal, onEvent, lockTimeoutMs, wait, ...rest } = checked("options", options, SHAPES.plan);
  return publicPlan(
    await planRemoval(transportOf(connection), rest, { signal, onEvent, lockTimeoutMs, wait }),
  );
}

/**
 * Carries out the very object that `plan` or `planDelete` returned, and resolves to a copy with each change's
 * state. A run that does not finish rejects with a `RunError`.
 */
export async function execute(plan: Plan, options: ExecuteOptions = {}): Promise<Plan> {
  return executePlan(preparedFor(plan), checked("options", options, SHAPES.execute));
}
