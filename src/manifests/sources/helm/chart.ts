import { RENDERED } from "../../../core/objects/chart.js";
import type { Reading } from "../../reading.js";
import { redactUrl } from "../../redact.js";
import type { HelmSource, ReadOptions } from "../../source.js";
import { chartOf } from "./again.js";
import { renderChart } from "./render.js";

export async function readChart(source: HelmSource, options: ReadOptions, reading: Reading): Promise<void> {
  const manifests = await renderChart(source, options, reading);
  if (manifests.length === 0) reading.foundEmpty(`the output of chart ${redactUrl(source.helm)}`);
  const chart = chartOf(source, options, manifests);
  for (const [index, manifest] of manifests.entries())
    reading.add({ ...manifest, [RENDERED]: { chart, index } });
}
