// Puts back what a failed run changed, as a second run under the same lock.

import { messageOf } from "../../core/errors.js";
import type { GuardContext } from "../../core/guards/guard.js";
import { chartsOf } from "../../core/objects/object.js";
import { isPrune } from "../../core/plan/change.js";
import { changeOf, identityOf } from "../../core/plan/public-plan.js";
import { changesIn } from "../../core/plan/schedule.js";
import { contentAfterUndo, recordAfterUndo, recordDuringUndo } from "../../core/record/after-undo.js";
import type { StoredContent } from "../../core/record/next-record.js";
import { HOOK_REASON } from "../../core/undo/reach.js";
import { scheduleUndo } from "../../core/undo/schedule.js";
import type { Reversal } from "../../core/undo/select.js";
import { latestContent, writeContent } from "../../inventory/history.js";
import { runPhases } from "../execute/operations.js";
import { Run } from "../execute/run.js";
import type { LockedRecord } from "../execute/with-lock.js";
import type { PreparedPlan } from "../plan.js";
import { judge } from "./judge.js";
import { inputAfterUndo, revealGenerated, storeInput } from "./undone-input.js";

/** Plans and carries out the undo, and leaves its report on the failed run. Throws what stopped it. */
export async function undo(failed: Run, locked: LockedRecord | undefined): Promise<void> {
  failed.undo = { outcome: "failed", changes: [], left: [] };
  const { prepared, session } = failed;
  // The undo matters more than the renders that only refine it.
  await revealGenerated(await prepared.request.manifests).catch((error) =>
    session.warn(`a chart could not be rendered again: ${messageOf(error)}`),
  );
  const { reversals, guardContext } = await judge(failed);
  const run = new Run(planOfUndo(prepared, reversals, guardContext), { ...failed.options, wait: false });
  let finished = false;
  const work = async (): Promise<void> => {
    await runPhases(run, run.prepared.schedule.locked);
    finished = true;
  };
  try {
    await (locked ? recorded(locked, failed, run, reversals, work) : work());
  } finally {
    run.close();
    for (const warning of run.session.warnings) session.warn(warning);
    const left = reversals.flatMap(({ change, left }) =>
      left ? { ...identityOf(change), reason: session.hide(left) } : [],
    );
    const hooks = (prepared.hooks?.started ?? [])
      .filter(({ id }) => failed.hookObjects.has(id))
      .map(({ change }) => [change.key, { ...identityOf(change), reason: HOOK_REASON }] as const);
    const { changes } = run.report();
    failed.undo = {
      outcome: finished ? "applied" : "failed",
      changes,
      left: [...left, ...new Map(hooks).values()],
    };
  }
}

function planOfUndo(
  failed: PreparedPlan,
  reversals: readonly Reversal[],
  guardContext: GuardContext,
): PreparedPlan {
  const schedule = scheduleUndo(reversals);
  const changes = changesIn(schedule);
  return {
    ...{ ...failed, schedule, changes, guardContext },
    objects: changes.filter((change) => !isPrune(change)),
    prunes: changes.filter(isPrune),
    hooks: undefined,
    plan: { ...failed.plan, hooks: [], changes: changes.map((change) => changeOf(change, [])) },
  };
}

/** Keeps the record true before the undo's first write and after its last. */
async function recorded(
  locked: LockedRecord,
  { prepared, hookObjects }: Run,
  run: Run,
  reversals: readonly Reversal[],
  work: () => Promise<void>,
): Promise<void> {
  const { record: failed, client } = locked;
  const before = prepared.record ?? failed;
  const input =
    prepared.request.rollbackTo === undefined
      ? await locked.orWarn(
          "the next run will not know that this input failed",
          storeInput(client, prepared, failed.stack),
        )
      : undefined;
  const failure = { before: before.index, failed: failed.index, input };
  await locked.resume(run, recordDuringUndo(failure));
  let finished = false;
  try {
    await work();
    finished = true;
  } finally {
    const isReverted = ({ undo, left }: Reversal): boolean =>
      undo ? run.results.get(undo.key)?.state === "done" : !left;
    const keysOf = (list: readonly Reversal[]): Set<string> => new Set(list.map(({ change }) => change.key));
    const remaining = keysOf(reversals.filter((each) => !isReverted(each)));
    const store = async (): Promise<StoredContent | undefined> => {
      if (remaining.size === 0 && before.index.current) return undefined;
      const [earlier, latest] = await Promise.all([
        latestContent(client, before),
        latestContent(client, failed),
      ]);
      if (!latest || (!earlier && before.index.members.length > 0)) return undefined;
      const content = contentAfterUndo(earlier, latest, remaining);
      return { content, blob: await writeContent(client, failed.stack, content) };
    };
    const stored = await locked.orWarn("the manifests could not be stored for status", store());
    const reverted = keysOf(reversals.filter(isReverted));
    const ended = { reverted, remaining, finished, stored };
    locked.record = { ...failed, index: recordAfterUndo(failure, ended) };

    const manifests = await prepared.request.manifests;
    if (input && remaining.size + hookObjects.size > 0 && chartsOf(manifests).length > 0) {
      const both = await inputAfterUndo(manifests, locked.record.index)
        .then((next) => storeInput(client, prepared, failed.stack, next))
        // A chart that cannot be rendered now will not be deployed again either.
        .catch(() => input);
      locked.record = { ...failed, index: recordAfterUndo({ ...failure, input: both }, ended) };
    }
  }
}
