import { unless } from "../../cluster/api-error.js";
import { addressOf, type Client } from "../../cluster/client.js";
import { reviewAccess, type User, userOf } from "../../cluster/identity.js";
import { mapPool } from "../../core/collections.js";
import { textAt } from "../../core/objects/json.js";
import { isPrune, type PlannedObject, type PlannedPrune } from "../../core/plan/change.js";
import { namesOf } from "../../core/stages/draft.js";
import {
  accessesOf,
  type Granted,
  mayConcern,
  mayRevoke,
  type OwnRights,
  ownRightsIn,
} from "../../core/stages/rights.js";
import type { Observing } from "../observe/observe.js";

type Planned = PlannedObject | PlannedPrune;

/** Who the user is, and why the server allows each kind of request that the run makes. */
export interface OwnAccess {
  readonly user: string;
  readonly granted: readonly Granted[];
}

const revokingIn = (planned: readonly Planned[]) =>
  planned.filter((each) => each.action !== "unchanged").filter(mayRevoke);

/** Only a plan that takes rights from somebody asks for the user, which its run would do anyway. */
export async function userIfRevoking(planned: readonly Planned[], client: Client): Promise<User | undefined> {
  return revokingIn(planned).length > 0 ? userOf(client) : undefined;
}

/** Only a plan that may take rights from this very user asks any more. */
export async function reviewOwnAccess(
  planned: readonly Planned[],
  { session: { client, width }, policy: { stack } }: Observing,
): Promise<OwnAccess | undefined> {
  const user = await userIfRevoking(planned, client);
  if (!user || user.groups.includes("system:masters")) return undefined;
  // A server that does not say who the user is gives no groups.
  const isKnown = user.groups.length > 0;
  if (isKnown && !revokingIn(planned).some((each) => mayConcern(each, user.name, user.groups)))
    return undefined;
  const granted = await mapPool(accessesOf(planned, stack), width, async (access) => {
    const { verb, group, resource, namespace, name } = access;
    const status = await reviewAccess(client, { verb, group, resource, namespace, name });
    return { ...access, reason: textAt(status, "reason") ?? "" };
  });
  return { user: user.name, granted };
}

/** Finds which of its own rights the run takes away, and checks the requests that get it past that. */
export async function findOwnRights(
  planned: readonly Planned[],
  { user, granted }: OwnAccess,
  { session: { client, width }, policy: { stack }, problems }: Observing,
): Promise<OwnRights | undefined> {
  const rights = ownRightsIn(revokingIn(planned), granted, user, stack);
  if (!rights) return undefined;

  if (rights.stuck.length > 0) {
    const message = `${namesOf(rights.stuck)} each take away a right that this run needs for the other. Change one of them in a run of its own, or run as a user whose rights are outside the stack.`;
    problems.add("server", [{ message }]);
  }
  const quiet = client.quiet();
  await problems.each(rights.copies, width, ({ resource, live }) =>
    unless([409], quiet.create(addressOf(resource, live), live)),
  );
  const owned = rights.steps.flatMap((group) => group.slice(0, -1)).filter(isPrune);
  await problems.each(owned, width, ({ resource, live }) =>
    unless([404], quiet.mergePatch(addressOf(resource, live), {})),
  );
  return rights;
}
