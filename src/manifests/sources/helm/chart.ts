import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { aligned } from "../../../core/generated/renders.js";
import { unsyncedHook } from "../../../core/hooks/stated.js";
import type { Json } from "../../../core/objects/json.js";
import { type Chart, type KubeObject, type Manifest, RENDERED } from "../../../core/objects/object.js";
import type { Sink } from "../../objects.js";
import { Reading } from "../../reading.js";
import { type HelmSource, type ReadOptions, redactUrl } from "../../source.js";
import { parseYamlFile } from "../../yaml/parse.js";
import { manifestsIn } from "./documents.js";
import { checkDottedKeys } from "./dotted-keys.js";
import { renderFailure } from "./failure.js";
import { renderFor } from "./for-cluster.js";
import { template } from "./template.js";
import type { ResolvedChart } from "./values.js";

export async function readChart(source: HelmSource, options: ReadOptions, reading: Reading): Promise<void> {
  // A wrong key often makes the render fail, and then the key is the thing to hear about.
  if (!(await checkDottedKeys(source, options, reading))) return;
  const manifests = await renderChart(source, options, reading);
  if (manifests.every(unsyncedHook)) reading.foundEmpty(`the output of chart ${redactUrl(source.helm)}`);
  const before = reading.manifests.length;
  const chart = chartOf(source, options, manifests, async (members) => {
    // The sources before the chart may define kinds that it looks for.
    const again = new Reading(options.signal);
    for (const manifest of reading.manifests.slice(0, before)) again.add(manifest);
    await readChart(source, { ...options, cluster: options.cluster?.afresh(members) }, again);
    return again.manifests.slice(before);
  });
  for (const [index, manifest] of manifests.entries())
    reading.add({ ...manifest, [RENDERED]: { chart, index } });
}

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

/**
 * The chart whose first render is `first`. It can be rendered again, so that what it generates shows as a difference.
 */
export function chartOf(
  source: HelmSource,
  options: ReadOptions,
  first: readonly Manifest[],
  readAgain: Chart["readAgain"],
): Chart {
  const nextSecond = (Math.floor(Date.now() / 1000) + 1) * 1000;
  const renders: Render[] = [first.map(({ object }) => object)];
  // The first render has reported the chart's problems and warnings.
  const render = (changes: Partial<ReadOptions>): Promise<Manifest[]> =>
    renderChart(source, { ...options, ...changes }, new Reading(options.signal));
  return {
    renders,
    readAgain,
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
        readAgain,
      );
    },
  };
}

/** This offset makes a chart's `now` differ from the first render's in every part, from the second to the year. */
const AHEAD_SECONDS = ((408 * 24 + 13) * 60 + 17) * 60 + 23;

/** Writes a time zone that is far ahead of UTC in the format of RFC 8536, and returns the `TZ` that makes Go use it. */
async function zoneAhead(folder: string): Promise<string> {
  const name = Buffer.from("AHD\0");
  // The header ends with the counts of offsets and of their names' bytes. One offset of six bytes follows.
  const head = Buffer.alloc(50);
  head.write("TZif");
  head.writeUInt32BE(1, 36);
  head.writeUInt32BE(name.length, 40);
  head.writeInt32BE(AHEAD_SECONDS, 44);
  const file = join(folder, "zone");
  await writeFile(file, Buffer.concat([head, name]));
  return file;
}

/**
 * Renders a chart once. Calls with the same `options` may run side by side, and differ only in what the
 * chart generates. `reading` gets the problems and is charged for the output, but gets none of the objects.
 */
async function renderChart(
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
