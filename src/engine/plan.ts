import type { Discovery } from "../cluster/discovery.js";
import type { Connection } from "../cluster/transport.js";
import { withEffects } from "../core/effects/effects.js";
import type { Problem, TrueupError } from "../core/errors.js";
import { guardContextOf } from "../core/guards/blocks.js";
import type { GuardContext } from "../core/guards/guard.js";
import { withHookPhases } from "../core/hooks/phases.js";
import { hookChanges, publicHooks } from "../core/hooks/planned.js";
import { namedManifest } from "../core/hooks/stated.js";
import { isPrune, type Observed, recordNamespaceIn } from "../core/plan/change.js";
import { atOldSizes } from "../core/plan/growth.js";
import { hideInPlan } from "../core/plan/hide-in-plan.js";
import { holdPrunes } from "../core/plan/holds.js";
import type { Schedule } from "../core/plan/phase.js";
import { endedBy } from "../core/plan/plan.js";
import type { PlannedRun } from "../core/plan/planned-run.js";
import { heldOf, planOf, warningsAbout } from "../core/plan/public-plan.js";
import type { Request } from "../core/plan/request.js";
import { changesIn, schedule } from "../core/plan/schedule.js";
import { selectPrunes, sparingOwners } from "../core/plan/select-prunes.js";
import { observedIn } from "../core/plan/snapshot.js";
import type { StackRecord } from "../core/record/record.js";
import { prunedFirstFor } from "../core/stages/draft.js";
import { withIrreversible } from "../core/undo/reach.js";
import type { Parent } from "../inventory/applyset.js";
import { withGrowths } from "./dry-run/growth.js";
import { dryRunPlan } from "./dry-run/plan.js";
import { startEffects } from "./effects/effects.js";
import type { PlanHooks } from "./events.js";
import { observeGrowths } from "./observe/growth.js";
import { observeHooks, withHookObjects } from "./observe/hooks.js";
import { observe } from "./observe/observe.js";
import { resolveRequest } from "./observe/resolve.js";
import { hideSensitiveValues } from "./observe/sensitive-values.js";
import { interruptible, Session } from "./session.js";
import { refusalAfterUndo } from "./undo/refusal.js";
import type { WatchedObject } from "./wait/watcher.js";

/** A plan with all that carrying it out takes. It holds Secret values. */
export interface PreparedPlan extends PlannedRun {
  readonly connection: Connection;
  readonly lockTimeoutMs: number | undefined;
  readonly discovery: Discovery;
  readonly record: StackRecord | undefined;
  readonly applySet: Parent | undefined;
  readonly guardContext: GuardContext;
  readonly schedule: Schedule;
  /** Why the plan may not run although no guard blocks it. */
  readonly refusal: TrueupError | undefined;
  /** What desired objects depend on outside the input, by key. */
  readonly outside: ReadonlyMap<string, WatchedObject>;
}

/** Whether the plan deletes the stack's record and history, for which no change stands. */
export function endsStack({ request, record }: PreparedPlan): boolean {
  return request.after === "delete-record" && record?.secret !== undefined;
}

/** Everything up to the lock. Nothing here can write. Warnings in `shown` are not sent again. */
export async function prepare(
  connection: Connection,
  request: Request,
  hooks: PlanHooks = {},
  shown: readonly Problem[] = [],
): Promise<PreparedPlan> {
  const session = new Session(connection, hooks, request, shown);
  try {
    return await interruptible(
      hooks,
      pipeline(
        session,
        { ...request, waits: hooks.wait || request.options.rollbackOnFailure || undefined },
        hooks,
      ),
    );
  } catch (error) {
    throw session.hideIn(error);
  }
}

async function pipeline(
  session: Session,
  request: Request,
  { lockTimeoutMs }: PlanHooks,
): Promise<PreparedPlan> {
  const { connection } = session.client;
  const { context, given, manifests, annotate } = await resolveRequest(session, request, lockTimeoutMs);
  const { options, policy, input, entries, discovery, applySet, waves } = context;

  const members = await observe(context);
  const observedHooks = await observeHooks(context, members);
  const snapshot = observedHooks ? withHookObjects(members, observedHooks) : members;
  const pruning = selectPrunes(snapshot, context);
  const stated = observedIn(snapshot, context, pruning.prunes);
  const { observed, growing, selection } = await observeGrowths(stated, pruning, context);
  const sensitiveValues = await hideSensitiveValues(
    context,
    manifests,
    snapshot,
    [...observed, ...selection.prunes],
    observedHooks,
  );
  const record = survivingRecord(context.record, observed);

  const findEffects = startEffects(observed, selection.prunes, snapshot, context);
  const {
    objects: asked,
    prunes,
    staging,
    impact,
    kept,
    updates,
    usage,
    draft,
  } = await dryRunPlan(atOldSizes(observed, growing), selection, record, {
    ...context,
    alongside: observedHooks?.provided,
  });
  const judged = await withGrowths(asked, growing, context);
  context.problems.throwIfAny();

  const leaving = sparingOwners(prunes, input.lifecycleHooks.map(namedManifest), context, kept);
  const holds = holdPrunes({ ...usage, objects: judged, prunes: leaving }, context);
  const { prunes: remaining, held } = holds;
  const { objects, effectsWith } = await findEffects(judged, remaining);
  const hooks =
    observedHooks &&
    (await (
      await import("./dry-run/hooks.js")
    ).dryRunHooks(observedHooks, { objects, prunes: remaining, manifests, sensitiveValues, draft }, context));
  const started = hooks?.started ?? [];
  const effects = await effectsWith(started);
  const scheduling = {
    objects,
    waves: waves.byKey,
    stack: policy.stack,
    prunes: prunedFirstFor(hooks?.deferrals ?? [], remaining),
    staging: { ...staging, hooks: hooks?.deferrals },
  };
  const scheduled = withHookPhases(schedule(scheduling), started, scheduling, context);
  const changes = changesIn(scheduled);
  const guardContext = guardContextOf(context, snapshot, changes, {
    manifests,
    impact: new Map([...(hooks?.impact ?? []), ...impact]),
    updates,
    holds,
    hooks: hookChanges(started),
  });
  for (const warning of warningsAbout(objects, changes, guardContext)) session.warn(warning);
  const plan = planOf(objects, changes, guardContext, {
    context: connection.context,
    warnings: session.warnings,
    hooks: publicHooks(started, guardContext, request),
  });
  const refusal = await refusalAfterUndo(context, objects, plan);
  const shown = withEffects(
    withIrreversible({ ...plan, held: held.map(heldOf) }, scheduled, context),
    effects,
    options,
  );
  return {
    refusal,
    ...{ connection, lockTimeoutMs, discovery, record, applySet, options, policy, input, entries },
    ...{ manifests, sensitiveValues, objects, changes, guardContext, hooks, held, staying: usage.staying },
    plan: hideInPlan(annotate(refusal ? endedBy(refusal, shown) : shown), sensitiveValues),
    request: { ...request, manifests: given },
    prunes: changes.filter(isPrune),
    forgotten: new Set([...selection.forgotten, ...(observedHooks?.turned ?? [])]),
    schedule: scheduled,
    outside: snapshot.outside,
  };
}

/** A record in a namespace that is being deleted goes with it. Its members elsewhere are carried to a new one. */
function survivingRecord(
  record: StackRecord | undefined,
  observed: readonly Observed[],
): StackRecord | undefined {
  if (!record || !recordNamespaceIn(record.stack, observed)?.terminating) return record;
  const { mode, members } = record.index;
  return { stack: record.stack, secret: undefined, index: { mode, members, revisions: [] } };
}
