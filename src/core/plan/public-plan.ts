import { unique } from "../collections.js";
import { type Problem, TrueupError } from "../errors.js";
import { distinct, secrecyOf } from "../fields/changes.js";
import { FROM_CLUSTER } from "../fields/owned-fields.js";
import { blocksOn, guardWarnings } from "../guards/blocks.js";
import type { GuardContext } from "../guards/guard.js";
import { compact, dig, equal } from "../objects/json.js";
import { stackText } from "../objects/marks.js";
import { describe } from "../objects/object.js";
import { pathText } from "../objects/path.js";
import { replicasIn } from "../rules/carry-over.js";
import { isPrune, isWrite, type PlannedChange, type PlannedObject } from "./change.js";
import type { HeldPrune } from "./holds.js";
import {
  type Block,
  type Change,
  emptyPlan,
  endedBy,
  type Held,
  type Identity,
  type Kept,
  type Plan,
  summarize,
} from "./plan.js";

const NOT_ASKED = "the server was not asked";

export function identityOf(change: PlannedChange | PlannedObject): Identity {
  const { kind, namespace, name } = change.ref;
  return compact({ apiVersion: change.resource.apiVersion, kind, namespace: namespace || undefined, name });
}

export function changeOf(change: PlannedChange, blockedBy: readonly Block[]): Change {
  const common = { action: change.action, ...identityOf(change), uid: change.live?.metadata.uid };
  if (isPrune(change))
    return compact({
      ...common,
      reason: change.reason,
      unverified: change.unverified,
      fields: [],
      blockedBy,
    });
  const { verification, fields } = change;
  const reason = change.reason ?? (change.adopting ? "adopted" : undefined);
  return compact({
    ...common,
    source: change.source === FROM_CLUSTER ? undefined : change.source,
    reason,
    unverified: verification.by === "later" ? verification.reason : undefined,
    fields: fields.map(compact),
    blockedBy,
  });
}

function keptIn(objects: readonly PlannedObject[]): Kept[] {
  return objects
    .filter(({ kept }) => kept.length > 0)
    .map((change) => {
      const secrecy = secrecyOf([change.manifest, change.live ?? []].flat(), change.masked);
      const fields = change.kept.map((field) => {
        const segments = secrecy(field.segments) ?? field.segments;
        return compact({ ...field, path: pathText(segments), segments });
      });
      return { ...identityOf(change), fields: distinct(fields) };
    });
}

export function warningsAbout(
  objects: readonly PlannedObject[],
  changing: readonly PlannedChange[],
  guardContext: GuardContext,
): Problem[] {
  const scaled = objects.flatMap(({ ref, source, autoscaler, live }) => {
    if (!autoscaler || !live) return [];
    const count = replicasIn(live);
    const message = `${describe(ref)}: ${count.join(".")} stays at ${dig(live, ...count)}, because ${autoscaler} sets it. Remove ${count.at(-1)} from the file.`;
    return { message, source };
  });
  return [...scaled, ...changing.flatMap((change) => guardWarnings(change, guardContext))];
}

/** What people see of the planned changes. `changing` is in the order of the run. */
export function planOf(
  objects: readonly PlannedObject[],
  changing: readonly PlannedChange[],
  guardContext: GuardContext,
  { context, warnings, hooks = [] }: Pick<Plan, "context" | "warnings"> & Partial<Pick<Plan, "hooks">>,
): Plan {
  const unasked = guardContext.options.dryRun === "client" && { unverified: NOT_ASKED };
  const changes = changing.map((change) => ({
    ...changeOf(change, blocksOn(change, guardContext)),
    ...unasked,
  }));
  const { stack, mode } = guardContext.policy;
  const plan = {
    ...emptyPlan({ stack: stack ? stackText(stack) : null, mode, context }),
    warnings,
    changes,
    hooks,
    kept: keptIn(objects),
    summary: summarize(changes, objects.filter((change) => !isWrite(change)).length),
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

export function heldOf(held: HeldPrune): Held {
  const usedBy = held.users.map(({ apiVersion, kind, metadata: { namespace, name } }) =>
    compact({ apiVersion, kind, namespace, name }),
  );
  return { ...identityOf(held), usedBy };
}
