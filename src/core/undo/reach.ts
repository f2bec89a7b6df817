// Which failures start an undo, and which changes an undo cannot take back.

import { compact } from "../objects/json.js";
import { describe } from "../objects/object.js";
import { isPrune, type PlannedChange, type PlannedPrune } from "../plan/change.js";
import { hasCrdMark } from "../plan/chart-crds.js";
import type { Schedule, SchedulePhase } from "../plan/phase.js";
import { keyOfChange, type Plan } from "../plan/plan.js";
import type { Planning } from "../plan/request.js";
import { changesIn } from "../plan/schedule.js";
import { runsToCompletion } from "../rules/hooks.js";
import {
  type Irreversible,
  irreversibleCreate,
  irreversibleDelete,
  irreversibleUpdate,
} from "../rules/irreversible.js";
import { keepMarker } from "../rules/markers.js";
import { lossesAmong } from "./deleted-owners.js";

export const HOOK_REASON = "whatever a hook does stays";

export function undoesOnFailure({ request }: Pick<Planning, "request">): boolean {
  return request.options.rollbackOnFailure === true && request.after === "keep-record";
}

/** How far a failed run came. */
export interface Stop {
  readonly phase: SchedulePhase;
  /** The deletes that are done. */
  readonly deleted: readonly PlannedPrune[];
  /** The deletes whose objects wait for finalizers. */
  readonly terminating: readonly PlannedPrune[];
}

/**
 * Why a failure is not undone. Once the new version is ready, only deletes are left to fail, and a version that
 * works is not given up for an old one that has lost what it needs.
 */
export function whyNotUndone(
  { locked }: Schedule,
  { phase, deleted, terminating }: Stop,
): string | undefined {
  const decides = (each: SchedulePhase): boolean =>
    each.op === "run-hooks" ||
    each.op === "write" ||
    each.op === "verify-and-write" ||
    (each.op === "wait" && each.until === "ready");
  if (locked.indexOf(phase) <= locked.findLastIndex(decides)) return undefined;
  if (phase.op === "prune-together") return "the run may have given up its rights";
  const [lost] = [
    ...terminating,
    ...deleted.filter(({ live }) => !runsToCompletion(live) && irreversibleDelete(live)),
  ];
  return lost && `${describe(lost.ref)} cannot be brought back`;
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
  const reached = changesIn(schedule);
  const lossOf = lossesAmong(reached);
  const reasons = new Map(
    reached.map((change) => [change.key, irreversibleIn(change)?.reason ?? lossOf(change)]),
  );
  const changes = plan.changes.map((change) =>
    compact({ ...change, irreversible: reasons.get(keyOfChange(change)) }),
  );
  const hooks = plan.hooks.map((hook) => ({ ...hook, irreversible: HOOK_REASON }));
  return { ...plan, changes, hooks };
}
