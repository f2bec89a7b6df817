import { unless } from "../../cluster/api-error.js";
import { addressOf } from "../../cluster/client.js";
import { reviewAccess, userOf } from "../../cluster/identity.js";
import { mapPool } from "../../core/collections.js";
import { textAt } from "../../core/objects/json.js";
import { isPrune, type PlannedObject, type PlannedPrune } from "../../core/plan/change.js";
import { namesOf } from "../../core/stages/draft.js";
import { accessesOf, mayRevoke, type OwnRights, ownRightsIn } from "../../core/stages/rights.js";
import type { Observing } from "../observe/observe.js";
import type { Session } from "../session.js";

/** Asks which of its own rights the run takes away. Only a plan that takes rights from somebody costs a request. */
export async function findOwnRights(
  steps: readonly (PlannedObject | PlannedPrune)[],
  { client, width }: Session,
  { policy: { stack }, problems }: Observing,
): Promise<OwnRights | undefined> {
  const changes = steps.filter((step) => step.action !== "unchanged").filter(mayRevoke);
  if (changes.length === 0) return undefined;
  const { name, groups } = await userOf(client);
  if (groups.includes("system:masters")) return undefined;
  const granted = await mapPool(accessesOf(steps, stack), width, async (access) => {
    const { verb, group, resource, namespace, name } = access;
    const status = await reviewAccess(client, { verb, group, resource, namespace, name });
    return { ...access, reason: textAt(status, "reason") ?? "" };
  });
  const rights = ownRightsIn(changes, granted, name, stack);
  if (!rights) return undefined;

  if (rights.stuck.length > 0) {
    const message = `${namesOf(rights.stuck)} each take away a right that this run needs for the other. Change one of them in a run of its own, or run as a user whose rights are outside the stack.`;
    problems.add("server", [{ message }]);
  }
  const quiet = client.quiet();
  await problems.each(rights.copies, width, ({ resource, live }) =>
    unless([409], quiet.create(addressOf(resource, live), live)),
  );
  const owned = rights.steps.flatMap((step) => step.slice(0, -1)).filter(isPrune);
  await problems.each(owned, width, ({ resource, live }) =>
    unless([404], quiet.mergePatch(addressOf(resource, live), {})),
  );
  return rights;
}
