import type { Connection } from "../cluster/transport.js";
import { chartCluster } from "../commands/chart-cluster.js";
import { groupBy } from "../core/collections.js";
import { inputError } from "../core/errors.js";
import { stringifyJson } from "../core/objects/json.js";
import { type Manifest, RENDERED } from "../core/objects/object.js";
import type { PlanOptions } from "../core/plan/options.js";
import type { PlanHooks } from "../engine/events.js";
import { stackOf } from "../engine/session.js";
import { readManifests } from "../manifests/read.js";
import { hasSourceOf, type ManifestSource, type ReadOptions as SourceOptions } from "../manifests/source.js";
import type { ChartCluster } from "../manifests/sources/helm/cluster.js";
import { transportOf } from "./connection.js";
import { manifestsOf } from "./manifests.js";
import type { ReadOptions } from "./options.js";

/** The cluster that charts are rendered for, and the namespace of those that name none. */
export function chartOptions({
  connection,
  stack,
  namespace,
  signal,
}: ReadOptions): Pick<SourceOptions, "cluster" | "namespace"> {
  if (connection) {
    const transport = transportOf(connection);
    return {
      cluster: chartCluster(transport, { stack, namespace }, { signal }),
      namespace: namespace ?? stackOf(transport, { stack })?.namespace ?? transport.namespace,
    };
  }
  if (stack !== undefined) throw inputError("options.stack needs options.connection");
  return { namespace };
}

/** The charts of one `readManifests` that was not told of a cluster. */
interface OfflineCharts {
  /** The objects as they were rendered, since the program may edit them in place. */
  readonly text: string;
  readonly renderFor: (cluster: ChartCluster) => Promise<readonly Manifest[]>;
}

/** The key is each rendered object and its chart, so that a copy of either the manifest or the object is still known. */
const offlineCharts = new WeakMap<object, OfflineCharts>();

const textOf = (manifests: readonly Manifest[]): string =>
  stringifyJson(manifests.map(({ object }) => object));

/** Lets `plan` render the charts among these manifests again, for its cluster. */
export function rememberOfflineCharts(
  read: readonly Manifest[],
  sources: readonly ManifestSource[],
  options: SourceOptions,
): void {
  const manifests = read.filter((each) => each[RENDERED]);
  const charts = sources.filter((source) => hasSourceOf([source], "helm"));
  const renderFor = async (cluster: ChartCluster): Promise<readonly Manifest[]> =>
    (await readManifests(charts, { ...options, signal: undefined, cluster })).manifests;
  const offline = { text: textOf(manifests), renderFor };
  for (const each of manifests)
    for (const key of [each.object, each[RENDERED]?.chart ?? each]) offlineCharts.set(key, offline);
}

/**
 * Checks and copies the objects, with each chart as this cluster renders it. Without its cluster a chart generates new
 * passwords, and leaves out objects that would then be pruned.
 */
export function withChartsRenderedFor(
  connection: Connection,
  given: readonly object[],
  options: PlanOptions,
  hooks: PlanHooks,
): Manifest[] | Promise<Manifest[]> {
  const offlineOf = (item: Partial<Manifest>): OfflineCharts | undefined =>
    offlineCharts.get(item[RENDERED]?.chart ?? item.object ?? item);
  const groups = [...groupBy(given, offlineOf)];
  if (groups.every(([offline]) => !offline)) return manifestsOf(given);
  const rendered = groups.map(async ([offline, items]) => {
    // The copy is made before the first wait, since the program may go on to edit its objects.
    const manifests = manifestsOf(items);
    if (!offline) return manifests;
    const fresh = await offline.renderFor(chartCluster(connection, options, hooks));
    if (textOf(manifests) === offline.text) return fresh;
    if (textOf(fresh) === offline.text) return manifests;
    throw inputError(
      "a chart renders differently for this cluster, and its objects were changed after reading. Give readManifests options.connection and options.stack.",
    );
  });
  return Promise.all(rendered).then((all) => all.flat());
}
