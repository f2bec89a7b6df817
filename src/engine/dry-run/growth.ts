import { ApiError, attempt } from "../../cluster/api-error.js";
import { addressOf, type Client } from "../../cluster/client.js";
import { describe } from "../../core/objects/object.js";
import { isWrite, type PlannedObject, type PlannedWrite } from "../../core/plan/change.js";
import { claimUpdates, expandingClass, type Growing, grown, resumed } from "../../core/plan/growth.js";
import { deletesItsClaims, RETAIN_CLAIMS } from "../../core/rules/storage.js";
import { writeCopy } from "../../inventory/statefulset-copy.js";
import type { Observing } from "../observe/observe.js";
import { checkCreatable } from "./recreate.js";
import { deleteChecker } from "./removals.js";

const CLAIMS = { group: "", kind: "PersistentVolumeClaim" };

/** Turns what the server said of each growing StatefulSet at its old sizes into its growth, and asks about every step. */
export async function withGrowths(
  objects: readonly PlannedObject[],
  growing: ReadonlyMap<string, Growing>,
  context: Observing,
): Promise<readonly PlannedObject[]> {
  const pending = objects.flatMap((rest) => {
    const growth = growing.get(rest.key);
    return growth ? { ...rest, rest, growth } : [];
  });
  const planned = await context.problems.each(pending, context.session.width, async ({ rest, growth }) => {
    const { saved } = growth;
    const whole = saved && rest.action === "create" ? resumed(rest, saved, context.policy) : rest;
    const change = grown(growth, whole, await dryRunClaims(growth, objects, context), context.policy);
    if (isWrite(change) && context.options.dryRun !== "client")
      await dryRunSteps(change, rest, context.session.client);
    return [rest.key, change] as const;
  });
  const byKey = new Map(planned);
  return objects.map((each) => byKey.get(each.key) ?? each);
}

async function dryRunClaims(
  growth: Growing,
  objects: readonly PlannedObject[],
  { session, discovery, options, problems, input }: Observing,
): Promise<PlannedWrite[]> {
  const resource = discovery.preferred(CLAIMS);
  if (!resource || growth.resizes.length === 0) return [];
  const { items } = await session.client.list({ resource, namespace: growth.observed.ref.namespace });
  // A claim that the files state has the size that they give it.
  const updates = claimUpdates(growth, items, resource).filter(({ key }) => !input.asWritten.has(key));
  if (options.dryRun === "client") return updates;
  return problems.each(updates, session.width, async (update): Promise<PlannedWrite> => {
    const answer = await attempt(
      session.client.mergePatch(addressOf(resource, update.after), update.write.body),
    );
    if (!(answer instanceof ApiError)) return update;
    const needed = answer.status === 403 && expandingClass(update, objects);
    if (!needed) throw answer;
    return { ...update, verification: { by: "later", reason: `needs ${describe(needed.ref)} first` } };
  });
}

async function dryRunSteps(change: PlannedWrite, rest: PlannedObject, client: Client): Promise<void> {
  const { resource, live, aroundPods, write } = change;
  if (!aroundPods) return;
  const canAsk = rest.verification.by !== "later";
  await Promise.all([
    canAsk && checkCreatable(client, change, write.body, live),
    canAsk && live && deletesItsClaims(live) && client.mergePatch(addressOf(resource, live), RETAIN_CLAIMS),
    live && deleteChecker(client)(resource, live),
    writeCopy(client, aroundPods),
  ]);
}
