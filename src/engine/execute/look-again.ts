import { discover } from "../../cluster/discovery.js";
import { TrueupError } from "../../core/errors.js";
import { describe, keyOf, refOf } from "../../core/objects/object.js";
import { blocksOn } from "../../core/planning/finalize.js";
import { type ChangeStep, doomedBy, refOfStep } from "../../core/planning/step.js";
import { isContainer } from "../../core/rules/kinds.js";
import { mayOwnClaims } from "../../core/rules/storage.js";
import { fieldsPrunedBy } from "../fallout/updates.js";
import { survey } from "../fallout.js";
import type { Run } from "./run.js";

/** Stops before a stage that would now destroy more than the plan showed. */
export async function lookAgain(run: Run, stage: readonly ChangeStep[]): Promise<void> {
  await checkSchemas(run, stage);
  await checkDeletes(run, stage);
}

function allSteps({ prepared: { stages, drops } }: Run): ChangeStep[] {
  return [...stages.flatMap(({ steps }) => steps), ...drops.flat()];
}

/** Since the plan, an object may have been given a field that its CRD is about to drop. */
async function checkSchemas(run: Run, stage: readonly ChangeStep[]): Promise<void> {
  const { judge } = run.prepared;
  const targets = stage.filter((step) => judge.updates.prunedFields.has(keyOf(refOfStep(step))));
  if (targets.length === 0) return;
  const prunedFields = await fieldsPrunedBy(targets, allSteps(run), run.session.client);
  const problems = targets.flatMap((step) =>
    blocksOn(step, { ...judge, updates: { ...judge.updates, prunedFields } }).map(({ reason, allow }) => ({
      message: `${describe(refOfStep(step))} was not updated: ${reason}. To update it anyway: ${allow}`,
    })),
  );
  if (problems.length > 0) throw new TrueupError("blocked", problems);
}

/** Since the plan, something may have been put into a Namespace, made of a CRD, or tied to an owner. */
async function checkDeletes(run: Run, stage: readonly ChangeStep[]): Promise<void> {
  const targets = stage.flatMap((step) => {
    const live = doomedBy(step);
    return live && mayOwnClaims(live) ? { step, live } : [];
  });
  if (targets.length === 0) return;
  const { judge } = run.prepared;
  const { client } = run.session;
  const doomed = allSteps(run).flatMap((step) => doomedBy(step) ?? []);
  const lives = targets.map(({ live }) => live);
  const catalog = lives.some(isContainer) ? await discover(client) : run.prepared.catalog;
  const { fallout, kept } = await survey(lives, { client, catalog, stack: judge.policy.stack, doomed });
  const problems = targets.flatMap(({ step, live }) => {
    const held = kept.get(live.metadata.uid ?? "") ?? [];
    const verb = isContainer(live) ? "holds" : "owns";
    const reasons = [
      ...held.map((each) => `it ${verb} ${describe(refOf(each))}, which is marked to be kept`),
      ...blocksOn(step, { ...judge, fallout }).map(
        ({ reason, allow }) => `${reason}. To delete it anyway: ${allow}`,
      ),
    ];
    return reasons.map((reason) => ({ message: `${describe(refOf(live))} was not deleted: ${reason}` }));
  });
  if (problems.length > 0) throw new TrueupError("blocked", problems);
}
