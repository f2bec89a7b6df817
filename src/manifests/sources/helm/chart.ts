import { RENDERED } from "../../../core/objects/object.js";
import { unsyncedHook } from "../../../core/plan/unsynced-hooks.js";
import type { Reading } from "../../reading.js";
import { redactUrl } from "../../redact.js";
import type { HelmSource, ReadOptions } from "../../source.js";
import { chartOf } from "./again.js";
import { checkDottedKeys } from "./dotted-keys.js";
import { renderChart } from "./render.js";

export async function readChart(source: HelmSource, options: ReadOptions, reading: Reading): Promise<void> {
  // A wrong key often makes the render fail, and then the key is the thing to hear about.
  if (!(await checkDottedKeys(source, options, reading))) return;
  const manifests = await renderChart(source, options, reading);
  if (manifests.every(unsyncedHook)) reading.foundEmpty(`the output of chart ${redactUrl(source.helm)}`);
  const chart = chartOf(source, options, manifests);
  for (const [index, manifest] of manifests.entries())
    reading.add({ ...manifest, [RENDERED]: { chart, index } });
}
