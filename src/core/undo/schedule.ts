// The order of an undo.

import { groupBy } from "../collections.js";
import { pruneStages } from "../graph/order.js";
import { isPrune, type PlannedPrune } from "../plan/change.js";
import { GONE, prunePhases, type Schedule, type SchedulePhase } from "../plan/phase.js";
import { allocationsOf } from "../rules/carry-over.js";
import { isAdmission, rankOf } from "../rules/stages.js";
import type { PlannedRestore, Reversal } from "./select.js";

function deletePhases(deletes: readonly PlannedPrune[]): SchedulePhase[] {
  return pruneStages(deletes).flatMap((changes) => [...prunePhases(changes), GONE]);
}

function restorePhases(restores: readonly PlannedRestore[]): SchedulePhase[] {
  if (restores.length === 0) return [];
  const byRank = [...groupBy(restores, ({ before }) => rankOf(before))].sort(([a], [b]) => a - b);
  return [{ op: "restore", stages: byRank.map(([, stage]) => stage) }];
}

/**
 * Old objects come back in the order of any run, so that a restored workload finds its old configuration, and
 * new objects go only once nothing restored needs them. What stands in the way of a restore goes first.
 */
export function scheduleUndo(reversals: readonly Reversal[]): Schedule {
  const undos = reversals.flatMap(({ undo }) => undo ?? []);
  const deletes = undos.filter((undo) => isPrune(undo));
  const restores = undos.filter((undo) => !isPrune(undo));
  const needed = restores.flatMap(({ before }) => allocationsOf(before));
  const inTheWay = deletes.filter(
    ({ live }) => isAdmission(live) || allocationsOf(live).some((each) => needed.includes(each)),
  );
  const admission = restores.filter(({ before, live }) => live && isAdmission(before));
  const changesAdmission = admission.length > 0 || inTheWay.some(({ live }) => isAdmission(live));
  // What was deleted first made room for another object, and comes back once that has given way.
  const early = new Set(
    reversals.flatMap(({ change }) => (change.first && isPrune(change) ? change.key : [])),
  );
  const displaced = restores.filter(({ key }) => early.has(key));
  const locked: SchedulePhase[] = [
    ...deletePhases(inTheWay),
    ...restorePhases(admission),
    ...(changesAdmission ? [{ op: "wait", until: "admission-loaded" } as const] : []),
    ...restorePhases(restores.filter((each) => !admission.includes(each) && !displaced.includes(each))),
    ...deletePhases(deletes.filter((each) => !inTheWay.includes(each))),
    ...restorePhases(displaced),
  ];
  return { beforeLock: [], locked, afterLock: [] };
}
