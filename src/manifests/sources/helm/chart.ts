import type { Reading } from "../../reading.js";
import { redactUrl } from "../../redact.js";
import type { HelmSource, ReadOptions } from "../../source.js";
import { renderChart } from "./render.js";

export async function readChart(source: HelmSource, options: ReadOptions, reading: Reading): Promise<void> {
  const manifests = await renderChart(source, options, reading);
  if (manifests.length === 0) reading.foundEmpty(`the output of chart ${redactUrl(source.helm)}`);
  for (const manifest of manifests) reading.add(manifest);
}
