import type { Client } from "../../cluster/client.js";
import { keyOf, kindOf, refOf } from "../../core/objects/object.js";
import { FROM_CRDS, hasCrdMark, isChartCrd } from "../../core/plan/chart-crds.js";
import type { PruneCandidate } from "../../core/plan/snapshot.js";
import type { StackRecord } from "../../core/record/record.js";
import { CRD } from "../../core/rules/kinds.js";
import { keepMarker } from "../../core/rules/markers.js";
import { latestContent } from "../../inventory/history.js";

/** Spares the CRDs from a chart's `crds/` that lack the mark. Only the stack's history says where they came from. */
export async function sparingChartCrds(
  leaving: readonly PruneCandidate[],
  client: Client,
  record: StackRecord | undefined,
): Promise<readonly PruneCandidate[]> {
  const isInDoubt = ({ live, spared }: PruneCandidate): boolean =>
    !spared && kindOf(live) === CRD && !keepMarker(live) && !hasCrdMark(live);
  if (!record || !leaving.some(isInDoubt)) return leaving;
  const { index } = record;
  // The manifests of a failed run lack the members that it was going to prune.
  const applied = index.revisions.findLast(({ outcome }) => outcome === "applied")?.content;
  const blobs = applied?.id === index.current?.id ? [applied] : [index.current, applied];
  const contents = await Promise.all(
    blobs.map((current) => latestContent(client, { ...record, index: { ...index, current } })),
  );
  const manifests = contents.flatMap((content) => content?.manifests ?? []);
  const keys = new Set(manifests.filter(isChartCrd).map(({ object }) => keyOf(refOf(object))));
  return leaving.map((each) => (keys.has(each.key) ? { ...each, spared: FROM_CRDS } : each));
}
