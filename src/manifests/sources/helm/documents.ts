import { type Manifest, withMetadata } from "../../../core/objects/object.js";
import { isCrdsFile } from "../../../core/plan/chart-crds.js";
import type { Sink } from "../../objects.js";
import type { Reading } from "../../reading.js";
import { redactUrl } from "../../redact.js";
import type { HelmSource } from "../../source.js";
import { splitStream } from "../../yaml/split.js";
import { withCrdMark } from "./crds.js";
import { passesHookPolicy } from "./hooks.js";

const TEMPLATE_NAME = /^# Source: (.+)\n/;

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
  let file = redactUrl(chart.helm);
  for (const piece of splitStream(output)) {
    const [comment = "", template = file] = TEMPLATE_NAME.exec(piece.text) ?? [];
    file = template;
    const document = { text: piece.text.slice(comment.length), line: 1 };
    reading.parsePiece(document, `${file} (rendered)`, sink, { lastKeyWins: true });
    if (reading.turnIsOver()) await reading.pause();
  }
  return manifests;
}

/** `helm install` puts what names no namespace into the release's. */
function inReleaseNamespace(manifest: Manifest, { namespace }: HelmSource): Manifest {
  if (!namespace || manifest.object.metadata.namespace) return manifest;
  return { ...manifest, object: withMetadata(manifest.object, { namespace }) };
}
