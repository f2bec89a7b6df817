import { CHART_CRD } from "../../../core/objects/marks.js";
import { type Manifest, withMetadata } from "../../../core/objects/object.js";

/** The arguments that make `helm template` print the files in a chart's `crds/` folders. */
export const CRD_ARGS: readonly string[] = ["--include-crds"];

/** The mark goes into the cluster, so that a later run knows the object's origin without the chart. */
export function withCrdMark(manifest: Manifest): Manifest {
  const annotations = { ...manifest.object.metadata.annotations, [CHART_CRD]: "true" };
  return { ...manifest, object: withMetadata(manifest.object, { annotations }) };
}
