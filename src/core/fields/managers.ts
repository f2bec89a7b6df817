import { entries, type Json, type JsonObject, own } from "../objects/json.js";
import {
  entriesOf,
  fieldSetAlong,
  ownsStringData,
  reach,
  sameEntry,
  subtract,
  union,
} from "../objects/managed-fields.js";
import { LAST_APPLIED, markedStack } from "../objects/marks.js";
import type { KubeObject, ManagedFieldsEntry } from "../objects/object.js";
import type { Observed } from "../plan/change.js";
import { KUBECTL_MANAGER } from "../rules/kubectl.js";
import { classOf, DEFAULT_MANAGER, isApplier, KUBECTL_CLIENT_SIDE } from "../rules/managers.js";
import { lastApplied } from "./last-applied.js";
import type { Policy } from "./policy.js";

/** Whose fields count as ours in one live object. */
export interface OurManagers {
  /** We have never applied it, or it is joining the stack. */
  readonly succeeding: boolean;
  /** Our own entries, and those of the applier that we succeed. */
  isOurs(entry: ManagedFieldsEntry): boolean;
  /** The entries of anyone else whom the server can name. */
  isForeign(entry: ManagedFieldsEntry): boolean;
  /** The entries of the client-side apply that `apply --server-side` takes over from. */
  readonly clientSide: readonly ManagedFieldsEntry[];
  /** The manifest that was written last, where that is known. */
  readonly previous: Json | undefined;
}

const ANNOTATION = ["metadata", "annotations", LAST_APPLIED];

const ownsLastApplied = (entry: ManagedFieldsEntry): boolean =>
  !entry.subresource && reach(entry, ANNOTATION) === ANNOTATION.length;

export function isNamedManager({ kubectl, manager }: Policy): boolean {
  return kubectl === "server-side" && ![DEFAULT_MANAGER, KUBECTL_MANAGER.serverSide].includes(manager);
}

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
export function clientSideEntries(live: KubeObject, { kubectl, manager }: Policy): ManagedFieldsEntry[] {
  if (kubectl !== "server-side" || markedStack(live)) return [];
  const own = hasSavedLastApplied(live) ? [] : [DEFAULT_MANAGER, manager];
  return entriesOf(live)
    .filter(ownsLastApplied)
    .filter((entry) => entry.operation === "Update" || own.includes(entry.manager ?? ""));
}

export function isOurApply(entry: ManagedFieldsEntry, { manager }: Policy): boolean {
  return entry.manager === manager && entry.operation === "Apply" && !entry.subresource;
}

export function ourManagersIn(live: KubeObject, observed: Observed, policy: Policy): OurManagers {
  const { adopting } = observed;
  const { subresource } = observed.resource;
  const succeeding = adopting || !entriesOf(live).some((entry) => isOurApply(entry, policy));
  const clientSide = subresource || observed.nonMember ? [] : clientSideEntries(live, policy);
  const succeeds = (entry: ManagedFieldsEntry): boolean => {
    if (!policy.kubectl) return succeeding && isApplier(entry);
    if (clientSide.some((each) => sameEntry(each, entry))) return true;
    // A script that names its own manager means it to own fields beside other server-side appliers.
    if (isNamedManager(policy)) return false;
    const names =
      policy.kubectl === "server-side" ? [...KUBECTL_CLIENT_SIDE, "kubectl"] : KUBECTL_CLIENT_SIDE;
    return names.includes(entry.manager ?? "") && isApplier(entry);
  };
  const isOurs = (entry: ManagedFieldsEntry): boolean =>
    (entry.manager === policy.manager && entry.subresource === subresource) || succeeds(entry);
  const isForeign = (entry: ManagedFieldsEntry): boolean => !isOurs(entry) && classOf(entry) !== "nobody";
  const previous = observed.previous ?? (succeeding || policy.kubectl ? lastApplied(live) : undefined);
  return { succeeding, isOurs, isForeign, clientSide, previous };
}

/** The keys that the claim changes and that someone sent as `stringData`, as a field set. The server leaves them theirs. */
export function takenKeys(live: KubeObject, applied: KubeObject): JsonObject | undefined {
  const holders = entriesOf(live).filter(ownsStringData);
  if (holders.length === 0) return undefined;
  const taken = entries(applied.data)
    .filter(([key, value]) => value !== own(live.data, key))
    .map(([key]) => `f:${key}`)
    .filter((key) => holders.some(({ fieldsV1 }) => own(own(fieldsV1, "f:stringData"), key)));
  return taken.length > 0 ? { "f:stringData": Object.fromEntries(taken.map((key) => [key, {}])) } : undefined;
}

/** Whether fields of ours would be listed outside our Apply entry, where server-side apply could not remove them. */
export function needsManagedFieldsMerge(
  live: KubeObject,
  applied: KubeObject,
  { isOurs }: OurManagers,
  policy: Policy,
): boolean {
  return (
    takenKeys(live, applied) !== undefined ||
    (policy.kubectl === "server-side" && applied.metadata.annotations?.[LAST_APPLIED] !== undefined) ||
    entriesOf(live).some((entry) => isOurs(entry) && (!isOurApply(entry, policy) || ownsStringData(entry)))
  );
}

/** kubectl's own entry for an annotation that outlives client-side apply. It shows that the move has been made. */
function savedLastApplied(ours: ManagedFieldsEntry, { kubectl }: Policy): ManagedFieldsEntry[] {
  if (kubectl !== "server-side" || !ownsLastApplied(ours)) return [];
  const fieldsV1 = fieldSetAlong(ours.fieldsV1 ?? {}, ANNOTATION);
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
      if (sameEntry(entry, theirs)) return { ...entry, fieldsV1: union(entry.fieldsV1 ?? {}, fields) };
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
  { isOurs }: OurManagers,
  policy: Policy,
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
