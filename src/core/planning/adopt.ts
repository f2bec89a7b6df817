import { contentOf } from "../objects/content.js";
import { carry } from "../objects/leftovers.js";
import type { KubeObject, ManagedFieldsEntry, Resource, Source } from "../objects/object.js";
import { entriesOf, ownersAt, sharesOf } from "../objects/ownership.js";
import { type Path, startsWith, valueAt } from "../objects/path.js";
import { matchesPath } from "../objects/pattern.js";
import { classOf, isApplier } from "../rules/managers.js";
import { isClaimMarker } from "../rules/markers.js";
import { LAST_APPLIED_PATH, MARKS } from "./fate.js";
import { identityOnly, lastApplied, wasApplied } from "./last-applied.js";

/** Where a manifest that was made from a live object is said to come from. */
export const FROM_CLUSTER: Source = { file: "(cluster)", line: 1 };

/**
 * The entries of whatever deployed this object, or nothing if a controller made it. Controllers
 * copy labels and annotations, so a `marker` counts only where someone applied it.
 */
export function appliersOf(live: KubeObject, marker?: Path): ManagedFieldsEntry[] | undefined {
  const applied = wasApplied(live);
  if (!applied && live.metadata.ownerReferences?.some(({ controller }) => controller)) return undefined;
  const appliers = [
    ...entriesOf(live).filter((entry) => isApplier(entry) || entry.manager === "trueup"),
    ...(applied ? ownersAt(live, LAST_APPLIED_PATH) : []),
    ...(marker ? ownersAt(live, marker).filter(({ operation }) => operation === "Apply") : []),
  ].filter((entry) => classOf(entry) !== "controller");
  return applied || appliers.length > 0 ? appliers : undefined;
}

/**
 * What the appliers and people stated, with today's values, so that merging it changes nothing.
 * The old tool's markers are left out.
 */
export function manifestOf(
  live: KubeObject,
  resource: Resource,
  appliers: readonly ManagedFieldsEntry[],
): KubeObject {
  const previous = lastApplied(live);
  return carry(contentOf(live, resource), sharesOf(live), identityOnly(live), ({ path, owners }) => {
    const isMark = MARKS.some((mark) => matchesPath(mark, path)) || startsWith(path, LAST_APPLIED_PATH);
    if (isMark || isClaimMarker(path)) return false;
    if (owners.some((entry) => appliers.includes(entry) || classOf(entry) === "person")) return true;
    if (owners.some((entry) => classOf(entry) !== "nobody")) return false;
    // Nobody owns the keys that came from `stringData`.
    return appliers.length === 0 || path[0] === "data" || valueAt(previous, path) != null;
  });
}
