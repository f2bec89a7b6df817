import { ApiError, hasStatus } from "../../cluster/api-error.js";
import { addressOf } from "../../cluster/client.js";
import { discover } from "../../cluster/discovery.js";
import { TrueupError } from "../../core/errors.js";
import { hasMarks, PART_OF } from "../../core/objects/marks.js";
import { describe, groupKind, type KubeObject, refOf } from "../../core/objects/object.js";
import { matches, parseSelector } from "../../core/objects/selector.js";
import { blocksOn } from "../../core/planning/finalize.js";
import { handlesOf, holdersOf, whySpared } from "../../core/planning/prune.js";
import { type DropStep, doomedBy } from "../../core/planning/step.js";
import { definedBy, isContainer } from "../../core/rules/kinds.js";
import { mayOwnClaims } from "../../core/rules/storage.js";
import { survey } from "../fallout.js";
import type { Prepared } from "../intent.js";
import { MOST_RACES } from "../preview/preview.js";
import type { Awaited } from "../wait/wait.js";
import { patiently } from "./patience.js";
import { type Run, staleError } from "./run.js";

/** Deletes and untracks one stage, and returns those that are still on their way out. */
export async function startDrops(run: Run, steps: readonly DropStep[]): Promise<[DropStep, Awaited][]> {
  await lookAgain(run, steps);
  const lingering: [DropStep, Awaited][] = [];
  await run.each(steps, async (step) => {
    const awaited = await dropWhereServed(run, step);
    if (!awaited) return run.finish(step);
    run.begin(step);
    lingering.push([step, awaited]);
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

/** A 404 that names no object is about the API version, which this very run may have retired. */
async function dropWhereServed(run: Run, step: DropStep): Promise<Awaited | undefined> {
  try {
    return await drop(run, step);
  } catch (error) {
    if (!(error instanceof ApiError && error.unserved)) throw error;
  }
  const defined = run.prepared.steps.flatMap(({ wanted }) => definedBy(wanted.manifest));
  const resource = [...defined, ...(await discover(run.session.client)).versions(step.resource)].find(
    (each) => groupKind(each) === groupKind(step.resource) && each.apiVersion !== step.resource.apiVersion,
  );
  return resource && patiently(run, () => drop(run, { ...step, resource }));
}

/** Acts only on the version that was judged. A newer one is judged again. */
async function drop(run: Run, step: DropStep): Promise<Awaited | undefined> {
  const { resource } = step;
  const address = addressOf(resource, step.live);
  const { judge, intent } = run.prepared;
  const { stack } = judge.policy;
  let { live } = step;
  for (let races = 0; ; races++) {
    const { uid = "", resourceVersion, deletionTimestamp } = live.metadata;
    try {
      if (step.action === "delete") {
        const options = { ...intent.kubectl?.deletion, uid, resourceVersion };
        const object = deletionTimestamp
          ? live
          : await run.change(step, (client) => client.delete(address, options));
        return object && { resource, object };
      }
      const metadata = { ...step.patch?.metadata, uid, resourceVersion };
      if (step.patch) await run.change(step, (client) => client.mergePatch(address, { metadata }));
      return undefined;
    } catch (error) {
      if (races === MOST_RACES || !hasStatus(error, 404, 409) || error.unserved) throw error;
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
function objectionTo(step: DropStep, live: KubeObject, { judge, intent }: Prepared): string | undefined {
  const { labels } = live.metadata;
  const picked =
    matches(parseSelector(intent.options.selector ?? ""), labels) &&
    labels?.[PART_OF] === step.live.metadata.labels?.[PART_OF];
  return (
    whySpared(live, { policy: judge.policy, deleting: intent.purpose.kind === "delete" }) ??
    (picked ? blocksOn({ ...step, live }, judge)[0]?.reason : "its labels no longer pick it")
  );
}
