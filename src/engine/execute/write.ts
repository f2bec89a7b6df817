import { addressOf } from "../../cluster/client.js";
import type { KubeObject } from "../../core/objects/object.js";
import { isWrite, type PlannedObject, type PlannedWrite } from "../../core/plan/change.js";
import { blocksOn, changeOf, isSameChange } from "../../core/plan/public-plan.js";
import { contentDigest } from "../../core/record/fingerprint.js";
import { dryRunObject, MAX_CONFLICT_RETRIES, mayBeRace, reread } from "../dry-run/object.js";
import { send } from "../send.js";
import { mergeManagedFields } from "./managed-fields.js";
import { type Run, staleError, type Written } from "./run.js";
import { retryWhileSettling } from "./settling.js";

/**
 * Makes one planned write, or finds that it has been made, or stops because it would now be another.
 * `final` says that nothing later in the run bears on the object.
 */
export async function write(run: Run, planned: PlannedWrite, final: boolean): Promise<void> {
  if (planned.terminating) await run.untilGone([{ resource: planned.resource, object: planned.terminating }]);
  let step = planned;
  for (let races = 0; ; races++) {
    try {
      if (step.action === "recreate" && step.live) step = await clearTheWay(run, step, step.live);
      const { live, write } = step;
      const object = await retryWhileSettling(run, () =>
        run.change(planned, (client) => send(client, step.resource, write, live)),
      );
      return conclude(run, planned, step, object, final);
    } catch (error) {
      if (races === MAX_CONFLICT_RETRIES || !mayBeRace(error, step)) throw error;
      const next = await reconsider(run, step);
      if (isWrite(next)) step = next;
      else if (next.live) return conclude(run, planned, step, next.live, final);
      else throw staleError(step);
    }
  }
}

function conclude(
  run: Run,
  planned: PlannedWrite,
  step: PlannedWrite,
  object: KubeObject,
  final: boolean,
): void {
  const record = (written: Written): void =>
    void run.written.set(planned.key, { ...written, settled: written.settled && final });
  const replaced = step.write.method === "replace" && step.live !== undefined;
  record({ object, settled: !replaced });
  run.finish(planned);
  if (replaced) run.meanwhile(planned, async () => record(await mergeManagedFields(run, step, object)));
}

/** Deletes the old object of a recreate, and returns the create that is left. */
async function clearTheWay(run: Run, step: PlannedWrite, old: KubeObject): Promise<PlannedWrite> {
  const { resource } = step;
  const { uid = "", resourceVersion } = old.metadata;
  const options = { ...run.prepared.request.kubectl?.deletion, uid, resourceVersion };
  const lingering = await run.change(step, (client) => client.delete(addressOf(resource, old), options));
  return createAfter(run, step, lingering);
}

async function createAfter(
  run: Run,
  step: PlannedWrite,
  lingering: KubeObject | undefined,
): Promise<PlannedWrite> {
  run.begin(step);
  if (lingering) await run.untilGone([{ resource: step.resource, object: lingering }]);
  return { ...step, action: "create", live: undefined, adopting: false, fields: [] };
}

/** The object moved under us. Most often that is a status update, or our own write whose answer was lost. */
async function reconsider(run: Run, step: PlannedWrite): Promise<PlannedObject> {
  const { guardContext } = run.prepared;
  const { resource } = step;
  const client = run.writer.with({ writable: false });
  const now = await reread(client, guardContext.policy, step);
  if (
    step.live &&
    now.live &&
    contentDigest(step.live, resource) === contentDigest(now.live, resource) &&
    step.action !== "recreate"
  ) {
    return { ...step, live: now.live };
  }
  if (step.action === "recreate" && !now.live) return createAfter(run, step, now.terminating);
  const next = await dryRunObject(client, guardContext.policy, now);
  if (!isWrite(next)) return next;
  if (isSameChange(changeOf(step, []), changeOf(next, blocksOn(next, guardContext)))) return next;
  throw staleError(step);
}
