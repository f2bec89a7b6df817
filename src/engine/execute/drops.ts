import { hasStatus } from "../../cluster/api-error.js";
import { addressOf } from "../../cluster/client.js";
import { discover } from "../../cluster/discovery.js";
import { TrueupError } from "../../core/errors.js";
import { dig } from "../../core/objects/json.js";
import { hasMarks } from "../../core/objects/marks.js";
import { describe, type KubeObject, refOf } from "../../core/objects/object.js";
import { blocksOn } from "../../core/planning/finalize.js";
import { handlesOf, holdersOf, whySpared } from "../../core/planning/prune.js";
import { type DropStep, doomedBy } from "../../core/planning/step.js";
import { isContainer } from "../../core/rules/kinds.js";
import { mayOwnClaims } from "../../core/rules/storage.js";
import { survey } from "../fallout.js";
import { MOST_RACES } from "../preview/preview.js";
import type { Awaited } from "../wait/wait.js";
import { type Run, staleError } from "./run.js";

/** Deletes and untracks one stage, and returns those that are still on their way out. */
export async function startDrops(run: Run, steps: readonly DropStep[]): Promise<[DropStep, Awaited][]> {
  await lookAgain(run, steps);
  const lingering: [DropStep, Awaited][] = [];
  await run.each(steps, async (step) => {
    const object = await drop(run, step);
    if (!object) return run.finish(step);
    run.begin(step);
    lingering.push([step, { resource: step.resource, object }]);
  });
  return lingering;
}

export async function finishDrops(run: Run, lingering: readonly [DropStep, Awaited][]): Promise<void> {
  if (run.prepared.intent.kubectl?.waits !== false)
    await run.untilGone(lingering.map(([, awaited]) => awaited));
  for (const [step] of lingering) run.finish(step);
}

/** Since the plan, something may have been put into a Namespace, made of a CRD, or tied to an owner. */
async function lookAgain(run: Run, stage: readonly DropStep[]): Promise<void> {
  const steps = stage.filter(({ action, live }) => action === "delete" && mayOwnClaims(live));
  if (steps.length === 0) return;
  const { judge, drops } = run.prepared;
  const { client } = run.session;
  const doomed = drops.flat().flatMap((step) => doomedBy(step) ?? []);
  const catalog = steps.some(({ live }) => isContainer(live)) ? await discover(client) : run.prepared.catalog;
  const context = { client, catalog, stack: judge.policy.stack, doomed };
  const { fallout, kept } = await survey(
    steps.map(({ live }) => live),
    context,
  );
  const problems = steps.flatMap((step) => {
    const held = kept.filter((each) =>
      holdersOf(each).some((handle) => handlesOf(step.live).includes(handle)),
    );
    const reasons = [
      ...held.map((each) => `it holds ${describe(refOf(each))}, which is marked to be kept`),
      ...blocksOn(step, { ...judge, fallout }).map(
        ({ reason, allow }) => `${reason}. To delete it anyway: ${allow}`,
      ),
    ];
    return reasons.map((reason) => ({ message: `${describe(refOf(step.live))} was not deleted: ${reason}` }));
  });
  if (problems.length > 0) throw new TrueupError("blocked", problems);
}

/** Acts only on the version that was judged. A newer one is judged again. */
async function drop(run: Run, step: DropStep): Promise<KubeObject | undefined> {
  const address = addressOf(step.resource, step.live);
  const { judge, intent } = run.prepared;
  const { stack } = judge.policy;
  let { live } = step;
  for (let races = 0; ; races++) {
    const { uid = "", resourceVersion, deletionTimestamp } = live.metadata;
    try {
      if (step.action === "delete") {
        const options = { ...intent.kubectl?.deletion, uid, resourceVersion };
        return deletionTimestamp ? live : await run.change(step, (client) => client.delete(address, options));
      }
      const metadata = { ...(dig(step.patch, "metadata") as object), uid, resourceVersion };
      if (step.patch) await run.change(step, (client) => client.mergePatch(address, { metadata }));
      return undefined;
    } catch (error) {
      if (races === MOST_RACES || !hasStatus(error, 404, 409)) throw error;
    }
    const now = await run.writer.get(address);
    if (now?.metadata.uid !== uid || (step.action === "untrack" && stack && !hasMarks(now, stack)))
      return undefined;
    live = now;
    if (step.action === "untrack" || live.metadata.deletionTimestamp) continue;
    const objection =
      whySpared(live, { policy: judge.policy, deleting: intent.purpose.kind === "delete" }) ??
      blocksOn({ ...step, live }, judge)[0]?.reason;
    if (objection)
      throw staleError(step, `it was not deleted, as it has changed since the plan was made (${objection})`);
  }
}
