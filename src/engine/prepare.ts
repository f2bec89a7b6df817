import type { Connection } from "../cluster/transport.js";
import { unique } from "../core/collections.js";
import type { Problem } from "../core/errors.js";
import { TrueupError } from "../core/errors.js";
import { hasMarks, stackText } from "../core/objects/marks.js";
import { keyOf, type Manifest, refOf } from "../core/objects/object.js";
import { sensitiveValuesOf } from "../core/objects/sensitive-values.js";
import { rulesInForce } from "../core/planning/field-rules.js";
import { type Judge, planOf, warningsAbout } from "../core/planning/finalize.js";
import { consentOf, parseAllowance } from "../core/planning/guards/allow.js";
import { hideInPlan } from "../core/planning/hide-in-plan.js";
import { resolveInput } from "../core/planning/input.js";
import { layersOf } from "../core/planning/layers.js";
import { newInDefaultNamespace } from "../core/planning/moves.js";
import { nearMisses, problemsWith } from "../core/planning/near-misses.js";
import { allRules } from "../core/planning/options.js";
import { dropStages, writeStages } from "../core/planning/order.js";
import { sparingHolders } from "../core/planning/prune.js";
import { doomedBy, homeOf, isWrite, type Policy, type Subject } from "../core/planning/step.js";
import { DEFAULT_MANAGER } from "../core/rules/managers.js";
import type { StackRecord } from "../stack/record.js";
import { type Arrival, arrive } from "./arrive.js";
import { settleCharts } from "./charts.js";
import type { PlanHooks } from "./events.js";
import { surveyUpdates } from "./fallout/updates.js";
import { survey } from "./fallout.js";
import type { Intent, Prepared } from "./intent.js";
import { kindsFor } from "./kinds.js";
import { recreatesOverKept, riskyRecreates } from "./preview/dependents.js";
import { previewAll } from "./preview/preview-all.js";
import { checkRecordRemoval, whyUnwritable } from "./preview/record.js";
import { checkRemovals } from "./preview/removals.js";
import { Problems } from "./problems.js";
import { runValues } from "./run-values.js";
import { interruptible, Session, stackOf } from "./session.js";
import { takeStock } from "./take-stock.js";

/** Everything up to the lock: read, observe, propose, dry-run, finalize. Nothing here can write. */
export async function prepare(
  connection: Connection,
  intent: Intent,
  hooks: PlanHooks = {},
  shown: readonly Problem[] = [],
): Promise<Prepared> {
  const session = new Session(connection, hooks, intent.kubectl, shown);
  try {
    return await interruptible(hooks, pipeline(session, intent, hooks));
  } catch (error) {
    throw session.hideIn(error);
  }
}

async function pipeline(session: Session, intent: Intent, { lockTimeoutMs }: PlanHooks): Promise<Prepared> {
  const { connection } = session.client;
  const { purpose, options: asked } = intent;
  const [given, [stack, arrival]] = await both(intent.manifests, async () => {
    for (const allowance of asked.allow ?? []) parseAllowance(allowance);
    const stack = stackOf(connection, asked);
    return [stack, await arrive(session, stack, asked, lockTimeoutMs)] as const;
  });
  session.setSensitiveValues(sensitiveValuesOf(given, () => given.map(({ object }) => object)));
  const rules = rulesInForce(asked, arrival.record?.index.rules);
  const { ignore, managers } = rules;
  const mask = allRules(intent.storedMasks, rules.mask);
  const options = { ...asked, ignore, mask, managers };
  const { catalog } = arrival;
  const { exact } = options;
  const mode = options.mode ?? arrival.record?.index.mode ?? "set";
  const { manager = DEFAULT_MANAGER, side: kubectl } = intent.kubectl ?? {};
  const policy: Policy = { mode, manager, kubectl, stack, exact, ignore, mask, managers };
  checkNotEmpty(given, intent, arrival, session);
  checkNotOvertaken(intent, arrival);

  const problems = new Problems();
  const namespace = options.namespace ?? stack?.namespace ?? connection.namespace;
  const setting = { ...arrival, session, options, namespace };
  const { manifests, annotate } = await settleCharts(given, setting, intent.saved);
  const kinds = await kindsFor(session.client, catalog, manifests);
  const home = { stack, namespace, subresource: intent.kubectl?.subresource, syncs: !kubectl };
  const input = resolveInput(manifests, kinds, options, home, intent.leftAlone);
  // kubectl knows no waves, and a script that uses it does not expect to wait for one.
  const layers = layersOf(kubectl ? [] : input.wanted);
  problems.add("input", [...input.problems, ...layers.problems]);
  if (manifests.length > 0 && options.selector && input.wanted.length === 0) {
    session.warn({ message: `no object in the input matches -l ${options.selector}` });
  }

  const entries = new Map((arrival.record?.index.members ?? []).map((entry) => [keyOf(entry), entry]));
  const stock = await takeStock({ ...arrival, session, intent, policy, input, layers, entries, problems });
  const stated = [...input.wanted, ...input.passedOver];
  const sensitiveValues = await runValues(session.client, arrival, { manifests, stated, lives: stock.lives });
  session.setSensitiveValues(sensitiveValues);
  session.conceal([...stock.subjects, ...stock.drops], mask);
  if (asked.mask?.length) {
    const lives = stock.lives.map((object) => ({ object, resource: catalog.preferred(refOf(object)) }));
    const candidates = [
      ...stated.map(({ manifest, resource }) => ({ object: manifest, resource })),
      ...lives,
    ];
    const slips = problemsWith(
      nearMisses(asked.mask, mask, candidates, (kind) => Boolean(catalog.named(kind))),
    );
    // The server's answer to a dry-run could quote the value.
    if (slips.length > 0) throw new TrueupError("input", slips);
  }
  const record = survivingRecord(arrival.record, stock.subjects);
  const standIn = record?.secret ? record.stack.namespace : "default";
  const { client } = session;
  const serverSide = options.dryRun !== "client";
  let unwritable: Promise<Problem[]> | undefined;
  const checkRecord = (): Promise<Problem[]> =>
    (unwritable ??= record ? whyUnwritable(record, stock.subjects, client) : Promise.resolve([]));
  // Changes are likely once the server has to be asked, so the record is checked beside them.
  const onAsking = (): void => void checkRecord().catch(() => {});
  const previewing = { session, policy, options, entries, record, standIn, problems, onAsking };
  const steps = await previewAll(stock.subjects, previewing);

  const writes = steps.filter(isWrite);
  const changes = [...writes, ...stock.drops];
  const doomed = changes.flatMap((step) => doomedBy(step) ?? []);
  const [{ fallout, kept }, updates, risks, refusals] = await Promise.all([
    survey(doomed, { client, catalog, stack, doomed }),
    surveyUpdates(changes, client, policy, record),
    riskyRecreates(writes, stock, arrival),
    serverSide && changes.length > 0 ? checkRecord() : [],
    serverSide && checkRemovals(changes, session, problems),
    serverSide && purpose.kind === "delete" && record && checkRecordRemoval(record, client, problems),
  ]);
  problems.add("server", [...refusals, ...(risks.length > 0 ? risks : recreatesOverKept(writes, kept))]);
  problems.throwIfAny();

  const stages = writeStages(steps, layers.byKey);
  const drops = dropStages(sparingHolders(stock.drops, [], policy, kept));
  const changing = [...stages.flatMap((stage) => stage.steps), ...drops.flat()];
  const deletes = changing.filter(({ action }) => action === "delete").length;
  const consent = consentOf(options.allow ?? [], changing);
  const judge: Judge = {
    options,
    policy,
    purpose,
    emptyInput: kubectl ? input.wanted.length === 0 : manifests.length === input.hooks.length,
    // kubectl prunes whatever one of its sources gave.
    emptySources: kubectl
      ? []
      : unique(manifests.map((each) => each.emptySources)).flatMap((names) => names ?? []),
    members: stock.members,
    survivors: stock.members - stock.drops.filter(({ live }) => stack && hasMarks(live, stack)).length,
    newInDefaultNamespace:
      stock.drops.length > 0 ? newInDefaultNamespace(input, entries, options.namespace) : new Map(),
    deletes,
    fallout,
    updates,
    consent,
  };
  for (const warning of warningsAbout(steps, changing, judge)) session.warn(warning);
  const plan = planOf(steps, changing, judge, { context: connection.context, warnings: session.warnings });
  const { outside, forgotten } = stock;
  return {
    plan: hideInPlan(annotate(plan), sensitiveValues),
    connection,
    intent: { ...intent, manifests: given },
    lockTimeoutMs,
    catalog,
    record,
    input,
    judge,
    manifests,
    sensitiveValues,
    steps,
    stages,
    drops,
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
  { purpose, sweep, kubectl }: Intent,
  { record }: Arrival,
  session: Session,
): void {
  if (manifests.length > 0 || record?.secret || sweep || kubectl) return;
  if (!record) throw new TrueupError("input", "the input holds no objects");
  const message =
    purpose.kind === "delete" ? `there is no stack ${stackText(record.stack)}` : "the input holds no objects";
  session.warn({ message });
}

function checkNotOvertaken({ lastRevision }: Intent, { record }: Arrival): void {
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
  subjects: readonly Subject[],
): StackRecord | undefined {
  if (!record || !homeOf(record.stack, subjects)?.departing) return record;
  const { mode, members } = record.index;
  return { stack: record.stack, secret: undefined, index: { mode, members, revisions: [] } };
}
