import { equal, isList, type Json } from "../objects/json.js";
import { renamedIn } from "../objects/managed-fields.js";
import { LAST_APPLIED, MEMBER, markedStack, PART_OF } from "../objects/marks.js";
import type { KubeObject, ManagedFieldsEntry } from "../objects/object.js";
import { child, type Path, startsWith, valueAt } from "../objects/path.js";
import { matchesPath, type Pattern, rewriteByKey, valuesAt } from "../objects/pattern.js";
import type { Observed } from "../plan/change.js";
import { allocatedIn, carryOverFor } from "../rules/carry-over.js";
import { classOf, KUBECTL_CLIENT_SIDE } from "../rules/managers.js";
import { isSafeguard, isToolMarker } from "../rules/markers.js";
import { isAddition, isDroppedFromAtomic, isInAtomicList } from "./atomic.js";
import { lastApplied } from "./last-applied.js";
import type { LiveOnlyField } from "./live-only.js";
import type { OurManagers } from "./managers.js";
import type { Policy } from "./policy.js";

/**
 * What becomes of a field that the manifest lacks.
 * - `pin`: it stays, whatever happens.
 * - `keep`: it is someone else's, and stays unless the new object is invalid with it.
 * - `report`: the same, and the plan lists it: its manager is unknown, or the file used to state it too.
 * - `doubt`: nobody owns it. It is a default or the work of admission, and the server is asked.
 */
export type FieldDecision = "drop" | "always-keep" | "keep" | "report" | "ask-server";

export const MARKS: readonly Pattern[] = [
  ["metadata", "labels", PART_OF],
  ["metadata", "annotations", MEMBER],
];
export const LAST_APPLIED_PATH = ["metadata", "annotations", LAST_APPLIED];

/** Returns the judge of one live object's leftovers. */
export function fieldDecider(
  { ignored, resource, manifest, adopting }: Observed,
  live: KubeObject,
  ourManagers: OurManagers,
  policy: Policy,
): (liveOnlyField: LiveOnlyField) => FieldDecision {
  const withoutIgnored = ignored.length > 0 && rewriteByKey(live, ignored, () => null, live);
  const carriesOver = carryOverFor(live, resource);
  const readsLastApplied = policy.kubectl
    ? policy.kubectl === "client-side" || ourManagers.succeeding || ourManagers.clientSide.length > 0
    : ourManagers.succeeding;
  const previous = readsLastApplied ? lastApplied(live) : undefined;
  // What seems to have no owner may be theirs.
  const renamed = renamedIn(live);
  const inStack = markedStack(live) !== undefined;
  const allocated = allocatedIn(live);
  const requested = valuesAt(manifest, allocated);
  const versions = { live, manifest: manifest, previous: ourManagers.previous };

  /** A write replaces an atomic value, and what another manager has added to it is the one exception. */
  const isReplaced = (liveOnlyField: LiveOnlyField): boolean => {
    if (!liveOnlyField.replaced) return false;
    // kubectl's patch merges every map by key, and replaces a list that has no key.
    if (policy.kubectl) return policy.kubectl === "server-side" || isInAtomicList(liveOnlyField);
    return !liveOnlyField.owners.every(ourManagers.isForeign) || !isAddition(liveOnlyField, versions);
  };

  return (liveOnlyField) => {
    const { path } = liveOnlyField;
    const left = withoutIgnored && valueAt(withoutIgnored, path);
    if (left === undefined || (left === null && liveOnlyField.value !== null)) return "always-keep";
    if (isReplaced(liveOnlyField) || startsWith(path, LAST_APPLIED_PATH)) return "drop";
    // Only a run without a stack finds these left over, and it has no business with them.
    if (MARKS.some((mark) => matchesPath(mark, path)) && (inStack || !policy.kubectl)) return "always-keep";
    if (adopting && isToolMarker(path)) return "drop";
    // The file gives this port's number to another port.
    if (requested.includes(liveOnlyField.value) && allocated.some((each) => matchesPath(each, path)))
      return "drop";

    const stated = previous !== undefined && states(previous, liveOnlyField);
    // Client-side apply owns the defaults of its first write too. Its annotation tells them apart.
    const isDefault = (entry: ManagedFieldsEntry): boolean =>
      previous !== undefined && !stated && KUBECTL_CLIENT_SIDE.includes(entry.manager ?? "");
    const owners = (liveOnlyField.owners.length > 0 ? liveOnlyField.owners : renamed).filter(
      (entry) => !isDefault(entry) && classOf(entry) !== "nobody",
    );
    const onlyOurs = owners.length > 0 && owners.every(({ manager }) => manager === policy.manager);
    if (carriesOver(path, onlyOurs)) return "always-keep";
    if (stated && (owners.length === 0 || policy.kubectl === "client-side")) return "drop";
    if (
      !policy.kubectl &&
      owners.every(ourManagers.isForeign) &&
      isDroppedFromAtomic(liveOnlyField, versions)
    )
      return "drop";

    const wasOurs = owners.some(ourManagers.isOurs);
    const isShared = wasOurs && owners.some((entry) => !ourManagers.isOurs(entry) && !entry.subresource);
    const stays = isShared && policy.mode === "merge" && !policy.kubectl ? "report" : "keep";
    const others = owners
      .filter((entry) => !ourManagers.isOurs(entry))
      .map((entry) => classOf(entry, policy.managers));
    if (others.includes("controller")) return stays;
    if (isNulled(manifest, path)) return owners.length > 0 || policy.mode === "merge" ? "drop" : "ask-server";
    if (owners.length === 0) return "ask-server";
    // Without its annotation, client-side apply knows of nothing that it stated.
    if (policy.kubectl === "client-side" && previous === undefined) return "keep";
    // A stack's fields bear our name too, but kubectl would find them another manager's.
    if (policy.kubectl && inStack) return "keep";
    if (others.length > 0 && (policy.mode === "merge" || isSafeguard(path))) return stays;
    return others.includes("unknown") && !policy.exact && !wasOurs ? "report" : "drop";
  };
}

/** A template that renders no labels leaves `labels:` null, which says nothing about other people's. */
function isNulled(manifest: KubeObject, path: Path): boolean {
  let value: Json | undefined = manifest;
  for (const segment of path) {
    value = child(value, segment);
    if (value === null) return !["metadata", "labels", "annotations"].includes(String(segment));
  }
  return false;
}

function states(previous: Json, { path, value }: LiveOnlyField): boolean {
  if (typeof path.at(-1) !== "number") return valueAt(previous, path) != null;
  const list = valueAt(previous, path.slice(0, -1));
  return isList(list) && list.some((item) => equal(item, value));
}
