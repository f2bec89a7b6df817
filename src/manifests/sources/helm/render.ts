import type { Manifest } from "../../../core/objects/object.js";
import type { Reading } from "../../reading.js";
import type { HelmSource, ReadOptions } from "../../source.js";
import { manifestsIn } from "./documents.js";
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
  return manifestsIn(await template(source, options, reading), source, reading);
}
