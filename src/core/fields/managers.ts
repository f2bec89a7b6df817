import { entries, type Json, type JsonObject, mergeMaps, own } from "../objects/json.js";
import {
  entriesOf,
  fieldSetAlong,
  ownsStringData,
  reach,
  sameEntry,
  subtract,
} from "../objects/managed-fields.js";
import { LAST_APPLIED, markedStack } from "../objects/marks.js";
import type { KubeObject, ManagedFieldsEntry } from "../objects/object.js";
import type { Observed } from "../plan/change.js";
import { classOf, DEFAULT_MANAGER, isApplier, KUBECTL_MANAGER } from "../rules/managers.js";
import { LAST_APPLIED_PATH, lastApplied } from "./last-applied.js";
import type { Policy } from "./policy.js";

/** A live object beside its manifest, and whose fields in it count as ours. */
export interface Ownership {
  readonly observed: Observed;
  readonly live: KubeObject;
  readonly policy: Policy;
  /** We have never applied it, or it is joining the stack. */
  readonly succeeding: boolean;
  /** Our own entries, and those of the applier that we succeed. */
  isOurs(entry: ManagedFieldsEntry): boolean;
  /** The entries of anyone else whom the server can name. */
  isForeign(entry: ManagedFieldsEntry): boolean;
  /** The entries of the client-side apply that we end. */
  readonly clientSide: readonly ManagedFieldsEntry[];
  /** The manifest that was written last, where that is known. */
  readonly previous: Json | undefined;
}

const ownsLastApplied = (entry: ManagedFieldsEntry): boolean =>
  !entry.subresource && reach(entry, LAST_APPLIED_PATH) === LAST_APPLIED_PATH.length;

/** Whether a move to server-side apply has left the last-applied annotation in place, for going back. */
export function hasSavedLastApplied(live: KubeObject): boolean {
  return entriesOf(live).some(
    (entry) => entry.manager === KUBECTL_MANAGER.lastApplied && ownsLastApplied(entry),
  );
}

/**
 * kubectl knows a client-side apply, under any name, as the update that wrote the last-applied annotation.
 * trueup's own is listed as an apply.
 */
export function clientSideEntries(live: KubeObject, policy: Policy): ManagedFieldsEntry[] {
  if (!policy.endsClientSideApply || markedStack(live)) return [];
  const own = hasSavedLastApplied(live) ? [] : [DEFAULT_MANAGER, policy.manager];
  return entriesOf(live)
    .filter(ownsLastApplied)
    .filter((entry) => entry.operation === "Update" || own.includes(entry.manager ?? ""));
}

export function isOurApply(entry: ManagedFieldsEntry, { manager }: Policy): boolean {
  return entry.manager === manager && entry.operation === "Apply" && !entry.subresource;
}

export function ownershipOf(observed: Observed, live: KubeObject, policy: Policy): Ownership {
  const { subresource } = observed.resource;
  const succeeding = observed.adopting || !entriesOf(live).some((entry) => isOurApply(entry, policy));
  const clientSide = subresource || observed.nonMember ? [] : clientSideEntries(live, policy);
  const isOurs = (entry: ManagedFieldsEntry): boolean =>
    (entry.manager === policy.manager && entry.subresource === subresource) ||
    clientSide.some((each) => sameEntry(each, entry)) ||
    (isApplier(entry) && (policy.predecessors?.includes(entry.manager ?? "") ?? succeeding));
  const isForeign = (entry: ManagedFieldsEntry): boolean => !isOurs(entry) && classOf(entry) !== "nobody";
  const previous =
    observed.previous ?? (succeeding || policy.usesLastApplied ? lastApplied(live) : undefined);
  return { observed, live, policy, succeeding, isOurs, isForeign, clientSide, previous };
}

/** The keys that we change and that someone sent as `stringData`, as a field set. The server leaves them theirs. */
export function takenKeys(live: KubeObject, applied: KubeObject): JsonObject | undefined {
  const senders = entriesOf(live).filter(ownsStringData);
  if (senders.length === 0) return undefined;
  const taken = entries(applied.data)
    .filter(([key, value]) => value !== own(live.data, key))
    .map(([key]) => `f:${key}`)
    .filter((key) => senders.some(({ fieldsV1 }) => own(own(fieldsV1, "f:stringData"), key)));
  return taken.length > 0 ? { "f:stringData": Object.fromEntries(taken.map((key) => [key, {}])) } : undefined;
}

/** Whether fields of ours would be listed outside our Apply entry, where server-side apply could not remove them. */
export function needsManagedFieldsMerge({ live, isOurs, policy }: Ownership, applied: KubeObject): boolean {
  return (
    takenKeys(live, applied) !== undefined ||
    (policy.endsClientSideApply && applied.metadata.annotations?.[LAST_APPLIED] !== undefined) ||
    entriesOf(live).some((entry) => isOurs(entry) && (!isOurApply(entry, policy) || ownsStringData(entry)))
  );
}

/** kubectl's own entry for an annotation that outlives client-side apply. It shows that the move has been made. */
function savedLastApplied(ours: ManagedFieldsEntry, policy: Policy): ManagedFieldsEntry[] {
  if (!policy.endsClientSideApply || !ownsLastApplied(ours)) return [];
  const fieldsV1 = fieldSetAlong(ours.fieldsV1 ?? {}, LAST_APPLIED_PATH);
  return [{ ...ours, manager: KUBECTL_MANAGER.lastApplied, fieldsV1 }];
}

/**
 * The entries with these atomic maps and lists given back to the managers who added to them. As ours,
 * the additions would pass for something that the file has dropped.
 */
export function givenBack(
  all: readonly ManagedFieldsEntry[],
  leftToOthers: readonly ManagedFieldsEntry[],
  policy: Policy,
): readonly ManagedFieldsEntry[] {
  return leftToOthers.reduce((list, theirs) => {
    const fields = theirs.fieldsV1 ?? {};
    const rest = list.flatMap((entry) => {
      if (sameEntry(entry, theirs)) return { ...entry, fieldsV1: mergeMaps(entry.fieldsV1 ?? {}, fields) };
      if (!isOurApply(entry, policy)) return entry;
      return { ...entry, fieldsV1: subtract(entry.fieldsV1 ?? {}, fields) ?? {} };
    });
    return list.some((entry) => sameEntry(entry, theirs)) ? rest : [...rest, theirs];
  }, all);
}

/**
 * The managedFields that leave one Apply entry as our only one. `applied` is the server's answer to
 * a dry-run apply of our fields. After `set`, people no longer share the fields that the file states.
 * Nobody shares what was `taken`.
 */
export function mergedManagedFields(
  applied: KubeObject,
  { isOurs, policy }: Ownership,
  taken: JsonObject = {},
): ManagedFieldsEntry[] {
  const ours = entriesOf(applied).find((entry) => isOurApply(entry, policy));
  // An apply that changes no value gets no time, or keeps an old one.
  const time = entriesOf(applied)
    .filter(isOurs)
    .flatMap((entry) => entry.time ?? [])
    .sort()
    .at(-1);
  return entriesOf(applied).flatMap((entry) => {
    if (entry === ours) return [{ ...entry, time }, ...savedLastApplied({ ...entry, time }, policy)];
    if (isOurs(entry)) return [];
    const shared = policy.mode === "set" && classOf(entry, policy.managers) === "person";
    if (entry.apiVersion !== ours?.apiVersion || !(shared || ownsStringData(entry))) return entry;
    const fieldsV1 = subtract(entry.fieldsV1 ?? {}, { ...(shared ? ours?.fieldsV1 : {}), ...taken });
    return fieldsV1 ? { ...entry, fieldsV1 } : [];
  });
}
