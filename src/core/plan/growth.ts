// The server lets a claim grow, but not a StatefulSet's claim template. So the claims are grown one by one, and the
// StatefulSet is deleted without its pods and created again around them.

import type { Problem } from "../errors.js";
import { changesBetween, fieldChanges, secrecyOf } from "../fields/changes.js";
import { identityOnly } from "../fields/last-applied.js";
import type { Policy } from "../fields/policy.js";
import { applyConfiguration, propose, withoutYieldedFields } from "../fields/propose.js";
import type { Difference } from "../objects/diff.js";
import { dig, equal, type Json, textAt } from "../objects/json.js";
import { ownersAt } from "../objects/managed-fields.js";
import {
  contentOf,
  describe,
  type KubeObject,
  keyOf,
  type Resource,
  refOf,
  withMetadata,
} from "../objects/object.js";
import { type Path, pathText, startsWith } from "../objects/path.js";
import { rewriteAt } from "../objects/pattern.js";
import {
  CLAIM_SIZE,
  isHalfRecreated,
  isLarger,
  isNumbered,
  RECREATE_MANAGER,
  type Resize,
  resizesBetween,
  withSizes,
} from "../rules/claim-templates.js";
import { deletesItsClaims, deletingClaims, WHEN_DELETED } from "../rules/storage.js";
import { BY_SERVER, isWrite, type Observed, type PlannedObject, type PlannedWrite } from "./change.js";
import type { SchedulePhase } from "./phase.js";
import type { FieldChange } from "./plan.js";

/** A StatefulSet whose templates get other sizes, or whose growth was cut short. */
export interface Growing {
  readonly observed: Observed;
  readonly resizes: readonly Resize[];
  /** The StatefulSet as an interrupted growth saved it. */
  readonly saved?: KubeObject;
  /** That growth got as far as changing `whenDeleted` to `Retain`. */
  readonly retaining: boolean;
}

/** `copy` is what an earlier growth saved of the StatefulSet, if that is still there. */
export function growingOf(given: Observed, copy: KubeObject | undefined): Growing | undefined {
  const { live } = given;
  const saved = !live || isHalfRecreated(live) ? copy : undefined;
  const old = live ?? saved;
  if (!old) return undefined;
  const resizes = resizesBetween(old, withoutYieldedFields(given.manifest, given, old));
  if (resizes.length === 0 && !saved) return undefined;
  const retaining = live !== undefined && saved !== undefined && isRetaining(live, saved);
  return { observed: { ...given, live: withSavedManagers(live, saved) }, resizes, saved, retaining };
}

/** Whether the StatefulSet has `Retain` only because the growth that saved it has set that. */
function isRetaining(live: KubeObject, saved: KubeObject): boolean {
  const managers = ownersAt(live, WHEN_DELETED).map(({ manager }) => manager ?? "");
  return (
    saved.metadata.uid === live.metadata.uid &&
    deletesItsClaims(saved) &&
    !deletesItsClaims(live) &&
    equal(managers, [RECREATE_MANAGER])
  );
}

function withSavedManagers(
  live: KubeObject | undefined,
  saved: KubeObject | undefined,
): KubeObject | undefined {
  return live && saved ? withMetadata(live, { managedFields: saved.metadata.managedFields }) : live;
}

export function shrinkProblems({ observed: { ref, source, manifest, masked }, resizes }: Growing): Problem[] {
  const secrecy = secrecyOf([manifest], masked);
  return resizes
    .filter(({ from, to }) => isLarger(from, to))
    .map((resize) => {
      const sizes = secrecy(pathOf(resize)) ? "" : ` from ${resize.from} to ${resize.to}`;
      return {
        message: `${describe(ref)}: its claim template "${resize.template}" cannot shrink${sizes}. A volume only grows.`,
        source,
      };
    });
}

const pathOf = ({ index }: Resize): Path => ["spec", "volumeClaimTemplates", index, ...CLAIM_SIZE];

/** Each growing StatefulSet has its old sizes, so that the server can judge the rest of its change. */
export function atOldSizes(all: readonly Observed[], growing: ReadonlyMap<string, Growing>): Observed[] {
  return all.map((each) => {
    const { observed, resizes = [] } = growing.get(each.key) ?? {};
    return observed ? { ...observed, manifest: withSizes(observed.manifest, resizes, "from") } : each;
  });
}

function fieldChange(segments: Path, before: Json | undefined, after: Json, hidden: boolean): FieldChange {
  const field = { path: pathText(segments), segments };
  return hidden ? { ...field, sensitive: true, effect: "changed" } : { ...field, before, after };
}

/** The updates of the claims that are smaller than their template, those of pods that were scaled away included. */
export function claimUpdates(
  { observed, resizes }: Growing,
  claims: readonly KubeObject[],
  resource: Resource,
): PlannedWrite[] {
  const secrecy = secrecyOf([observed.manifest], observed.masked);
  return resizes.flatMap((resize) =>
    claims
      .filter((claim) => isNumbered(claim, `${resize.template}-${observed.ref.name}`))
      .filter((claim) => !claim.metadata.deletionTimestamp && isLarger(resize.to, dig(claim, ...CLAIM_SIZE)))
      .map((live): PlannedWrite => {
        const ref = refOf(live);
        const body = { ...identityOnly(live), spec: { resources: { requests: { storage: resize.to } } } };
        const hidden = secrecy(pathOf(resize)) !== undefined;
        return {
          ...{ key: keyOf(ref), ref, resource, source: observed.source, manifest: body, live },
          ...{ masked: [], ignored: [], sensitive: [], adopting: false, nonMember: true, kept: [] },
          ...{ action: "update", verification: BY_SERVER, write: { method: "apply", body, applied: body } },
          after: rewriteAt(live, [CLAIM_SIZE], () => resize.to),
          fields: [fieldChange(CLAIM_SIZE, dig(live, ...CLAIM_SIZE), resize.to, hidden)],
          reason: `grows with ${describe(observed.ref)}`,
        };
      }),
  );
}

/** Whether this plan is about to let the claim's class expand volumes. */
export function expandingClass(
  claim: PlannedWrite,
  objects: readonly PlannedObject[],
): PlannedObject | undefined {
  const name = textAt(claim.live, "spec", "storageClassName") ?? "";
  const key = keyOf({ group: "storage.k8s.io", kind: "StorageClass", namespace: "", name });
  return objects.find(
    (each) => each.key === key && isWrite(each) && each.manifest.allowVolumeExpansion === true,
  );
}

/** The create of a StatefulSet that is gone, with what others had set in it: without those, its pods would be replaced. */
export function resumed(create: PlannedWrite, saved: KubeObject, policy: Policy): PlannedWrite {
  const proposal = propose(create, saved, create.write.applied, policy);
  const carried = proposal.liveOnly.filter(({ decision }) => decision !== "drop");
  const after = proposal.replacement(carried).body;
  // A field that only the dry-run has is a default, which the server will set again.
  const isCarried = ({ path, after: value }: Difference): boolean =>
    value !== undefined ||
    carried.some(
      (each) =>
        each.decision !== "ask-server" && (startsWith(path, each.path) || startsWith(each.path, path)),
    );
  // The copy is not in the files, so the plan shows what is taken from it.
  const found = changesBetween(
    { ...proposal, live: withMetadata(create.after, { managedFields: [] }) },
    after,
  );
  const fields = fieldChanges(
    found.filter(isCarried),
    { ...proposal, policy: { ...policy, mode: "set" } },
    after,
  );
  return { ...create, after, fields, write: { ...create.write, applied: proposal.applied } };
}

/** Whether `whenDeleted` is somebody else's, and stays as it is in `old`. */
function carriesWhenDeleted(change: PlannedObject, old: KubeObject, policy: Policy): boolean {
  const { liveOnly } = propose(change, old, applyConfiguration(change, policy), policy);
  return liveOnly.some(({ path, decision }) => decision !== "drop" && startsWith(WHEN_DELETED, path));
}

/** The whole change, from what the server said of it at the old sizes. */
export function grown(
  { observed, resizes, saved, retaining }: Growing,
  rest: PlannedObject,
  claims: readonly PlannedWrite[],
  policy: Policy,
): PlannedObject {
  // The dry-run may have read the StatefulSet again.
  const seen = withSavedManagers(rest.live, saved) ?? saved;
  if (!seen) return { ...rest, manifest: observed.manifest };
  const old = retaining ? deletingClaims(seen) : seen;
  const givesBack = retaining && carriesWhenDeleted(rest, old, policy);
  const resized = (object: KubeObject): KubeObject =>
    withSizes(givesBack ? deletingClaims(object) : object, resizes, "to");
  const secrecy = secrecyOf([observed.manifest, old], observed.masked);
  const sizes = resizes.map((each) =>
    fieldChange(pathOf(each), each.from, each.to, secrecy(pathOf(each)) !== undefined),
  );
  const given = givesBack
    ? [fieldChange(WHEN_DELETED, "Retain", "Delete", secrecy(WHEN_DELETED) !== undefined)]
    : [];
  const common = {
    ...rest,
    manifest: observed.manifest,
    fields: [...rest.fields, ...given, ...sizes],
    claims,
  };
  // Another field that cannot be changed makes it a recreate like any other, which takes the pods along.
  if (rest.action === "recreate") {
    const body = resized(rest.write.body);
    return {
      ...rest,
      ...common,
      action: "recreate",
      write: { ...rest.write, body, applied: body },
      after: resized(rest.after),
    };
  }
  const after = resized(isWrite(rest) ? rest.after : seen);
  const applied = isWrite(rest)
    ? rest.write.applied
    : withoutYieldedFields(applyConfiguration(rest, policy), rest, old);
  return {
    ...common,
    action: rest.live ? "recreate" : "create",
    // The run asks the server about the new StatefulSet before it deletes the old one.
    verification: BY_SERVER,
    write: { method: "replace", body: contentOf(after, rest.resource), applied: resized(applied) },
    after,
    aroundPods: old,
    reason: saved
      ? "around its pods, to finish an interrupted growth"
      : "around its pods, which keep running",
  };
}

/** Gives the claims and the StatefulSets of a write phase their own phases. A claim grows before its template does. */
export function withGrowthPhases(phase: SchedulePhase): SchedulePhase[] {
  if (phase.op !== "write" || !phase.changes.some(({ claims }) => claims)) return [phase];
  return [
    { op: "grow-claims", changes: phase.changes.flatMap(({ claims = [] }) => claims) },
    { ...phase, changes: phase.changes.filter(({ aroundPods }) => !aroundPods) },
    { op: "recreate-around-pods", changes: phase.changes.filter(({ aroundPods }) => aroundPods) },
  ];
}
