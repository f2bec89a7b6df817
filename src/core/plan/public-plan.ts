import { unique } from "../collections.js";
import { type Problem, TrueupError } from "../errors.js";
import { FROM_CLUSTER } from "../fields/applied-fields.js";
import { distinct, secrecyOf } from "../fields/changes.js";
import { blocksOn, guardWarnings } from "../guards/blocks.js";
import type { GuardContext } from "../guards/guard.js";
import { compact, dig, equal } from "../objects/json.js";
import { stackText } from "../objects/marks.js";
import { describe, groupOf, keyOf } from "../objects/object.js";
import { pathText } from "../objects/path.js";
import { replicasIn } from "../rules/carry-over.js";
import { isPrune, isWrite, type PlannedChange, type PlannedObject } from "./change.js";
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

const NOT_ASKED = "the server was not asked";

export function identityOf(step: PlannedChange | PlannedObject): Identity {
  const { kind, namespace, name } = step.ref;
  return compact({ apiVersion: step.resource.apiVersion, kind, namespace: namespace || undefined, name });
}

export function keyOfChange({ apiVersion, kind, namespace = "", name }: Identity): string {
  return keyOf({ group: groupOf(apiVersion), kind, namespace, name });
}

export function changeOf(step: PlannedChange, blockedBy: readonly Block[]): Change {
  const common = { action: step.action, ...identityOf(step), uid: step.live?.metadata.uid };
  if (isPrune(step))
    return compact({ ...common, reason: step.reason, unverified: step.unverified, fields: [], blockedBy });
  const { verification, fields } = step;
  const reason = step.reason ?? (step.adopting ? "adopted" : undefined);
  return compact({
    ...common,
    source: step.source === FROM_CLUSTER ? undefined : step.source,
    reason,
    unverified: verification.by === "later" ? verification.reason : undefined,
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
  guardContext: GuardContext,
): Problem[] {
  const scaled = steps.flatMap(({ ref, source, autoscaler, live }) => {
    if (!autoscaler || !live) return [];
    const count = replicasIn(live);
    const message = `${describe(ref)}: ${count.join(".")} stays at ${dig(live, ...count)}, because ${autoscaler} sets it. Remove ${count.at(-1)} from the file.`;
    return { message, source };
  });
  return [...scaled, ...changing.flatMap((step) => guardWarnings(step, guardContext))];
}

/** What people see of the steps. `changing` is in the order of the run. */
export function planOf(
  steps: readonly PlannedObject[],
  changing: readonly PlannedChange[],
  guardContext: GuardContext,
  { context, warnings, hooks = [] }: Pick<Plan, "context" | "warnings"> & Partial<Pick<Plan, "hooks">>,
): Plan {
  const unasked = guardContext.options.dryRun === "client" && { unverified: NOT_ASKED };
  const changes = changing.map((step) => ({ ...changeOf(step, blocksOn(step, guardContext)), ...unasked }));
  const { stack, mode } = guardContext.policy;
  const plan = {
    ...emptyPlan({ stack: stack ? stackText(stack) : null, mode, context }),
    warnings,
    changes,
    hooks,
    kept: keptIn(steps),
    summary: summarize(changes, steps.filter((step) => !isWrite(step)).length),
  };
  const blocked = blockedError(plan);
  return blocked ? endedBy(blocked, plan) : plan;
}

/** Why a plan with blocked changes stops. */
export function blockedError({ changes, hooks }: Pick<Plan, "changes" | "hooks">): TrueupError | undefined {
  const blocked = [...changes, ...hooks].filter(({ blockedBy }) => blockedBy?.length);
  const guards = unique(blocked.flatMap(({ blockedBy = [] }) => blockedBy.map(({ guard }) => guard)));
  if (guards.length === 0) return undefined;
  const count = blocked.length === 1 ? "1 change is" : `${blocked.length} changes are`;
  return new TrueupError(
    equal(guards, ["conflict"]) ? "conflict" : "blocked",
    `${count} blocked (${guards.join(", ")})`,
  );
}
