// Which failures start an undo, and which changes an undo cannot take back.

import { compact } from "../objects/json.js";
import { isPrune, type PlannedChange } from "../plan/change.js";
import { hasCrdMark } from "../plan/chart-crds.js";
import type { Schedule, SchedulePhase } from "../plan/phase.js";
import { keyOfChange, type Plan } from "../plan/plan.js";
import type { Planning } from "../plan/request.js";
import { changesIn } from "../plan/schedule.js";
import {
  type Irreversible,
  irreversibleCreate,
  irreversibleDelete,
  irreversibleUpdate,
} from "../rules/irreversible.js";
import { keepMarker } from "../rules/markers.js";

export const HOOK_REASON = "whatever a hook does stays";

export function undoesOnFailure({ request }: Pick<Planning, "request">): boolean {
  return request.options.rollbackOnFailure === true && request.after === "keep-record";
}

/**
 * The phases whose failure is undone. The prunes that end a run are not among them: the new version is up by
 * then, and the old one may have lost what it needs.
 */
export function undoablePhases({ locked }: Schedule): readonly SchedulePhase[] {
  const decides = (phase: SchedulePhase): boolean =>
    phase.op === "run-hooks" ||
    phase.op === "write" ||
    phase.op === "verify-and-write" ||
    (phase.op === "wait" && phase.until === "ready");
  return locked.slice(0, locked.findLastIndex(decides) + 1);
}

function irreversibleIn(change: PlannedChange): Irreversible | undefined {
  if (isPrune(change)) return change.action === "delete" ? irreversibleDelete(change.live) : undefined;
  if (change.aroundPods) return irreversibleUpdate(change.aroundPods, change.after);
  if (!change.live) {
    const { after } = change;
    const marker = keepMarker(after);
    if (marker) return { reason: `it is marked with ${marker}` };
    return hasCrdMark(after)
      ? { reason: "no stack deletes a CRD from a chart's crds/" }
      : irreversibleCreate(after);
  }
  return change.action === "update"
    ? irreversibleUpdate(change.live, change.after)
    : irreversibleDelete(change.live);
}

/** The plan with a reason on each change that a failure would leave in place. */
export function withIrreversible(plan: Plan, schedule: Schedule, planning: Planning): Plan {
  if (!undoesOnFailure(planning)) return plan;
  const reached = changesIn({ ...schedule, locked: undoablePhases(schedule), afterLock: [] });
  const reasons = new Map(reached.map((change) => [change.key, irreversibleIn(change)?.reason]));
  const changes = plan.changes.map((change) =>
    compact({ ...change, irreversible: reasons.get(keyOfChange(change)) }),
  );
  const hooks = plan.hooks.map((hook) => ({ ...hook, irreversible: HOOK_REASON }));
  return { ...plan, changes, hooks };
}
