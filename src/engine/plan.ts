import type { Discovery } from "../cluster/discovery.js";
import type { Connection } from "../cluster/transport.js";
import { withEffects } from "../core/effects/effects.js";
import type { Problem, TrueupError } from "../core/errors.js";
import { guardContextOf } from "../core/guards/blocks.js";
import type { GuardContext } from "../core/guards/guard.js";
import { withHookPhases } from "../core/hooks/phases.js";
import { hookChanges, publicHooks } from "../core/hooks/planned.js";
import { namedManifest } from "../core/hooks/stated.js";
import type { Manifest } from "../core/objects/object.js";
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
import { type Growths, observeGrowths } from "./observe/growth.js";
import { type ObservedHooks, observeHooks, withHookObjects } from "./observe/hooks.js";
import { type Observation, type Observing, observe } from "./observe/observe.js";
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
  const { options, policy, input, entries, discovery, applySet } = context;
  const read = await observeAll(context, manifests);
  const { snapshot, record, sensitiveValues } = read;
  const { effects, facts, ...decided } = await decideChanges(context, read, manifests);
  const { objects, hooks, held } = decided;

  const changes = changesIn(decided.schedule);
  const guardContext = guardContextOf(context, snapshot, changes, facts);
  for (const warning of warningsAbout(objects, changes, guardContext)) session.warn(warning);
  const guarded = planOf(objects, changes, guardContext, {
    context: connection.context,
    warnings: session.warnings,
    hooks: publicHooks(hooks?.started ?? [], guardContext, request),
  });
  const refusal = await refusalAfterUndo(context, objects, guarded);
  const plan = withEffects(
    withIrreversible({ ...guarded, held: held.map(heldOf) }, decided.schedule, context),
    effects,
    options,
  );
  return {
    ...decided,
    ...{ connection, lockTimeoutMs, discovery, record, applySet, options, policy, input, entries },
    ...{ manifests, sensitiveValues, changes, guardContext, refusal },
    plan: hideInPlan(annotate(refusal ? endedBy(refusal, plan) : plan), sensitiveValues),
    request: { ...request, manifests: given },
    prunes: changes.filter(isPrune),
    forgotten: new Set([...read.selection.forgotten, ...(read.hooks?.turned ?? [])]),
    outside: snapshot.outside,
  };
}

interface Observations extends Growths, Pick<PreparedPlan, "record" | "sensitiveValues"> {
  readonly snapshot: Observation;
  readonly hooks: ObservedHooks | undefined;
}

/** Reads the members and the hooks, and chooses what leaves. */
async function observeAll(context: Observing, manifests: readonly Manifest[]): Promise<Observations> {
  const members = await observe(context);
  const hooks = await observeHooks(context, members);
  const snapshot = hooks ? withHookObjects(members, hooks) : members;
  const selected = selectPrunes(snapshot, context);
  const growths = await observeGrowths(observedIn(snapshot, context, selected.prunes), selected, context);
  const planned = [...growths.observed, ...growths.selection.prunes];
  const sensitiveValues = await hideSensitiveValues(context, manifests, snapshot, planned, hooks);
  return {
    ...growths,
    snapshot,
    hooks,
    sensitiveValues,
    record: survivingRecord(context.record, growths.observed),
  };
}

interface Decisions extends Pick<PreparedPlan, "objects" | "hooks" | "held" | "staying" | "schedule"> {
  readonly effects: Parameters<typeof withEffects>[1];
  /** What the guards need to know of the cluster. */
  readonly facts: Parameters<typeof guardContextOf>[3];
}

/** Dry-runs the changes, holds what is in use, finds the effects and the hooks that run, and schedules it all. */
async function decideChanges(
  context: Observing,
  read: Observations,
  manifests: readonly Manifest[],
): Promise<Decisions> {
  const { observed, growing, selection, snapshot, record, sensitiveValues } = read;
  const findEffects = startEffects(observed, selection.prunes, snapshot, context);
  const asked = await dryRunPlan(atOldSizes(observed, growing), selection, record, {
    ...context,
    alongside: read.hooks?.provided,
  });
  const { usage, updates, draft } = asked;
  const judged = await withGrowths(asked.objects, growing, context);
  context.problems.throwIfAny();

  const leaving = sparingOwners(
    asked.prunes,
    context.input.lifecycleHooks.map(namedManifest),
    context,
    asked.kept,
  );
  const holds = holdPrunes({ ...usage, objects: judged, prunes: leaving }, context);
  const { prunes, held } = holds;
  const { objects, effectsWith } = await findEffects(judged, prunes);
  const members = { objects, prunes, manifests, sensitiveValues, draft };
  const hooks =
    read.hooks && (await (await import("./dry-run/hooks.js")).dryRunHooks(read.hooks, members, context));
  const started = hooks?.started ?? [];
  const effects = await effectsWith(started);

  const scheduling = {
    objects,
    waves: context.waves.byKey,
    stack: context.policy.stack,
    prunes: prunedFirstFor(hooks?.deferrals ?? [], prunes),
    staging: { ...asked.staging, hooks: hooks?.deferrals },
  };
  const impact = new Map([...(hooks?.impact ?? []), ...asked.impact]);
  return {
    ...{ objects, hooks, held, effects, staying: usage.staying },
    schedule: withHookPhases(schedule(scheduling), started, scheduling, context),
    facts: { manifests, impact, updates, holds, hooks: hookChanges(started) },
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
