import { ApiError, attempt, hasStatus } from "../../cluster/api-error.js";
import { addressOf } from "../../cluster/client.js";
import { discover } from "../../cluster/discovery.js";
import { hasMarks, PART_OF } from "../../core/objects/marks.js";
import { groupKind, type KubeObject } from "../../core/objects/object.js";
import { matches, parseSelector } from "../../core/objects/selector.js";
import type { PlannedPrune } from "../../core/plan/change.js";
import { blocksOn } from "../../core/plan/public-plan.js";
import type { PreparedPlan } from "../../core/plan/request.js";
import { whySpared } from "../../core/plan/select-prunes.js";
import { definedBy } from "../../core/rules/kinds.js";
import { MAX_CONFLICT_RETRIES } from "../dry-run/object.js";
import type { WatchedObject } from "../wait/wait.js";
import { recheckDeletes } from "./recheck.js";
import { type Run, staleError } from "./run.js";
import { retryWhileSettling } from "./settling.js";

/** Deletes and untracks one stage, and returns those that are still on their way out. */
export async function startDrops(
  run: Run,
  steps: readonly PlannedPrune[],
): Promise<[PlannedPrune, WatchedObject][]> {
  await recheckDeletes(run, steps);
  const lingering: [PlannedPrune, WatchedObject][] = [];
  await run.each(steps, async (step) => {
    const awaited = await dropWhereServed(run, step);
    if (!awaited) return run.finish(step);
    run.begin(step);
    lingering.push([step, awaited]);
  });
  return lingering;
}

export async function finishDrops(
  run: Run,
  lingering: readonly [PlannedPrune, WatchedObject][],
): Promise<void> {
  if (run.prepared.request.kubectl?.waits !== false)
    await run.untilGone(lingering.map(([, awaited]) => awaited));
  for (const [step] of lingering) run.finish(step);
}

/** A 404 that names no object is about the API version, which this very run may have retired. */
async function dropWhereServed(run: Run, step: PlannedPrune): Promise<WatchedObject | undefined> {
  const refusal = await attempt(drop(run, step));
  if (!(refusal instanceof ApiError)) return refusal;
  if (!refusal.unserved) throw refusal;
  const discovery = await discover(run.session.client);
  const defined = run.prepared.steps.flatMap(({ manifest }) => definedBy(manifest));
  const resource = [...defined, ...discovery.versions(step.resource)].find(
    (each) => groupKind(each) === groupKind(step.resource) && each.apiVersion !== step.resource.apiVersion,
  );
  if (resource && !refusal.fromGateway)
    return retryWhileSettling(run, () => drop(run, { ...step, resource }));
  // The object is gone only if the API server says so: by no longer having its kind, or when asked for it.
  if (!discovery.preferred(step.resource) && !discovery.isUnavailable(step.resource.group)) return undefined;
  if (refusal.fromGateway) throw refusal;
  const now = await run.writer.get(addressOf(step.resource, step.live));
  if (now?.metadata.uid === step.live.metadata.uid) throw refusal;
  return undefined;
}

/** Acts only on the version that was judged. A newer one is judged again. */
async function drop(run: Run, step: PlannedPrune): Promise<WatchedObject | undefined> {
  const { resource } = step;
  const address = addressOf(resource, step.live);
  const { guardContext, request } = run.prepared;
  const { stack } = guardContext.policy;
  let { live } = step;
  for (let races = 0; ; races++) {
    const { uid = "", resourceVersion, deletionTimestamp } = live.metadata;
    try {
      if (step.action === "delete") {
        const options = { ...request.kubectl?.deletion, uid, resourceVersion };
        const object = deletionTimestamp
          ? live
          : await run.change(step, (client) => client.delete(address, options));
        return object && { resource, object };
      }
      const metadata = { ...step.patch?.metadata, uid, resourceVersion };
      if (step.patch) await run.change(step, (client) => client.mergePatch(address, { metadata }));
      return undefined;
    } catch (error) {
      if (races === MAX_CONFLICT_RETRIES || !hasStatus(error, 404, 409) || error.unserved) throw error;
    }
    const now = await run.writer.get(address);
    if (now?.metadata.uid !== uid || (step.action === "untrack" && stack && !hasMarks(now, stack)))
      return undefined;
    live = now;
    if (step.action === "untrack" || live.metadata.deletionTimestamp) continue;
    const objection = objectionTo(step, live, run.prepared);
    if (objection)
      throw staleError(step, `it was not deleted, as it has changed since the plan was made (${objection})`);
  }
}

/** Why the object, as it is now, is no longer one to delete. */
function objectionTo(
  step: PlannedPrune,
  live: KubeObject,
  { guardContext, request }: PreparedPlan,
): string | undefined {
  const { labels } = live.metadata;
  const picked =
    matches(parseSelector(request.options.selector ?? ""), labels) &&
    labels?.[PART_OF] === step.live.metadata.labels?.[PART_OF];
  return (
    whySpared(live, { policy: guardContext.policy, deleting: request.purpose.kind === "delete" }) ??
    (picked ? blocksOn({ ...step, live }, guardContext)[0]?.reason : "its labels no longer pick it")
  );
}
