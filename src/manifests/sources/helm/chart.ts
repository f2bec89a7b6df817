import type { Reading } from "../../reading.js";
import type { HelmSource, ReadOptions } from "../../source.js";
import { renderChart } from "./render.js";

export async function readChart(source: HelmSource, options: ReadOptions, reading: Reading): Promise<void> {
  for (const manifest of await renderChart(source, options, reading)) reading.add(manifest);
}
