import { groupBy } from "../collections.js";
import { ruleMatcher } from "../fields/field-rules.js";
import { hasMarks, MEMBER, markedStack, PART_OF, stackText } from "../objects/marks.js";
import { describe, type KubeObject, kindOf, type Resource, refOf } from "../objects/object.js";
import { definedKind, definesKind, isContainer, isNamespace, isSystemNamespace } from "../rules/kinds.js";
import { keepMarker, otherToolOn } from "../rules/markers.js";
import { isRecordNamespace } from "../rules/namespaces.js";
import type { PlannedPrune, Policy } from "./change.js";
import { FROM_CRDS, hasCrdMark } from "./chart-crds.js";

/** A live object that is a candidate for pruning. */
export interface PruneCandidate {
  readonly key: string;
  readonly resource: Resource;
  readonly live: KubeObject;
  /** Why it is to be untracked whatever else holds. */
  readonly spared?: string;
}

export interface Pruning {
  readonly policy: Policy;
  /** Why candidates go: `no longer in the files`. */
  readonly reason: string;
  /** The whole stack goes, its own namespace included. */
  readonly deleting: boolean;
  /** What the input holds and what stays in the stack, as manifests or live objects. */
  readonly staying: readonly KubeObject[];
}

function untracked(
  step: Pick<PlannedPrune, "key" | "resource" | "live">,
  reason: string,
  policy: Policy,
): PlannedPrune {
  const ours = policy.stack && hasMarks(step.live, policy.stack);
  const patch = { metadata: { labels: { [PART_OF]: null }, annotations: { [MEMBER]: null } } };
  return { ...step, action: "untrack", reason, patch: ours ? patch : undefined };
}

/** Why this object may not be deleted, judged by itself. */
export function whySpared(
  live: KubeObject,
  { policy, deleting }: Pick<Pruning, "policy" | "deleting">,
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
  if (!deleting && isRecordNamespace(stack, refOf(live))) return "holds the stack's record";
  return undefined;
}

/** Decides for each candidate whether it is deleted or only leaves the stack. */
export function judgePrunes(candidates: readonly PruneCandidate[], pruning: Pruning): PlannedPrune[] {
  const masked = ruleMatcher(pruning.policy.mask);
  const steps = candidates.map(({ spared, ...found }): PlannedPrune => {
    const candidate = { ...found, masked: masked(refOf(found.live), found.resource) };
    const why = whySpared(candidate.live, pruning) ?? spared;
    return why
      ? untracked(candidate, why, pruning.policy)
      : { action: "delete", ...candidate, reason: pruning.reason };
  });
  return sparingOwners(steps, pruning.staying, pruning.policy);
}

/**
 * Untracks whatever would take one of the `staying` objects, or an untracked one, with it. `kept` has
 * what a survey found to be in the way of a delete, by the UID of the object that is deleted.
 */
export function sparingOwners(
  steps: readonly PlannedPrune[],
  staying: readonly KubeObject[],
  policy: Policy,
  kept: ReadonlyMap<string, readonly KubeObject[]> = new Map(),
): PlannedPrune[] {
  const deletes = steps.filter(({ action }) => action === "delete");
  if (deletes.length === 0) return [...steps];
  const deleted = groupBy(
    deletes.flatMap((step) => handlesOf(step.live).map((handle) => ({ handle, step }))),
    ({ handle }) => handle,
  );
  const reasons = new Map<PlannedPrune, string>();
  const survivors = [
    ...staying,
    ...steps.filter(({ action }) => action === "untrack").map(({ live }) => live),
  ];
  const spare = (holder: PlannedPrune, survivor: KubeObject): void => {
    if (reasons.has(holder)) return;
    reasons.set(holder, `still ${isContainer(holder.live) ? "holds" : "owns"} ${describe(refOf(survivor))}`);
    survivors.push(holder.live);
  };
  for (const step of deletes) {
    const [survivor] = kept.get(step.live.metadata.uid ?? "") ?? [];
    if (survivor) spare(step, survivor);
  }
  for (const survivor of survivors) {
    for (const { step } of holdersOf(survivor).flatMap((handle) => deleted.get(handle) ?? []))
      spare(step, survivor);
  }
  return steps.map((step) => {
    const reason = reasons.get(step);
    return reason ? untracked(step, reason, policy) : step;
  });
}

/** The names by which objects that would go with this one refer to it. */
export function handlesOf(object: KubeObject): string[] {
  const container = isNamespace(refOf(object))
    ? [`namespace:${object.metadata.name}`]
    : definesKind(object)
      ? [`kind:${definedKind(object)}`]
      : [];
  return [`uid:${object.metadata.uid}`, ...container];
}

export function holdersOf(object: KubeObject): string[] {
  const { name, namespace = "", ownerReferences } = object.metadata;
  return [
    // A Project and the Namespace of its name go together.
    `namespace:${isNamespace(refOf(object)) ? name : namespace}`,
    `kind:${kindOf(object)}`,
    ...(ownerReferences ?? []).map(({ uid }) => `uid:${uid}`),
  ];
}
