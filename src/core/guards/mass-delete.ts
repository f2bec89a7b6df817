import type { PlannedChange } from "../plan/change.js";
import { keyAnywhere } from "../plan/moves.js";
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
