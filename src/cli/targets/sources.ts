import { resolve } from "node:path";
import { downloadAgents } from "../../cluster/connect.js";
import type { ChartHooks } from "../../commands/chart-cluster.js";
import { stringifyJson } from "../../core/objects/json.js";
import type { Manifest } from "../../core/objects/object.js";
import { commitOf, type ReadResult, readManifests } from "../../manifests/read.js";
import { hasSourceOf } from "../../manifests/source.js";
import type { ChartCluster } from "../../manifests/sources/helm/cluster.js";
import { refuseSharedStack } from "./overlap.js";
import { localPaths, type Target } from "./target.js";
import type { Planner, TargetRun } from "./target-run.js";
import { FlagUse, substitutesOf } from "./variables.js";

/** Reads under way or done, so that targets with the same sources share one. */
type Reads = Map<string, Promise<ReadResult>>;

function localCommit(target: Target, env: NodeJS.ProcessEnv): Promise<string | undefined> | undefined {
  const [path] = localPaths(target);
  return path === undefined ? undefined : commitOf(resolve(target.folder, path), env);
}

async function clusterFor(
  { connection, plan }: TargetRun,
  { options }: Target,
  hooks: ChartHooks,
): Promise<ChartCluster | undefined> {
  const { chartCluster } = await import("../../commands/chart-cluster.js");
  return (
    connection &&
    chartCluster(connection, { stack: plan.stack ?? undefined, cluster: options.cluster }, hooks)
  );
}

/** Reads a target's sources for a run, which gets their warnings and their commit. */
export function readSources(
  run: TargetRun,
  target: Target = run.target,
  reads: Reads = new Map(),
  hooks: ChartHooks = { signal: run.invocation.signal },
  flagUse?: FlagUse,
): Promise<readonly Manifest[]> {
  const { env, signal } = run.invocation;
  const { sources, folder: cwd, recursive, skipLinkedFolders, options } = target;
  const charts = hasSourceOf(sources, "helm");
  const pruning = run.plan.stack !== null && options.prune !== false;
  const substitutes = substitutesOf(target, env);
  const { variables, images } = substitutes;
  const settings = {
    images,
    enableExec: target.enableExec,
    cwd,
    recursive,
    skipLinkedFolders,
    pruning,
    namespace: charts ? run.namespace : undefined,
  };
  const key = stringifyJson([sources, settings, [...variables]]);
  const stdin = sources.includes("-") ? process.stdin : undefined;
  const start = (cluster?: ChartCluster): Promise<ReadResult> =>
    readManifests(sources, {
      ...settings,
      variables,
      env,
      signal,
      stdin,
      cluster,
      agentFor: downloadAgents(env),
    });
  // A chart's objects depend on the cluster, the user and the stack, so no other target can share them.
  const read = charts ? clusterFor(run, target, hooks).then(start) : (reads.get(key) ?? start());
  if (!charts) reads.set(key, read);
  const manifests = read.then((result) => {
    for (const warning of result.warnings) run.warn(warning);
    flagUse?.check(target, substitutes, result.used);
    run.substituted = result.used && { ...substitutes, ...result };
    run.files = result.files;
    run.commit = async () => result.commit ?? localCommit(target, env);
    return result.manifests;
  });
  // The engine may fail before it awaits the manifests.
  manifests.catch(() => {});
  return manifests;
}

/** Plans from each target's sources, which are parsed beside the first requests. */
export function fromSources(): Planner {
  const reads: Reads = new Map();
  const flagUse = new FlagUse();
  return async (connection, hooks, run) => {
    await refuseSharedStack(run, connection);
    const { planSync } = await import("../../commands/sync.js");
    return planSync(
      connection,
      readSources(run, run.target, reads, hooks, flagUse),
      run.target.options,
      hooks,
    );
  };
}
