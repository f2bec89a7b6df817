import { resolve } from "node:path";
import { downloadAgents } from "../../cluster/connect.js";
import { stringifyJson } from "../../core/objects/json.js";
import type { Manifest } from "../../core/objects/object.js";
import type { PlanHooks } from "../../engine/events.js";
import { commitOf, type ReadResult, readManifests } from "../../manifests/read.js";
import type { ChartCluster } from "../../manifests/sources/helm/cluster.js";
import type { Job } from "./job.js";
import type { JobRun, Planner } from "./job-run.js";
import { localPaths } from "./local-paths.js";
import { refuseUnchosenTwin } from "./shared-stack.js";
import { FlagUse, substitutesOf } from "./variables.js";

/** Reads under way or done, so that targets with the same sources share one. */
type Reads = Map<string, Promise<ReadResult>>;

function localCommit(job: Job, env: NodeJS.ProcessEnv): Promise<string | undefined> | undefined {
  const [path] = localPaths(job);
  return path === undefined ? undefined : commitOf(resolve(job.folder, path), env);
}

async function clusterFor(
  { connection, plan }: JobRun,
  { options }: Job,
  hooks: PlanHooks,
): Promise<ChartCluster | undefined> {
  const { chartCluster } = await import("../../engine/chart-cluster.js");
  return (
    connection &&
    chartCluster(connection, { stack: plan.stack ?? undefined, cluster: options.cluster }, hooks)
  );
}

/** Reads a job's sources for a run, which gets their warnings and their commit. */
export function readSources(
  run: JobRun,
  job: Job = run.job,
  reads: Reads = new Map(),
  hooks: PlanHooks = { signal: run.invocation.signal },
  flagUse?: FlagUse,
): Promise<readonly Manifest[]> {
  const { env, signal } = run.invocation;
  const { sources, folder: cwd, recursive, skipLinkedFolders, options } = job;
  const charts = sources.some((source) => typeof source !== "string" && "helm" in source);
  const pruning = run.plan.stack !== null && options.prune !== false;
  const substitutes = substitutesOf(job, env);
  const { variables, images } = substitutes;
  const settings = {
    images,
    enableExec: job.enableExec,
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
  const read = charts ? clusterFor(run, job, hooks).then(start) : (reads.get(key) ?? start());
  if (!charts) reads.set(key, read);
  const manifests = read.then((result) => {
    for (const warning of result.warnings) run.warn(warning);
    flagUse?.check(job, substitutes, result.used);
    run.substituted = result.used && { ...substitutes, ...result };
    run.files = result.files;
    run.commit = async () => result.commit ?? localCommit(job, env);
    return result.manifests;
  });
  // The engine may fail before it looks at this.
  manifests.catch(() => {});
  return manifests;
}

/** Plans from each job's sources, which are parsed beside the first requests. */
export function fromSources(): Planner {
  const reads: Reads = new Map();
  const flagUse = new FlagUse();
  return async (connection, hooks, run) => {
    await refuseUnchosenTwin(run, connection);
    const { plan } = await import("../../engine/plan.js");
    return plan(connection, readSources(run, run.job, reads, hooks, flagUse), run.job.options, hooks);
  };
}
