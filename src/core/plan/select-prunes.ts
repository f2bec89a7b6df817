import { ruleMatcher } from "../fields/field-rules.js";
import { handoverPatch } from "../fields/kubectl-annotation.js";
import { identityOnly } from "../fields/last-applied.js";
import { CASCADE_EDGES, Graph } from "../graph/graph.js";
import { hasMarks, LEFT_STACK, MEMBER, markedStack, PART_OF, stackText } from "../objects/marks.js";
import { describe, type KubeObject, refOf } from "../objects/object.js";
import { secretsOf } from "../objects/secrecy.js";
import { matches, parseSelector } from "../objects/selector.js";
import { isContainer, isRecordNamespace, isSystemNamespace } from "../rules/kinds.js";
import { keepMarker, otherToolOn } from "../rules/markers.js";
import type { PlannedPrune } from "./change.js";
import { FROM_CRDS, hasCrdMark, leftStackMark, NOT_CREATED } from "./chart-crds.js";
import type { Planning } from "./request.js";
import type { PruneCandidate, Snapshot } from "./snapshot.js";

export interface Selection {
  readonly prunes: readonly PlannedPrune[];
  /** What the input holds and what stays in the stack, as manifests and live objects. */
  readonly staying: readonly KubeObject[];
  /** The keys of the record's entries that no longer stand for an object of their own. */
  readonly forgotten: ReadonlySet<string>;
}

/** Chooses the objects that leave, and for each whether it is deleted or only untracked. */
export function selectPrunes(snapshot: Snapshot, planning: Planning): Selection {
  const { request, options, policy, input, entries } = planning;
  const stated = [...input.desired, ...input.unselected];
  const pruning = options.prune !== false;
  // Two names can lead to one object, as when two groups serve a kind.
  const statedUids = new Set(stated.flatMap(({ key }) => snapshot.live.get(key)?.metadata.uid ?? []));
  const disowned = input.desired.flatMap(({ key, resource }): PruneCandidate | [] => {
    const live = pruning && snapshot.foreignCrds.has(key) && entries.has(key) && snapshot.live.get(key);
    return live ? { key, resource, live, spared: NOT_CREATED } : [];
  });
  const leaving = [
    ...disowned,
    ...snapshot.candidates.filter(({ live }) => !statedUids.has(live.metadata.uid ?? "")),
  ];

  const selector = parseSelector(options.selector ?? "");
  const isPicked = ({ live }: PruneCandidate): boolean => matches(selector, live.metadata.labels);
  const staying = [
    ...stated.flatMap(({ key, manifest }) => [manifest, snapshot.live.get(key) ?? []].flat()),
    ...leaving.filter((each) => !isPicked(each)).map(({ live }) => live),
  ];
  const masked = ruleMatcher(policy.mask);
  const prunes = leaving.filter(isPicked).map(({ key, resource, live, spared }) => {
    const ref = refOf(live);
    const why =
      whySpared(live, planning) ?? input.untracked.get(key) ?? adoptedLater(key, planning) ?? spared;
    return leave({ key, ref, resource, live, masked: masked(ref, resource) }, why, planning);
  });

  const known = new Set([...stated, ...leaving].map(({ key }) => key));
  return {
    prunes: [...sparingOwners(prunes, staying, planning), ...(request.retired ?? [])],
    staying,
    forgotten: new Set(pruning ? [...entries.keys()].filter((key) => !known.has(key)) : []),
  };
}

function adoptedLater(key: string, { request: { rollbackTo }, entries }: Planning): string | undefined {
  const { adoptedIn = 0 } = entries.get(key) ?? {};
  const later = rollbackTo !== undefined && adoptedIn > rollbackTo;
  return later ? `it existed before revision ${adoptedIn} adopted it` : undefined;
}

/** How the object leaves: as the request says, or by losing the stack's marks if there is a reason to spare it. */
function leave(
  object: Omit<PlannedPrune, "action" | "reason">,
  whyToSpare: string | undefined,
  { request: { leaving }, policy }: Pick<Planning, "request" | "policy">,
): PlannedPrune {
  const { key, live, masked } = object;
  const { action, reason } = leaving;
  if (action === "delete" && !whyToSpare) return { ...object, action, reason };
  const spared = { ...object, action: "untrack", spared: true, reason: whyToSpare ?? reason } as const;
  if (!policy.stack || !hasMarks(live, policy.stack)) return { ...spared, patch: undefined };
  if (action === "delete") {
    const left = hasCrdMark(live) && { [LEFT_STACK]: leftStackMark(live, policy.stack) };
    const annotations = { [MEMBER]: null, ...left };
    return { ...spared, patch: { metadata: { labels: { [PART_OF]: null }, annotations } } };
  }

  const manifest = leaving.manifests.get(key);
  // History cannot say whether a key came from `data` or `stringData`, and a wrong guess has kubectl empty the Secret.
  const stated = manifest && secretsOf([manifest, live], masked).length === 0 ? manifest : identityOnly(live);
  // kubectl would not spare an object of its ApplySet, so a spared object does not join.
  const patch = handoverPatch(live, stated, whyToSpare ? null : leaving.applySetId);
  return whyToSpare
    ? { ...spared, reason: `left out of the ApplySet: ${whyToSpare}`, patch }
    : { ...object, action, reason, patch };
}

/** Why this object may not be deleted, judged by itself. */
function whySpared(
  live: KubeObject,
  { request, policy }: Pick<Planning, "request" | "policy">,
): string | undefined {
  const { stack } = policy;
  if (stack && !hasMarks(live, stack)) {
    const other = markedStack(live);
    return other && other !== stackText(stack)
      ? `now belongs to stack ${other}`
      : "does not carry the stack's marks";
  }
  const otherTool = otherToolOn(live, policy);
  if (otherTool) return `now claimed by ${otherTool}`;
  const marker = keepMarker(live);
  if (marker) return `marked with ${marker}`;
  if (stack && hasCrdMark(live)) return FROM_CRDS;
  if (isSystemNamespace(live)) return "a system namespace";
  if (request.after === "keep-record" && isRecordNamespace(stack, refOf(live)))
    return "holds the stack's record";
  return undefined;
}

/**
 * Spares whatever would take one of the `staying` objects, or a spared one, with it. `kept` has what
 * else is in the way of a delete, by the UID of the object that is deleted.
 */
export function sparingOwners(
  prunes: readonly PlannedPrune[],
  staying: readonly KubeObject[],
  planning: Pick<Planning, "request" | "policy">,
  kept: ReadonlyMap<string, readonly KubeObject[]> = new Map(),
): PlannedPrune[] {
  const going = prunes.filter(({ spared }) => !spared);
  if (going.length === 0) return [...prunes];
  const graph = new Graph(going.map((prune) => ({ manifest: prune.live, prune })));
  const reasons = new Map<PlannedPrune, string>();
  const survivors = [...staying, ...prunes.filter(({ spared }) => spared).map(({ live }) => live)];
  const spare = (owner: PlannedPrune, survivor: KubeObject): void => {
    if (reasons.has(owner)) return;
    reasons.set(owner, `still ${isContainer(owner.live) ? "holds" : "owns"} ${describe(refOf(survivor))}`);
    survivors.push(owner.live);
  };
  for (const prune of going) {
    const [survivor] = kept.get(prune.live.metadata.uid ?? "") ?? [];
    if (survivor) spare(prune, survivor);
  }
  for (const survivor of survivors)
    for (const { prune } of graph.targets(survivor, ...CASCADE_EDGES)) spare(prune, survivor);
  return prunes.map((prune) => (reasons.has(prune) ? leave(prune, reasons.get(prune), planning) : prune));
}

/** What would become of an object that was to be deleted, now that it has changed. */
export function prunedNow(planned: PlannedPrune, live: KubeObject, planning: Planning): PlannedPrune {
  const { labels } = live.metadata;
  const isPicked =
    matches(parseSelector(planning.options.selector ?? ""), labels) &&
    labels?.[PART_OF] === planned.live.metadata.labels?.[PART_OF];
  const why = whySpared(live, planning) ?? (isPicked ? undefined : "its labels no longer pick it");
  return why ? leave({ ...planned, live }, why, planning) : { ...planned, live };
}
