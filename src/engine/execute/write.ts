import { addressOf } from "../../cluster/client.js";
import type { KubeObject } from "../../core/objects/object.js";
import { blocksOn, changeOf, isSameChange } from "../../core/planning/finalize.js";
import { contentDigest } from "../../core/planning/fingerprint.js";
import { isWrite, type WantedStep, type WriteStep } from "../../core/planning/step.js";
import { MOST_RACES, mayBeRace, preview, reread } from "../preview/preview.js";
import { send } from "../send.js";
import { fold } from "./fold.js";
import { patiently } from "./patience.js";
import { type Run, staleError, type Written } from "./run.js";

/**
 * Makes one planned write, or finds that it has been made, or stops because it would now be another.
 * `final` says that nothing later in the run bears on the object.
 */
export async function write(run: Run, planned: WriteStep, final: boolean): Promise<void> {
  if (planned.departing)
    await run.untilGone([{ resource: planned.wanted.resource, object: planned.departing }]);
  let step = planned;
  for (let races = 0; ; races++) {
    try {
      if (step.action === "recreate" && step.live) step = await clearTheWay(run, step, step.live);
      const { wanted, live, write } = step;
      const object = await patiently(run, () =>
        run.change(planned, (client) => send(client, wanted.resource, write, live)),
      );
      return conclude(run, planned, step, object, final);
    } catch (error) {
      if (races === MOST_RACES || !mayBeRace(error, step)) throw error;
      const next = await reconsider(run, step);
      if (isWrite(next)) step = next;
      else if (next.live) return conclude(run, planned, step, next.live, final);
      else throw staleError(step);
    }
  }
}

function conclude(run: Run, planned: WriteStep, step: WriteStep, object: KubeObject, final: boolean): void {
  const record = (written: Written): void =>
    void run.written.set(planned.wanted.key, { ...written, settled: written.settled && final });
  const replaced = step.write.method === "replace" && step.live !== undefined;
  record({ object, settled: !replaced });
  run.finish(planned);
  if (replaced) run.meanwhile(planned, async () => record(await fold(run, step, object)));
}

/** Deletes the old object of a recreate, and returns the create that is left. */
async function clearTheWay(run: Run, step: WriteStep, old: KubeObject): Promise<WriteStep> {
  const { resource } = step.wanted;
  const { uid = "", resourceVersion } = old.metadata;
  const options = { ...run.prepared.intent.kubectl?.deletion, uid, resourceVersion };
  const lingering = await run.change(step, (client) => client.delete(addressOf(resource, old), options));
  return createAfter(run, step, lingering);
}

async function createAfter(run: Run, step: WriteStep, lingering: KubeObject | undefined): Promise<WriteStep> {
  run.begin(step);
  if (lingering) await run.untilGone([{ resource: step.wanted.resource, object: lingering }]);
  return { ...step, action: "create", live: undefined, joining: false, fields: [] };
}

/** The object moved under us. Most often that is a status update, or our own write whose answer was lost. */
async function reconsider(run: Run, step: WriteStep): Promise<WantedStep> {
  const { judge } = run.prepared;
  const { resource } = step.wanted;
  const client = run.writer.with({ writable: false });
  const now = await reread(client, judge.policy, step);
  if (
    step.live &&
    now.live &&
    contentDigest(step.live, resource) === contentDigest(now.live, resource) &&
    step.action !== "recreate"
  ) {
    return { ...step, live: now.live };
  }
  if (step.action === "recreate" && !now.live) return createAfter(run, step, now.departing);
  const next = await preview(client, judge.policy, now);
  if (!isWrite(next)) return next;
  if (isSameChange(changeOf(step, []), changeOf(next, blocksOn(next, judge)))) return next;
  throw staleError(step);
}
