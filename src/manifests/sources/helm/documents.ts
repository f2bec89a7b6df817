import { hookName } from "../../../core/hooks/stated.js";
import { HELM_HOOK, hookAnnotationsOf } from "../../../core/objects/lifecycle-hooks.js";
import { CHART_CRD } from "../../../core/objects/marks.js";
import { type Manifest, withMetadata } from "../../../core/objects/object.js";
import { isCrdsFile } from "../../../core/plan/chart-crds.js";
import type { Sink } from "../../objects.js";
import type { Reading } from "../../reading.js";
import { type HelmSource, redactUrl } from "../../source.js";
import { documentsOf } from "./source-comments.js";

/** The objects in Helm's output that are to be written. `reading` gets the problems, and none of the objects. */
export async function manifestsIn(output: string, chart: HelmSource, reading: Reading): Promise<Manifest[]> {
  const manifests: Manifest[] = [];
  const sink: Sink = {
    add: (manifest) => {
      if (isCrdsFile(manifest.source.file)) manifests.push(inReleaseNamespace(withCrdMark(manifest), chart));
      else if (passesHookPolicy(manifest, chart, reading))
        manifests.push(inReleaseNamespace(manifest, chart));
    },
    problem: (problem) => reading.problem(problem),
  };
  for (const { file, text } of documentsOf(output, redactUrl(chart.helm))) {
    reading.parsePiece({ text, line: 1 }, `${file} (rendered)`, sink, { lastKeyWins: true });
    if (reading.turnIsOver()) await reading.pause();
  }
  return manifests;
}

/** `helm install` puts what names no namespace into the release's. */
function inReleaseNamespace(manifest: Manifest, { namespace }: HelmSource): Manifest {
  if (!namespace || manifest.object.metadata.namespace) return manifest;
  return { ...manifest, object: withMetadata(manifest.object, { namespace }) };
}

/** The mark goes into the cluster, so that a later run knows the object's origin without the chart. */
export function withCrdMark(manifest: Manifest): Manifest {
  const annotations = { ...manifest.object.metadata.annotations, [CHART_CRD]: "true" };
  return { ...manifest, object: withMetadata(manifest.object, { annotations }) };
}

/** Whether a rendered object goes to the planner. A test never does. */
function passesHookPolicy({ object, source }: Manifest, chart: HelmSource, reading: Reading): boolean {
  const hook = hookAnnotationsOf(object).find(({ annotation }) => annotation === HELM_HOOK);
  if (!hook) return true;
  const isTest = hook.events.length > 0 && hook.events.every((event) => event === "test");
  if (chart.hooks === "skip" || isTest) return false;
  if (chart.hooks !== "refuse") return true;
  const message = `${hookName(object)} is a Helm hook (${hook.text}), and the chart's source has \`hooks: refuse\`; set \`hooks: run\` to run them or \`hooks: skip\` to leave them out`;
  reading.problem({ message, source });
  return false;
}
