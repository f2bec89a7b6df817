// Renders a chart again, so that what it generates shows as a difference.
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { aligned } from "../../../core/generated/renders.js";
import type { Json } from "../../../core/objects/json.js";
import type { Chart, KubeObject, Manifest } from "../../../core/objects/object.js";
import { Reading } from "../../reading.js";
import type { HelmSource, ReadOptions } from "../../source.js";
import { parseYamlFile } from "../../yaml/parse.js";
import { zoneAhead } from "./clock.js";
import { renderChart } from "./render.js";
import type { ResolvedChart } from "./values.js";

type Render = (KubeObject | undefined)[];

async function valuesGiven(source: ResolvedChart, cwd: string): Promise<Json[]> {
  const files = [
    ...(source.fileValues ? [] : (source.values ?? [])).toReversed(),
    join(source.helm, "values.yaml"),
  ];
  // A chart that is no folder has no such file, and Helm has accepted the others.
  const read = (file: string): Promise<Json> =>
    readFile(resolve(cwd, file))
      .then((bytes) => parseYamlFile(bytes, file).value)
      .catch(() => null);
  return [source.set ?? null, source.fileValues ?? null, ...(await Promise.all(files.map(read)))];
}

/** The chart whose first render is `first`. */
export function chartOf(source: HelmSource, options: ReadOptions, first: readonly Manifest[]): Chart {
  const nextSecond = (Math.floor(Date.now() / 1000) + 1) * 1000;
  const renders: Render[] = [first.map(({ object }) => object)];
  // The first render has reported the chart's problems and warnings.
  const render = (changes: Partial<ReadOptions>): Promise<Manifest[]> =>
    renderChart(source, { ...options, ...changes }, new Reading(options.signal));
  return {
    renders,
    values: () => valuesGiven(source, options.cwd),
    async renderAgain(inLaterSecond) {
      // No time zone changes what `unixEpoch` gives.
      if (inLaterSecond)
        await sleep(Math.max(0, nextSecond + 2 - Date.now()), undefined, { signal: options.signal });
      const folder = await mkdtemp(join(tmpdir(), "trueup-"));
      try {
        renders.push(aligned(first, await render({ env: { ...options.env, TZ: await zoneAhead(folder) } })));
      } finally {
        await rm(folder, { recursive: true, force: true });
      }
    },
    async anew() {
      const objects = aligned(first, await render({}));
      return chartOf(
        source,
        options,
        first.map((each, k) => ({ ...each, object: objects[k] ?? each.object })),
      );
    },
  };
}
