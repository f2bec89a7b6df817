import type { Policy } from "../fields/policy.js";
import { predict } from "../fields/predict.js";
import { applyConfiguration } from "../fields/propose.js";
import {
  BY_SERVER,
  type Deferral,
  type DeleteFirst,
  deferredBy,
  isWrite,
  type Observed,
  type PlannedObject,
  type PlannedPrune,
} from "../plan/change.js";

/** The step of an object that the server will judge later, as far as it can be told now. */
export function deferred(
  observed: Observed,
  deferral: Deferral,
  policy: Policy,
  needs?: readonly string[],
): PlannedObject {
  const step = predict(observed, policy, deferredBy(deferral));
  // With needs, even none, an object that seems unchanged is not recorded as checked.
  return isWrite(step) ? { ...step, needs, deferral } : { ...step, needs: needs ?? [] };
}

/** The deletes that the deferrals ask for, by key. A delete needs consent if any of them says so. */
export function deletesFirst(deferrals: readonly (Deferral | undefined)[]): Map<string, DeleteFirst> {
  const all = deferrals.flatMap((deferral) => [
    ...(deferral?.deletes ?? []),
    ...(deferral?.also?.deletes ?? []),
  ]);
  return new Map(
    all.toSorted((a, b) => Number(a.interrupts) - Number(b.interrupts)).map((each) => [each.key, each]),
  );
}

/** An object that stays in the files and has to go for a while is recreated. */
export function recreatedFirst(step: PlannedObject, first: DeleteFirst, policy: Policy): PlannedObject {
  const { live } = step;
  if (!live) return step;
  const body = applyConfiguration(step, policy);
  const write = { method: "apply", body, applied: body } as const;
  const after = isWrite(step) ? step.after : live;
  const verification = first.returnsAfter ? BY_SERVER : step.verification;
  return { ...step, action: "recreate", reason: first.reason, write, after, verification, first };
}

export function prunedFirst(prune: PlannedPrune, first: DeleteFirst): PlannedPrune {
  return { ...prune, first, reason: `${prune.reason}; goes first, because ${first.reason}` };
}
