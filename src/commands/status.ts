import type { Connection } from "../cluster/transport.js";
import { TrueupError } from "../core/errors.js";
import { hideInText } from "../core/objects/hide-values.js";
import { describe, type Manifest, refOf } from "../core/objects/object.js";
import type { SensitiveValues } from "../core/objects/sensitive-values.js";
import { isPrune, type PlannedObject, type PlannedPrune } from "../core/plan/change.js";
import { allRules, type PlanOptions } from "../core/plan/options.js";
import { summarize } from "../core/plan/plan.js";
import { identityOf } from "../core/plan/public-plan.js";
import type { Request } from "../core/plan/request.js";
import type { MemberStatus, Status } from "../core/plan/views.js";
import { standingFailure } from "../core/record/record.js";
import { withCustomRules } from "../core/rules/readiness/custom.js";
import { healthOf, type RuleOf } from "../core/rules/readiness.js";
import type { Hooks } from "../engine/events.js";
import { type PreparedPlan, prepare } from "../engine/plan.js";
import { withoutSecrets } from "../engine/problems.js";
import { interruptible, Session } from "../engine/session.js";
import { readContent } from "../inventory/history.js";
import { withLiveValues } from "./restore-stored.js";
import { withStored } from "./rollback.js";
import { existingRecord, stateOf } from "./stacks.js";
import { SYNC } from "./sync.js";

/** A stack's members and their health, and what running its last manifests again would change. */
export async function status(connection: Connection, given: PlanOptions, hooks?: Hooks): Promise<Status> {
  const session = new Session(connection, hooks);
  const record = await existingRecord(session, given);
  const content = await interruptible(
    hooks,
    readContent(session.client, record.stack, record.index.current, "the last run"),
  );
  const options = { ...withStored(given, content.options, record), mode: record.index.mode, allow: [] };
  const storedMasks = allRules(content.options.mask, record.index.rules?.mask);
  const manifests = await interruptible(hooks, withLiveValues(content.manifests, session));
  const leftAlone = new Set<Manifest>(content.manifests.filter(({ unknown }) => unknown));
  for (const { object } of leftAlone)
    session.warn(`${describe(refOf(object))} is a member whose manifest is not known`);

  const drift = await driftOf(
    { ...SYNC, fromHistory: true, options, manifests, leftAlone, storedMasks, withoutEffects: true },
    session,
  );
  const { plan, objects, prunes, held, sensitiveValues } = drift;
  // Drift is drift, whether or not a guard would stand in the way of undoing it.
  const changes = plan.changes.map((change) => ({ ...change, blockedBy: [] }));
  const summary = summarize(changes, plan.summary.unchanged);
  const planned = [...objects, ...prunes, ...held];
  const ruleOf = withCustomRules(drift.options.readiness, planned);
  const members = planned.map((change) => memberStatus(change, ruleOf, sensitiveValues));
  const { undone, revisions } = record.index;
  const failed =
    standingFailure(record.index) ?? (revisions.at(-1)?.outcome === "failed" ? undone : undefined);
  const failure = failed && ({ lastRunFailed: true } as const);
  return {
    ...plan,
    outcome: "planned",
    errors: [],
    changes,
    summary,
    members,
    ...stateOf(record, session),
    ...failure,
  };
}

/** A reader may not dry-run, and a drifted object may be one that the server would refuse to put right. */
async function driftOf(request: Request, session: Session): Promise<PreparedPlan> {
  const { connection } = session.client;
  const plan = (asked: Request) => prepare(connection, asked, session.hooks, session.warnings);
  try {
    return await plan(request);
  } catch (error) {
    if (!(error instanceof TrueupError) || error.code !== "server" || request.options.dryRun === "client")
      throw error;
    session.warn(
      `drift is worked out without the server, which refused a dry-run: ${error.problems[0]?.message}`,
    );
    return plan({ ...request, options: { ...request.options, dryRun: "client" } });
  }
}

function memberStatus(
  change: PlannedObject | PlannedPrune,
  ruleOf: RuleOf,
  values: SensitiveValues,
): MemberStatus {
  const member = { ...identityOf(change), drifted: change.action !== "unchanged" && !("users" in change) };
  const live = change.live ?? (isPrune(change) ? undefined : change.terminating);
  if (!live) {
    return member.drifted
      ? { ...member, health: "missing", reason: "not in the cluster" }
      : { ...member, health: "ready", reason: "ran and expired" };
  }
  const { state, reason } = healthOf(live, ruleOf);
  return { ...member, health: state, reason: hideInText(withoutSecrets(reason, change), values) };
}
