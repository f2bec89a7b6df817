import type { Connection } from "../cluster/transport.js";
import { unique } from "../core/collections.js";
import type { Problem } from "../core/errors.js";
import { TrueupError } from "../core/errors.js";
import { rulesInForce } from "../core/fields/field-rules.js";
import { nearMisses, problemsWith } from "../core/fields/near-misses.js";
import { pruneStages, writeStages } from "../core/graph/order.js";
import { wavesOf } from "../core/graph/waves.js";
import { allowancesOf, parseAllowance } from "../core/guards/allow.js";
import { hasMarks, stackText } from "../core/objects/marks.js";
import { keyOf, type Manifest, refOf } from "../core/objects/object.js";
import { sensitiveValuesOf } from "../core/objects/sensitive-values.js";
import { deletedBy, isWrite, type Observed, type Policy, recordNamespaceIn } from "../core/plan/change.js";
import { resolveInput } from "../core/plan/desired.js";
import { hideInPlan } from "../core/plan/hide-in-plan.js";
import { newInDefaultNamespace } from "../core/plan/moves.js";
import { allRules } from "../core/plan/options.js";
import { type Judge, planOf, warningsAbout } from "../core/plan/public-plan.js";
import type { PreparedPlan, Request } from "../core/plan/request.js";
import { sparingOwners } from "../core/plan/select-prunes.js";
import { DEFAULT_MANAGER } from "../core/rules/managers.js";
import type { StackRecord } from "../inventory/stack-record.js";
import { settleCharts } from "./charts/charts.js";
import { recreatesOverKept, riskyRecreates } from "./dry-run/dependents.js";
import { dryRunAll } from "./dry-run/dry-run.js";
import { checkRecordRemoval, whyUnwritable } from "./dry-run/record.js";
import { checkRemovals } from "./dry-run/removals.js";
import type { PlanHooks } from "./events.js";
import { findImpact } from "./impact/impact.js";
import { surveyUpdates } from "./impact/updates.js";
import { kindsFor } from "./observe/kinds.js";
import { observe } from "./observe/observe.js";
import { readStack, type StackState } from "./observe/read-stack.js";
import { runValues } from "./observe/sensitive-values.js";
import { Problems } from "./problems.js";
import { interruptible, Session, stackOf } from "./session.js";

/** Everything up to the lock: read, observe, propose, dry-run, finalize. Nothing here can write. */
export async function prepare(
  connection: Connection,
  request: Request,
  hooks: PlanHooks = {},
  shown: readonly Problem[] = [],
): Promise<PreparedPlan> {
  const session = new Session(connection, hooks, request.kubectl, shown);
  try {
    return await interruptible(hooks, pipeline(session, request, hooks));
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
  const { purpose, options: asked } = request;
  const [given, [stack, stackState]] = await both(request.manifests, async () => {
    for (const allowance of asked.allow ?? []) parseAllowance(allowance);
    const stack = stackOf(connection, asked);
    return [stack, await readStack(session, stack, asked, lockTimeoutMs)] as const;
  });
  session.setSensitiveValues(sensitiveValuesOf(given, () => given.map(({ object }) => object)));
  const rules = rulesInForce(asked, stackState.record?.index.rules);
  const { ignore, managers } = rules;
  const mask = allRules(request.storedMasks, rules.mask);
  const options = { ...asked, ignore, mask, managers };
  const { discovery } = stackState;
  const { exact } = options;
  const mode = options.mode ?? stackState.record?.index.mode ?? "set";
  const { manager = DEFAULT_MANAGER, side: kubectl } = request.kubectl ?? {};
  const policy: Policy = { mode, manager, kubectl, stack, exact, ignore, mask, managers };
  checkNotEmpty(given, request, stackState, session);
  checkNotOvertaken(request, stackState);

  const problems = new Problems();
  const namespace = options.namespace ?? stack?.namespace ?? connection.namespace;
  const setting = { ...stackState, session, options, namespace };
  const { manifests, annotate } = await settleCharts(given, setting, request.saved);
  const kinds = await kindsFor(session.client, discovery, manifests);
  const home = { stack, namespace, subresource: request.kubectl?.subresource, syncs: !kubectl };
  const input = resolveInput(manifests, kinds, options, home, request.leftAlone);
  // kubectl knows no waves, and a script that uses it does not expect to wait for one.
  const waves = wavesOf(kubectl ? [] : input.desired);
  problems.add("input", [...input.problems, ...waves.problems]);
  if (manifests.length > 0 && options.selector && input.desired.length === 0) {
    session.warn({ message: `no object in the input matches -l ${options.selector}` });
  }

  const entries = new Map((stackState.record?.index.members ?? []).map((entry) => [keyOf(entry), entry]));
  const snapshot = await observe({
    ...stackState,
    session,
    request,
    policy,
    input,
    waves,
    entries,
    problems,
  });
  const stated = [...input.desired, ...input.unselected];
  const sensitiveValues = await runValues(session.client, stackState, {
    manifests,
    stated,
    lives: snapshot.lives,
  });
  session.setSensitiveValues(sensitiveValues);
  session.conceal([...snapshot.observations, ...snapshot.prunes], mask);
  if (asked.mask?.length) {
    const lives = snapshot.lives.map((object) => ({ object, resource: discovery.preferred(refOf(object)) }));
    const candidates = [
      ...stated.map(({ manifest, resource }) => ({ object: manifest, resource })),
      ...lives,
    ];
    const slips = problemsWith(
      nearMisses(asked.mask, mask, candidates, (kind) => Boolean(discovery.named(kind))),
    );
    // The server's answer to a dry-run could quote the value.
    if (slips.length > 0) throw new TrueupError("input", slips);
  }
  const record = survivingRecord(stackState.record, snapshot.observations);
  const existingNamespace = record?.secret ? record.stack.namespace : "default";
  const { client } = session;
  const serverSide = options.dryRun !== "client";
  let unwritable: Promise<Problem[]> | undefined;
  const checkRecord = (): Promise<Problem[]> =>
    (unwritable ??= record ? whyUnwritable(record, snapshot.observations, client) : Promise.resolve([]));
  // Changes are likely once the server has to be asked, so the record is checked beside them.
  const onAsking = (): void => void checkRecord().catch(() => {});
  const previewing = { session, policy, options, entries, record, existingNamespace, problems, onAsking };
  const steps = await dryRunAll(snapshot.observations, previewing);

  const writes = steps.filter(isWrite);
  const changes = [...writes, ...snapshot.prunes];
  const deleted = changes.flatMap((step) => deletedBy(step) ?? []);
  const [{ impact, kept }, updates, risks, refusals] = await Promise.all([
    findImpact(deleted, { client, discovery, stack, deleted }),
    surveyUpdates(changes, client, policy, record),
    riskyRecreates(writes, snapshot, stackState),
    serverSide && changes.length > 0 ? checkRecord() : [],
    serverSide && checkRemovals(changes, session, problems),
    serverSide && purpose.kind === "delete" && record && checkRecordRemoval(record, client, problems),
  ]);
  problems.add("server", [...refusals, ...(risks.length > 0 ? risks : recreatesOverKept(writes, kept))]);
  problems.throwIfAny();

  const stages = writeStages(steps, waves.byKey);
  const prunes = pruneStages(sparingOwners(snapshot.prunes, [], policy, kept));
  const changing = [...stages.flatMap((stage) => stage.steps), ...prunes.flat()];
  const deletes = changing.filter(({ action }) => action === "delete").length;
  const allowances = allowancesOf(options.allow ?? [], changing);
  const guardContext: Judge = {
    options,
    policy,
    purpose,
    emptyInput: kubectl ? input.desired.length === 0 : manifests.length === input.hooks.length,
    // kubectl prunes whatever one of its sources gave.
    emptySources: kubectl
      ? []
      : unique(manifests.map((each) => each.emptySources)).flatMap((names) => names ?? []),
    members: snapshot.members,
    survivors: snapshot.members - snapshot.prunes.filter(({ live }) => stack && hasMarks(live, stack)).length,
    newInDefaultNamespace:
      snapshot.prunes.length > 0 ? newInDefaultNamespace(input, entries, options.namespace) : new Map(),
    deletes,
    impact,
    updates,
    allowances,
  };
  for (const warning of warningsAbout(steps, changing, guardContext)) session.warn(warning);
  const plan = planOf(steps, changing, guardContext, {
    context: connection.context,
    warnings: session.warnings,
  });
  const { outside, forgotten } = snapshot;
  return {
    plan: hideInPlan(annotate(plan), sensitiveValues),
    connection,
    request: { ...request, manifests: given },
    lockTimeoutMs,
    discovery,
    record,
    input,
    guardContext,
    manifests,
    sensitiveValues,
    steps,
    stages,
    prunes,
    outside,
    forgotten,
  };
}

/** Bad input is the better thing to hear about, when the cluster cannot be reached either. */
async function both<A, B>(first: A | Promise<A>, second: () => Promise<B>): Promise<[A, B]> {
  const other = second();
  other.catch(() => {});
  return [await first, await other];
}

function checkNotEmpty(
  manifests: readonly Manifest[],
  { purpose, sweep, kubectl }: Request,
  { record }: StackState,
  session: Session,
): void {
  if (manifests.length > 0 || record?.secret || sweep || kubectl) return;
  if (!record) throw new TrueupError("input", "the input holds no objects");
  const message =
    purpose.kind === "delete" ? `there is no stack ${stackText(record.stack)}` : "the input holds no objects";
  session.warn({ message });
}

function checkNotOvertaken({ lastRevision }: Request, { record }: StackState): void {
  if (lastRevision === undefined || !record || record.index.revisions.at(-1)?.revision === lastRevision)
    return;
  throw new TrueupError(
    "stale",
    `another run has changed stack ${stackText(record.stack)} meanwhile. Run again.`,
  );
}

/** A record in a namespace that is being deleted goes with it. Its members elsewhere are carried to a new one. */
function survivingRecord(
  record: StackRecord | undefined,
  observations: readonly Observed[],
): StackRecord | undefined {
  if (!record || !recordNamespaceIn(record.stack, observations)?.terminating) return record;
  const { mode, members } = record.index;
  return { stack: record.stack, secret: undefined, index: { mode, members, revisions: [] } };
}
