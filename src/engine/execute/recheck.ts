import { discover } from "../../cluster/discovery.js";
import { TrueupError } from "../../core/errors.js";
import { blocksOn } from "../../core/guards/blocks.js";
import { describe, refOf } from "../../core/objects/object.js";
import { deletedBy, type PlannedChange } from "../../core/plan/change.js";
import { isContainer } from "../../core/rules/kinds.js";
import { mayOwnClaims } from "../../core/rules/storage.js";
import { findImpact } from "../impact/impact.js";
import { fieldsPrunedBy } from "../impact/updates.js";
import type { Run } from "./run.js";

/** Stops before a stage that would now destroy more than the plan showed. */
export async function recheck(run: Run, stage: readonly PlannedChange[]): Promise<void> {
  await checkSchemas(run, stage);
  await checkDeletes(run, stage);
}

/** Since the plan, an object may have been given a field that its CRD is about to drop. */
async function checkSchemas(run: Run, stage: readonly PlannedChange[]): Promise<void> {
  const { guardContext } = run.prepared;
  const targets = stage.filter((change) => guardContext.updates.prunedFields.has(change.key));
  if (targets.length === 0) return;
  const prunedFields = await fieldsPrunedBy(targets, run.prepared.changes, run.session.client);
  const problems = targets.flatMap((change) =>
    blocksOn(change, { ...guardContext, updates: { ...guardContext.updates, prunedFields } }).map(
      ({ reason, allow }) => ({
        message: `${describe(change.ref)} was not updated: ${reason}. To update it anyway: ${allow}`,
      }),
    ),
  );
  if (problems.length > 0) throw new TrueupError("blocked", problems);
}

/** Since the plan, something may have been put into a Namespace, made of a CRD, or tied to an owner. */
async function checkDeletes(run: Run, stage: readonly PlannedChange[]): Promise<void> {
  const targets = stage.flatMap((change) => {
    const live = deletedBy(change);
    return live && mayOwnClaims(live) ? { change, live } : [];
  });
  if (targets.length === 0) return;
  const { guardContext } = run.prepared;
  const { client } = run.session;
  const deleted = run.prepared.changes.flatMap((change) => deletedBy(change) ?? []);
  const lives = targets.map(({ live }) => live);
  const discovery = lives.some(isContainer) ? await discover(client) : run.prepared.discovery;
  const { impact, kept } = await findImpact(lives, {
    client,
    discovery,
    stack: guardContext.policy.stack,
    deleted,
  });
  const problems = targets.flatMap(({ change, live }) => {
    const held = kept.get(live.metadata.uid ?? "") ?? [];
    const verb = isContainer(live) ? "holds" : "owns";
    const reasons = [
      ...held.map((each) => `it ${verb} ${describe(refOf(each))}, which is marked to be kept`),
      ...blocksOn(change, { ...guardContext, impact }).map(
        ({ reason, allow }) => `${reason}. To delete it anyway: ${allow}`,
      ),
    ];
    return reasons.map((reason) => ({ message: `${describe(refOf(live))} was not deleted: ${reason}` }));
  });
  if (problems.length > 0) throw new TrueupError("blocked", problems);
}
