import type { Manifest } from "../../../core/objects/object.js";
import type { Reading } from "../../reading.js";
import type { HelmSource, ReadOptions } from "../../source.js";
import { manifestsIn } from "./documents.js";
import { renderFailure } from "./failure.js";
import { renderFor } from "./for-cluster.js";
import { template } from "./template.js";

/**
 * Renders a chart once. Calls with the same `options` may run side by side, and differ only in what the
 * chart generates. `reading` gets the problems and is charged for the output, but gets none of the objects.
 */
export async function renderChart(
  source: HelmSource,
  options: ReadOptions,
  reading: Reading,
): Promise<Manifest[]> {
  if (!options.cluster) {
    const { output, stderr } = await template(source, options, reading);
    if (output === undefined) throw await renderFailure(source, options.cwd, stderr);
    return manifestsIn(output, source, reading);
  }
  const { output, sensitiveValues } = await renderFor(options.cluster, source, options, reading);
  const manifests = await manifestsIn(output, source, reading);
  return sensitiveValues.length > 0 ? manifests.map((each) => ({ ...each, sensitiveValues })) : manifests;
}
