import { chartCluster } from "../commands/chart-cluster.js";
import { TrueupError } from "../core/errors.js";
import { stackOf } from "../engine/session.js";
import type { ManifestSource, ReadOptions as SourceOptions } from "../manifests/source.js";
import { transportOf } from "./connection.js";
import type { ReadOptions } from "./options.js";

/** The cluster that charts are rendered for, and the namespace of those that name none. */
export function chartOptions(
  sources: readonly ManifestSource[],
  { connection, stack, namespace, signal }: ReadOptions,
): Pick<SourceOptions, "cluster" | "namespace"> {
  if (connection) {
    const transport = transportOf(connection);
    return {
      cluster: chartCluster(transport, { stack, namespace }, { signal }),
      namespace: namespace ?? stackOf(transport, { stack })?.namespace ?? transport.namespace,
    };
  }
  if (stack !== undefined) throw new TrueupError("input", "options.stack needs options.connection");
  // Rendered without its cluster, a chart would generate new passwords and leave out objects that are then pruned.
  if (connection === undefined && sources.some((source) => typeof source !== "string" && "helm" in source)) {
    throw new TrueupError(
      "input",
      "a chart is rendered for a cluster: give options.connection and options.stack, or connection: null for Helm's defaults",
    );
  }
  return { namespace };
}
