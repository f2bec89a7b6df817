import type { Difference } from "../objects/diff.js";
import { entries, equal, isList, isObject, type Json, own } from "../objects/json.js";
import { entriesOf, reach } from "../objects/managed-fields.js";
import { groupOf, type KubeObject, type ManagedFieldsEntry, withMetadata } from "../objects/object.js";
import { child, type Path, valueAt } from "../objects/path.js";
import { matchesPath } from "../objects/pattern.js";
import {
  BY_SERVER,
  type Observed,
  type PlannedObject,
  type PlannedWrite,
  type Unchanged,
  type Verification,
  type Write,
} from "../plan/change.js";
import type { Field } from "../plan/plan.js";
import { allocatedIn, growingIn, isCaBundle } from "../rules/carry-over.js";
import { isCustomGroup } from "../rules/kinds.js";
import { classOf } from "../rules/managers.js";
import { isInnerDefault, isSameQuantity } from "../rules/spelling.js";
import { atomicValuesOfOthers } from "./atomic.js";
import { changesBetween, fieldChanges } from "./changes.js";
import type { DecidedField } from "./decide.js";
import { lastApplied } from "./last-applied.js";
import { isOurApply } from "./managers.js";
import { changedByOthers } from "./one-way.js";
import type { Policy } from "./policy.js";
import { applyConfiguration, keptFields, type Proposal, propose } from "./propose.js";

export function creation(observed: Observed, stated: KubeObject): PlannedWrite {
  const reason = observed.terminating && "once the one that is being deleted is gone";
  const write = { method: "apply", body: stated, applied: stated } as const;
  return {
    ...observed,
    action: "create",
    write,
    after: stated,
    reason,
    verification: BY_SERVER,
    fields: [],
    kept: [],
  };
}

/** A write, what the server makes of it, and the live-only fields that it keeps. */
export interface Outcome {
  readonly write: Write;
  readonly after: KubeObject;
  readonly carried: readonly DecidedField[];
}

/** The change that `found` amounts to. `again` is the answer to a second dry-run: volatile fields alone are no change. */
export function updateOf(
  proposal: Proposal,
  { write, after, carried }: Outcome,
  found: readonly Difference[],
  again?: KubeObject,
): PlannedObject {
  const { observed, live, policy, applied } = proposal;
  const volatileFields = found.filter((each) => again && isVolatile(each, applied, again));
  const kept = keptFields(carried, proposal);
  const ours = (object: KubeObject) => entriesOf(object).find((entry) => isOurApply(entry, policy))?.fieldsV1;
  const changesOwner =
    proposal.clientSide.length > 0 ||
    (policy.writesOwnership && write.method === "apply" && !equal(ours(live), ours(after)));
  if (found.length === volatileFields.length && !observed.adopting && !changesOwner)
    return { ...observed, action: "unchanged", verification: BY_SERVER, fields: [], kept };
  return {
    ...observed,
    action: "update",
    verification: BY_SERVER,
    write: { ...write, leftToOthers: atomicValuesOfOthers(carried, proposal) },
    after,
    fields: fieldChanges(found, proposal, after, volatileFields),
    kept,
  };
}

/** The change as far as it can be told without the server, which would add defaults and normalise values. */
export function predict(observed: Observed, policy: Policy, verification: Verification): PlannedObject {
  const { live } = observed;
  const stated = applyConfiguration(observed, policy, live);
  if (!live) return { ...creation(observed, stated), verification };
  const proposal = propose(observed, live, stated, policy);
  // The server may find a kept value invalid without its section. A run may remove less than it showed, never more.
  const mayGo = ({ inDroppedSection, path }: DecidedField): boolean =>
    verification.by === "later" && inDroppedSection === true && !isCaBundle(live, path);
  const carried = proposal.liveOnly.filter((field) => field.decision !== "drop" && !mayGo(field));
  const write = proposal.replacement(carried);
  const after = withMetadata(write.body, { managedFields: [] });
  const isRespelling = respellingsIn(live);
  const found = changesBetween(proposal, after).filter((each) => !isRespelling(each));
  return { ...updateOf(proposal, { write, after, carried }, found), verification };
}

/** The change for an object that the record shows to be unchanged. The plan still lists what is kept in it. */
export function unchangedByRecord(observed: Observed, policy: Policy): Unchanged {
  const { live } = observed;
  const mayKeep = (entry: ManagedFieldsEntry): boolean =>
    entry.manager !== policy.manager && (!entry.subresource || classOf(entry, policy.managers) === "unknown");
  let kept: Field[] = [];
  if (live && (entriesOf(live).some(mayKeep) || growingIn(live).length > 0)) {
    // The last run found nothing to write, so a value that still differs is one that could not go back.
    const stated = applyConfiguration(observed, policy, live);
    const first = propose(observed, live, stated, policy);
    const oneWay = changedByOthers(first, first.applied, stated).map(({ path }) => path);
    const proposal = oneWay.length > 0 ? propose({ ...observed, oneWay }, live, stated, policy) : first;
    kept = keptFields(proposal.liveOnly, proposal);
  }
  return { ...observed, action: "unchanged", verification: { by: "record" }, fields: [], kept };
}

function isZero(value: Json | undefined): boolean {
  if (isList(value)) return value.length === 0;
  return isObject(value) ? entries(value).length === 0 : value === "" || value === 0 || value === false;
}

/** Returns the test for differences between a manifest and the live object that the server would make vanish. */
function respellingsIn(live: KubeObject): (difference: Difference) => boolean {
  if (isCustomGroup(groupOf(live.apiVersion))) return () => false;
  const previous = lastApplied(live);
  return ({ path, before, after }) => {
    // RBAC manifests spell the core group out.
    if (after === undefined || (after === "" && path.at(-1) === "apiGroup"))
      return before === undefined || isInnerDefault(path, before);
    if (!isZero(after)) return isSameQuantity(path, before, after);
    if (before !== undefined) return allocatedIn(live).some((pattern) => matchesPath(pattern, path));
    if (isList(after)) return true;
    // Some fields drop a zero and some keep it. One that was sent before and is not there drops it.
    return (
      entriesOf(live).some((entry) => reach(entry, path) === path.length) ||
      equal(valueAt(previous, path), after)
    );
  };
}

/** A date with a time of day, or the seconds (or finer) since 1970. */
const CLOCK = /^\d{4}-?\d\d-?\d\d[T _-]?\d\d:?\d\d|^[12]\d{9}(\d{3})*$/;

/** An item that leaves part of its key to a default may be the one that the path names. */
function mayState(value: Json | undefined, [segment, ...rest]: Path): boolean {
  if (segment === undefined || value === undefined) return value !== undefined;
  if (!isObject(segment) || !isList(value)) return mayState(child(value, segment), rest);
  const fits = (item: Json): boolean =>
    entries(segment).every(([key, part]) => (own(item, key) ?? part) === part);
  return value.some((item) => fits(item) && mayState(item, rest));
}

/** Whether the new value comes from the server or its admission, and not from us. */
export function isUnstated({ path, after }: Difference, applied: KubeObject): boolean {
  return after !== undefined && !mayState(applied, path);
}

/**
 * Whether admission makes the value up anew for each write, so that no dry-run can tell it.
 * `again` is the answer to the same dry-run once more. That alone misses a clock that has not
 * ticked, and a note of who wrote last.
 */
function isVolatile(difference: Difference, applied: KubeObject, again: KubeObject): boolean {
  const { path, before, after, owners, reordered } = difference;
  if (reordered || !isUnstated(difference, applied)) return false;
  if (!equal(valueAt(again, path), after)) return true;
  const renewed = before !== undefined && path.at(-2) === "annotations";
  return owners.length === 0 && (renewed || (typeof after !== "object" && CLOCK.test(`${after}`)));
}
