import { discover } from "../../cluster/discovery.js";
import { TrueupError } from "../../core/errors.js";
import { describe, refOf } from "../../core/objects/object.js";
import { blocksOn } from "../../core/planning/finalize.js";
import { handlesOf, holdersOf } from "../../core/planning/prune.js";
import { type ChangeStep, doomedBy } from "../../core/planning/step.js";
import { isContainer } from "../../core/rules/kinds.js";
import { mayOwnClaims } from "../../core/rules/storage.js";
import { survey } from "../fallout.js";
import type { Run } from "./run.js";

/** Since the plan, something may have been put into a Namespace, made of a CRD, or tied to an owner. */
export async function lookAgain(run: Run, stage: readonly ChangeStep[]): Promise<void> {
  const targets = stage.flatMap((step) => {
    const live = doomedBy(step);
    return live && mayOwnClaims(live) ? { step, live } : [];
  });
  if (targets.length === 0) return;
  const { judge, stages, drops } = run.prepared;
  const { client } = run.session;
  const doomed = [...stages.flatMap(({ steps }) => steps), ...drops.flat()].flatMap(
    (step) => doomedBy(step) ?? [],
  );
  const lives = targets.map(({ live }) => live);
  const catalog = lives.some(isContainer) ? await discover(client) : run.prepared.catalog;
  const { fallout, kept } = await survey(lives, { client, catalog, stack: judge.policy.stack, doomed });
  const problems = targets.flatMap(({ step, live }) => {
    const held = kept.filter((each) => holdersOf(each).some((handle) => handlesOf(live).includes(handle)));
    const reasons = [
      ...held.map((each) => `it holds ${describe(refOf(each))}, which is marked to be kept`),
      ...blocksOn(step, { ...judge, fallout }).map(
        ({ reason, allow }) => `${reason}. To delete it anyway: ${allow}`,
      ),
    ];
    return reasons.map((reason) => ({ message: `${describe(refOf(live))} was not deleted: ${reason}` }));
  });
  if (problems.length > 0) throw new TrueupError("blocked", problems);
}
