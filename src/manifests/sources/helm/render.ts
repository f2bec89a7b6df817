import type { Manifest } from "../../../core/objects/object.js";
import type { Sink } from "../../objects.js";
import type { Reading } from "../../reading.js";
import type { HelmSource, ReadOptions } from "../../source.js";
import { manifestsIn } from "./documents.js";
import { renderFailure } from "./failure.js";
import { renderFor } from "./for-cluster.js";
import { template } from "./template.js";
import type { ResolvedChart } from "./values.js";

/**
 * Renders a chart once. Calls with the same `options` may run side by side, and differ only in what the
 * chart generates. `reading` gets the problems and is charged for the output, but gets none of the objects.
 */
export async function renderChart(
  source: ResolvedChart,
  options: ReadOptions,
  reading: Reading,
): Promise<Manifest[]> {
  const { substitution, literals, sensitiveValues = [] } = source;
  const rendered = await render(source, options, reading);
  const marked =
    sensitiveValues.length > 0
      ? (await import("./sensitive.js")).markSensitive(rendered, sensitiveValues)
      : rendered;
  if (!substitution) return marked;
  const manifests: Manifest[] = [];
  const sink: Sink = {
    add: (manifest) => manifests.push(manifest),
    problem: (found) => reading.problem(found),
  };
  for (const manifest of marked) substitution.inManifest(manifest, sink, literals);
  return manifests;
}

async function render(source: HelmSource, options: ReadOptions, reading: Reading): Promise<Manifest[]> {
  if (!options.cluster) {
    const { output, stderr } = await template(source, options, reading);
    if (output === undefined) throw await renderFailure(source, options.cwd, stderr);
    return manifestsIn(output, source, reading);
  }
  const { output, sensitiveValues } = await renderFor(options.cluster, source, options, reading);
  const manifests = await manifestsIn(output, source, reading);
  return sensitiveValues.length > 0 ? manifests.map((each) => ({ ...each, sensitiveValues })) : manifests;
}
