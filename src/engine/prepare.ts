import { ApiError, attempt, unless } from "../cluster/api-error.js";
import { addressOf, DEFAULT_MANAGER } from "../cluster/client.js";
import type { Connection } from "../cluster/transport.js";
import type { Problem } from "../core/errors.js";
import { TrueupError } from "../core/errors.js";
import { dig } from "../core/objects/json.js";
import { type Stack, stackText } from "../core/objects/marks.js";
import { describe, type KubeObject, keyOf, type Manifest } from "../core/objects/object.js";
import {
  blockage,
  blocksOn,
  changeOf,
  guardWarnings,
  type Judge,
  keptIn,
} from "../core/planning/finalize.js";
import { consentOf, parseAllowance } from "../core/planning/guards/allow.js";
import { resolveInput } from "../core/planning/input.js";
import { layersOf } from "../core/planning/layers.js";
import { dropStages, writeStages } from "../core/planning/order.js";
import { emptyPlan, endedBy, type Plan, summarize } from "../core/planning/plan.js";
import { sparingHolders } from "../core/planning/prune.js";
import {
  type ChangeStep,
  doomedBy,
  isDrop,
  isWrite,
  type Policy,
  resourceOf,
  type Subject,
  type WantedStep,
} from "../core/planning/step.js";
import { replicasIn } from "../core/rules/carry-over.js";
import { NAMESPACE } from "../core/rules/kinds.js";
import { SECRETS } from "../stack/blobs.js";
import { type StackRecord, writeRecord } from "../stack/record.js";
import { type Arrival, arrive } from "./arrive.js";
import type { PlanHooks } from "./events.js";
import { survey } from "./fallout.js";
import type { Intent, Prepared } from "./intent.js";
import { kindsFor } from "./kinds.js";
import { previewAll } from "./preview/preview-all.js";
import { Problems } from "./problems.js";
import { interruptible, Session, stackOf } from "./session.js";
import { takeStock } from "./take-stock.js";

/** Everything up to the lock: read, observe, propose, dry-run, finalize. Nothing here can write. */
export function prepare(
  connection: Connection,
  intent: Intent,
  hooks: PlanHooks = {},
  shown: readonly Problem[] = [],
): Promise<Prepared> {
  return interruptible(hooks, pipeline(connection, intent, hooks, shown));
}

async function pipeline(
  connection: Connection,
  intent: Intent,
  hooks: PlanHooks,
  shown: readonly Problem[],
): Promise<Prepared> {
  const { options, purpose } = intent;
  const { lockTimeoutMs } = hooks;
  const [manifests, [session, stack, arrival]] = await both(intent.manifests, async () => {
    for (const allowance of options.allow ?? []) parseAllowance(allowance);
    const session = new Session(connection, hooks, { ...options, ...intent.kubectl }, shown);
    const stack = stackOf(connection, options);
    return [session, stack, await arrive(session, stack, options, lockTimeoutMs)] as const;
  });
  const { catalog } = arrival;
  const { exact, ignore, mask, managers } = options;
  const mode = options.mode ?? arrival.record?.index.mode ?? "set";
  const { manager = DEFAULT_MANAGER, side: kubectl } = intent.kubectl ?? {};
  const policy: Policy = { mode, manager, kubectl, stack, exact, ignore, mask, managers };
  checkNotEmpty(manifests, intent, arrival, session);

  const problems = new Problems();
  const namespace = options.namespace ?? stack?.namespace ?? connection.namespace;
  const kinds = await kindsFor(session.client, catalog, manifests);
  const home = { stack, namespace, subresource: intent.kubectl?.subresource };
  const input = resolveInput(manifests, kinds, options, home, intent.leftAlone);
  // kubectl knows no waves, and a script that uses it does not expect to wait for one.
  const layers = layersOf(kubectl ? [] : input.wanted);
  problems.add("input", [...input.problems, ...layers.problems]);
  if (manifests.length > 0 && options.selector && input.wanted.length === 0) {
    session.warn({ message: `no object in the input matches -l ${options.selector}` });
  }

  const entries = new Map((arrival.record?.index.members ?? []).map((entry) => [keyOf(entry), entry]));
  const stock = await takeStock({ ...arrival, session, intent, policy, input, layers, entries, problems });
  session.conceal([...stock.subjects, ...stock.drops]);
  const record = survivingRecord(arrival.record, stock.subjects);
  const standIn = record?.secret ? record.stack.namespace : "default";
  const steps = await previewAll(stock.subjects, { session, policy, options, entries, standIn, problems });

  const writes = steps.filter(isWrite);
  const doomed = [...writes, ...stock.drops].flatMap((step) => doomedBy(step) ?? []);
  const asking = options.dryRun !== "client" && writes.length + stock.drops.length > 0;
  const [{ fallout, kept }] = await Promise.all([
    survey(doomed, { client: session.client, catalog, stack, doomed }),
    asking && checkRemovals([...writes, ...stock.drops], session, problems),
    options.dryRun !== "client" &&
      purpose.kind === "delete" &&
      record &&
      checkRecordRemoval(record, session, problems),
    asking && record && checkRecord(record, stock.subjects, session, problems),
  ]);
  problems.throwIfAny();

  const stages = writeStages(steps, layers.byKey);
  const drops = dropStages(sparingHolders(stock.drops, kept, policy));
  const changing = [...stages.flatMap((stage) => stage.steps), ...drops.flat()];
  const deletes = changing.filter(({ action }) => action === "delete").length;
  const consent = consentOf(options.allow ?? [], changing);
  const judge: Judge = {
    options,
    policy,
    purpose,
    emptyInput: (kubectl ? input.wanted : manifests).length === 0,
    members: stock.members,
    deletes,
    fallout,
    consent,
  };
  const plan = planOf(steps, changing, judge, session);
  const { outside, forgotten } = stock;
  return {
    plan,
    connection,
    intent: { ...intent, manifests },
    lockTimeoutMs,
    catalog,
    record,
    input,
    judge,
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

export function homeOf<T extends Subject>(stack: Stack, subjects: readonly T[]): T | undefined {
  return subjects.find(
    ({ wanted: { ref } }) => ref.group === "" && ref.kind === NAMESPACE && ref.name === stack.namespace,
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

/** Dry-runs each delete and untrack, so that a missing right or a policy stops the run before it starts. */
async function checkRemovals(
  steps: readonly ChangeStep[],
  session: Session,
  problems: Problems,
): Promise<void> {
  const { client } = session;
  const removals = steps.flatMap((step) => {
    const live: KubeObject | undefined = isDrop(step) ? step.live : doomedBy(step);
    return live && !live.metadata.deletionTimestamp
      ? { step, live, masked: isDrop(step) ? step.masked : step.wanted.masked }
      : [];
  });
  let done = 0;
  await problems.each(removals, session.width, async ({ step, live }) => {
    const address = addressOf(resourceOf(step), live);
    const patch = step.action === "untrack" ? step.patch : undefined;
    // An object that has gone or changed meanwhile is dealt with when its turn comes.
    if (step.action !== "untrack")
      await unless([404, 409], client.delete(address, { uid: live.metadata.uid ?? "" }));
    else if (patch) await unless([404], client.mergePatch(address, patch));
    session.progress("checking", ++done, removals.length);
  });
}

async function checkRecord(
  { stack, secret }: StackRecord,
  subjects: readonly Subject[],
  { client }: Session,
  problems: Problems,
): Promise<void> {
  const home = homeOf(stack, subjects);
  if (home && !home.live) return;
  const answer = await attempt(writeRecord(client, stack, secret, {}));
  if (!(answer instanceof ApiError) || answer.status === 409 || (secret && answer.status === 404)) return;
  const hint =
    answer.status === 404
      ? " Create it, add it to the input, or name another with --stack NAMESPACE/NAME."
      : "";
  problems.add("server", [
    { message: `the record of stack ${stackText(stack)} cannot be written: ${answer.message}.${hint}` },
  ]);
}

async function checkRecordRemoval(
  { secret }: StackRecord,
  { client }: Session,
  problems: Problems,
): Promise<void> {
  await problems.each(secret ? [{ live: secret }] : [], 1, ({ live }) =>
    unless([404, 409], client.delete(addressOf(SECRETS, live), { uid: live.metadata.uid ?? "" })),
  );
}

function planOf(
  steps: readonly WantedStep[],
  changing: readonly ChangeStep[],
  judge: Judge,
  session: Session,
): Plan {
  for (const { wanted, autoscaler, live } of steps.filter((step) => step.autoscaler)) {
    const count = live ? replicasIn(live) : [];
    const message = `${describe(wanted.ref)}: ${count.join(".")} stays at ${dig(live, ...count)}, because ${autoscaler} sets it. Remove ${count.at(-1)} from the file.`;
    session.warn({ message, source: wanted.source });
  }
  for (const warning of changing.flatMap((step) => guardWarnings(step, judge))) session.warn(warning);
  const changes = changing.map((step) => changeOf(step, blocksOn(step, judge)));
  const { stack, mode } = judge.policy;
  const plan = {
    ...emptyPlan({
      stack: stack ? stackText(stack) : null,
      mode,
      context: session.client.connection.context,
    }),
    warnings: session.warnings,
    changes,
    kept: keptIn(steps),
    summary: summarize(changes, steps.filter((step) => !isWrite(step)).length),
  };
  const blocked = blockage(changes);
  return blocked ? endedBy(blocked, plan) : plan;
}
