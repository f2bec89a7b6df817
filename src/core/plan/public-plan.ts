import { unique } from "../collections.js";
import { type Problem, TrueupError } from "../errors.js";
import { FROM_CLUSTER } from "../fields/applied-fields.js";
import { distinct, secrecyOf } from "../fields/changes.js";
import { type Allowances, GUARDS } from "../guards/allow.js";
import type { Guard, GuardContext } from "../guards/guard.js";
import { compact, dig, equal, type Json } from "../objects/json.js";
import { stackText } from "../objects/marks.js";
import { describe, keyOf } from "../objects/object.js";
import { pathText } from "../objects/path.js";
import { replicasIn } from "../rules/carry-over.js";
import { isPrune, isWrite, type PlannedChange, type PlannedObject, refOfStep, resourceOf } from "./change.js";
import {
  type Block,
  type Change,
  emptyPlan,
  endedBy,
  type Identity,
  type Kept,
  type Plan,
  summarize,
} from "./plan.js";

export const NOT_ASKED = "the server was not asked";

/** Everything that decides whether a step may go ahead. */
export interface Judge extends GuardContext {
  readonly allowances: Allowances;
}

function objections(step: PlannedChange, guardContext: Judge): { guard: Guard; reason: string }[] {
  return GUARDS.flatMap((guard) => {
    const reason = guard.check(step, guardContext);
    return reason && !guardContext.allowances.covers(guard, step) ? { guard, reason } : [];
  });
}

const onlyWarns = (guard: Guard, { policy }: Judge): boolean => Boolean(policy.kubectl && guard.warnsOnApply);

export function blocksOn(step: PlannedChange, guardContext: Judge): Block[] {
  const guarded = objections(step, guardContext)
    .filter(({ guard }) => !onlyWarns(guard, guardContext))
    .map(({ guard, reason }) => ({
      guard: guard.name,
      reason,
      allow: guardContext.allowances.flagFor(guard, step),
    }));
  const conflicts =
    isPrune(step) || guardContext.options.forceConflicts
      ? []
      : step.fields.filter(({ conflict }) => conflict);
  if (conflicts.length === 0) return guarded;
  const reason = unique(conflicts.map(({ path, manager }) => `${path} belongs to ${manager}`)).join("; ");
  return [...guarded, { guard: "conflict", reason, allow: "--force-conflicts" }];
}

function guardWarnings(step: PlannedChange, guardContext: Judge): Problem[] {
  return objections(step, guardContext)
    .filter(({ guard }) => onlyWarns(guard, guardContext))
    .map(({ guard, reason }) => ({
      message: guard.wholePlan ? reason : `${describe(refOfStep(step))}: ${reason}`,
    }));
}

export function identityOf(step: PlannedChange | PlannedObject): Identity {
  const { kind, namespace, name } = refOfStep(step);
  return compact({ apiVersion: resourceOf(step).apiVersion, kind, namespace: namespace || undefined, name });
}

export function changeOf(step: PlannedChange, blockedBy: readonly Block[]): Change {
  const common = { action: step.action, ...identityOf(step), uid: step.live?.metadata.uid };
  if (isPrune(step)) return compact({ ...common, reason: step.reason, fields: [], blockedBy });
  const { unverified, fields } = step;
  const reason = step.reason ?? (step.adopting ? "adopted" : undefined);
  return compact({
    ...common,
    source: step.source === FROM_CLUSTER ? undefined : step.source,
    reason,
    unverified,
    fields: fields.map(compact),
    blockedBy,
  });
}

function keptIn(steps: readonly PlannedObject[]): Kept[] {
  return steps
    .filter(({ kept }) => kept.length > 0)
    .map((step) => {
      const secrecy = secrecyOf([step.manifest, step.live ?? []].flat(), step.masked);
      const fields = step.kept.map((field) => {
        const segments = secrecy(field.segments) ?? field.segments;
        return compact({ ...field, path: pathText(segments), segments });
      });
      return { ...identityOf(step), fields: distinct(fields) };
    });
}

export function warningsAbout(
  steps: readonly PlannedObject[],
  changing: readonly PlannedChange[],
  guardContext: Judge,
): Problem[] {
  const scaled = steps.flatMap(({ ref, source, autoscaler, live }) => {
    if (!autoscaler || !live) return [];
    const count = replicasIn(live);
    const message = `${describe(ref)}: ${count.join(".")} stays at ${dig(live, ...count)}, because ${autoscaler} sets it. Remove ${count.at(-1)} from the file.`;
    return { message, source: source };
  });
  return [...scaled, ...changing.flatMap((step) => guardWarnings(step, guardContext))];
}

/** What people see of the steps. `changing` is in the order of the run. */
export function planOf(
  steps: readonly PlannedObject[],
  changing: readonly PlannedChange[],
  guardContext: Judge,
  { context, warnings }: Pick<Plan, "context" | "warnings">,
): Plan {
  const unasked = guardContext.options.dryRun === "client" && { unverified: NOT_ASKED };
  const changes = changing.map((step) => ({ ...changeOf(step, blocksOn(step, guardContext)), ...unasked }));
  const { stack, mode } = guardContext.policy;
  const plan = {
    ...emptyPlan({ stack: stack ? stackText(stack) : null, mode, context }),
    warnings,
    changes,
    kept: keptIn(steps),
    summary: summarize(changes, steps.filter((step) => !isWrite(step)).length),
  };
  const blocked = blockedError(changes);
  return blocked ? endedBy(blocked, plan) : plan;
}

/** Why a plan with blocked changes stops. */
export function blockedError(changes: readonly Change[]): TrueupError | undefined {
  const blocked = changes.filter(({ blockedBy }) => blockedBy.length > 0);
  const guards = unique(blocked.flatMap(({ blockedBy }) => blockedBy.map(({ guard }) => guard)));
  if (guards.length === 0) return undefined;
  const count = blocked.length === 1 ? "1 change is" : `${blocked.length} changes are`;
  return new TrueupError(
    equal(guards, ["conflict"]) ? "conflict" : "blocked",
    `${count} blocked (${guards.join(", ")})`,
  );
}

/** What a reader agreed to. Who last touched a field, and where in a file the object stands, are no part of it. */
function substance({ action, uid, fields, blockedBy }: Change): Json {
  const values = fields
    .filter(({ assigned }) => !assigned)
    .map(({ segments, before, after, effect }) => ({ segments, before, after, effect }));
  return { action, uid, values, blockedBy: blockedBy.map(({ guard }) => guard) };
}

export function isSameChange(a: Change, b: Change): boolean {
  return equal(substance(a), substance(b));
}

/** How what would happen now differs from what was shown; nothing if it does not. */
export function planDifferences(shown: Plan, now: Plan): Problem[] {
  const index = ({ changes }: Plan): Map<string, Change> =>
    new Map(
      changes.map((each) => [
        keyOf({ ...each, group: each.apiVersion, namespace: each.namespace ?? "" }),
        each,
      ]),
    );
  const [before, after] = [index(shown), index(now)];
  return [...new Map([...before, ...after])].flatMap(([key, change]) => {
    const [was, is] = [before.get(key), after.get(key)];
    if (was && is && isSameChange(was, is)) return [];
    const what = !is
      ? `its ${change.action} is no longer needed`
      : was?.action === is.action
        ? `its ${is.action} is not the one that was shown`
        : `it would now need ${is.action === "update" || is.action === "untrack" ? "an" : "a"} ${is.action}`;
    return { message: `${describe(change)} has changed since the plan was made: ${what}. Plan again.` };
  });
}
