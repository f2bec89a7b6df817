import { entries, type JsonObject, own } from "../objects/json.js";
import type { KubeObject, ManagedFieldsEntry } from "../objects/object.js";
import { entriesOf, ownsStringData, subtract } from "../objects/ownership.js";
import { classOf, DEFAULT_MANAGER, isApplier, KUBECTL_CLIENT_SIDE } from "../rules/managers.js";
import type { Policy, Subject } from "./step.js";

/** Whose fields count as ours in one live object. */
export interface Stewardship {
  /** We have never applied it, or it is joining the stack. */
  readonly adopting: boolean;
  /** Our own entries, and those of the applier that we succeed. */
  isOurs(entry: ManagedFieldsEntry): boolean;
}

export function isOurApply(entry: ManagedFieldsEntry, { manager }: Policy): boolean {
  return entry.manager === manager && entry.operation === "Apply" && !entry.subresource;
}

export function stewardshipOf(live: KubeObject, { joining, wanted }: Subject, policy: Policy): Stewardship {
  const { subresource } = wanted.resource;
  const adopting = joining || !entriesOf(live).some((entry) => isOurApply(entry, policy));
  const succeeds = (entry: ManagedFieldsEntry): boolean => {
    if (!policy.kubectl) return adopting && isApplier(entry);
    // A script that names its own manager means it to own fields beside kubectl.
    if (policy.kubectl === "server-side" && ![DEFAULT_MANAGER, "kubectl"].includes(policy.manager))
      return false;
    const names =
      policy.kubectl === "server-side" ? [...KUBECTL_CLIENT_SIDE, "kubectl"] : KUBECTL_CLIENT_SIDE;
    return names.includes(entry.manager ?? "") && isApplier(entry);
  };
  return {
    adopting,
    isOurs: (entry) =>
      (entry.manager === policy.manager && entry.subresource === subresource) || succeeds(entry),
  };
}

/** The keys that the claim changes and that someone sent as `stringData`, as a field set. The server leaves them theirs. */
export function takenKeys(live: KubeObject, claim: KubeObject): JsonObject | undefined {
  const holders = entriesOf(live).filter(ownsStringData);
  if (holders.length === 0) return undefined;
  const taken = entries(claim.data)
    .filter(([key, value]) => value !== own(live.data, key))
    .map(([key]) => `f:${key}`)
    .filter((key) => holders.some(({ fieldsV1 }) => own(own(fieldsV1, "f:stringData"), key)));
  return taken.length > 0 ? { "f:stringData": Object.fromEntries(taken.map((key) => [key, {}])) } : undefined;
}

/** Whether fields of ours would be listed outside our Apply entry, where server-side apply could not remove them. */
export function needsFold(
  live: KubeObject,
  claim: KubeObject,
  { isOurs }: Stewardship,
  policy: Policy,
): boolean {
  return (
    takenKeys(live, claim) !== undefined ||
    entriesOf(live).some((entry) => isOurs(entry) && (!isOurApply(entry, policy) || ownsStringData(entry)))
  );
}

/**
 * The managedFields that leave one Apply entry as our only one. `applied` is the server's answer to
 * a dry-run apply of our fields. After `set`, people no longer share the fields that the file states.
 * Nobody shares what was `taken`.
 */
export function folded(
  applied: KubeObject,
  { isOurs }: Stewardship,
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
    if (entry === ours) return { ...entry, time };
    if (isOurs(entry)) return [];
    const shared = policy.mode === "set" && classOf(entry, policy.managers) === "person";
    if (entry.apiVersion !== ours?.apiVersion || !(shared || ownsStringData(entry))) return entry;
    const fieldsV1 = subtract(entry.fieldsV1 ?? {}, { ...(shared ? ours?.fieldsV1 : {}), ...taken });
    return fieldsV1 ? { ...entry, fieldsV1 } : [];
  });
}
