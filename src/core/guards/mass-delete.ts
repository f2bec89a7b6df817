import { keyOf, type Ref } from "../objects/object.js";
import type { PlannedChange } from "../plan/change.js";
import type { Input } from "../plan/desired.js";
import type { Guard, GuardContext } from "./guard.js";

const FEW = 5;

/** A pipe that was cut short looks like a wish to delete the rest. */
function tooMany({ options: { maxDeletes }, request, members, deletes }: GuardContext): string | undefined {
  if (maxDeletes !== undefined)
    return deletes > maxDeletes
      ? `${deletes} would be deleted, and --max-deletes is ${maxDeletes}`
      : undefined;
  const many = request.after === "keep-record" && deletes >= FEW && deletes > members / 2;
  return many ? `${deletes} of ${members} objects would be deleted` : undefined;
}

/** The same files with another `-n` look like a wish to delete them where they are. */
function moved(change: PlannedChange, { newInDefaultNamespace }: GuardContext): string | undefined {
  const ref = change.ref;
  const now = newInDefaultNamespace.get(keyAnywhere(ref));
  return now && `the default namespace has changed from ${ref.namespace} to ${now}`;
}

/** Another application's files share no object with the stack. Input without objects is left to `empty`. */
function replaced({ members, survivors, emptyInput }: GuardContext): string | undefined {
  return members >= 2 && survivors === 0 && !emptyInput
    ? `none of the stack's ${members} members would remain`
    : undefined;
}

export const massDelete: Guard = {
  name: "mass-delete",
  wholePlan: true,
  check(change, context) {
    if (change.action !== "delete") return undefined;
    const { after, rollbackTo } = context.request;
    const fromFiles = after === "keep-record" && rollbackTo === undefined && context.policy.stack;
    return (fromFiles && (moved(change, context) ?? replaced(context))) || tooMany(context);
  },
};

/** An object's identity, whichever namespace it is in. */
function keyAnywhere(ref: Ref): string {
  return keyOf({ ...ref, namespace: "" });
}

/**
 * The objects that are new to the stack and get their namespace from the run's default: that namespace, by
 * `keyAnywhere`. A chart writes the default into its objects, so one that states the namespace given with
 * `-n` counts too, while the stack has no member there.
 */
export function newInDefaultNamespace(
  { desired, unselected, asWritten }: Input,
  members: ReadonlyMap<string, Ref>,
  given: string | undefined,
): Map<string, string> {
  const isNew = given !== undefined && ![...members.values()].some(({ namespace }) => namespace === given);
  return new Map(
    [...desired, ...unselected]
      .filter(({ key, ref }) => ref.namespace && !members.has(key))
      .filter(({ key, ref }) => !asWritten.get(key)?.metadata.namespace || (isNew && ref.namespace === given))
      .map(({ ref }) => [keyAnywhere(ref), ref.namespace]),
  );
}
