import { unless } from "../../cluster/api-error.js";
import { messageOf, TrueupError } from "../../core/errors.js";
import { applyConfiguration } from "../../core/fields/propose.js";
import { refOf } from "../../core/objects/object.js";
import { isWrite, type PlannedPrune, type PlannedWrite, recordNamespaceIn } from "../../core/plan/change.js";
import { type Plan, RunError } from "../../core/plan/plan.js";
import { blocksOn } from "../../core/plan/public-plan.js";
import { endsStack, type PreparedPlan } from "../../core/plan/request.js";
import { completesFailedRun, hasLostContent, isOutdated } from "../../core/record/next-record.js";
import { isRecordNamespace } from "../../core/rules/namespaces.js";
import type { StackRecord } from "../../inventory/stack-record.js";
import { dryRunObject, reread } from "../dry-run/object.js";
import type { ExecuteOptions } from "../events.js";
import { send } from "../send.js";
import { interrupted } from "../session.js";
import { finishDrops, startDrops } from "./prune.js";
import { Run, staleError } from "./run.js";
import { awaitedBy, writeAll } from "./verify.js";
import { beginTenure } from "./with-lock.js";
import { write } from "./write.js";

/** Everything from the lock on: lock, write, wait, prune. What to do was decided before. */
export async function carryOut(prepared: PreparedPlan, options: ExecuteOptions): Promise<Plan> {
  const run = new Run(prepared, options);
  const { record, plan, request } = prepared;
  const ending = endsStack(prepared);
  const recorded =
    record &&
    (plan.changes.length > 0 ||
      ending ||
      isOutdated(prepared, record) ||
      completesFailedRun(prepared, record));
  let revision: number | undefined;
  const report = (): Plan => ({ ...run.report(), ...(revision && { revision }) });
  try {
    options.signal?.throwIfAborted();
    if (record && (recorded || (await hasLostContent(run, record)))) {
      await underLock(run, record, ending, (number) => {
        revision = number;
      });
    } else {
      await request.parent?.grow(run.writer);
      await converge(run, prepared.prunes);
      await request.parent?.shrink(run.writer);
    }
    return report();
  } catch (error) {
    const cause = options.signal?.aborted ? interrupted() : error;
    throw cause instanceof TrueupError ? new RunError(cause, report()) : cause;
  } finally {
    run.close();
  }
}

async function converge(run: Run, prunes: PreparedPlan["prunes"]): Promise<void> {
  await writeAll(run);
  const keys = run.prepared.steps.map(({ key }) => key);
  if (run.options.wait) await run.untilReady(keys.flatMap(awaitedBy(run)), false);
  for (const stage of prunes) await finishDrops(run, await startDrops(run, stage));
}

async function underLock(
  run: Run,
  record: StackRecord,
  ending: boolean,
  onRevision: (revision: number | undefined) => void,
): Promise<void> {
  const { stack } = record;
  const home = recordNamespaceIn(stack, run.prepared.steps.filter(isWrite));
  const founding = home?.action === "create" ? home : undefined;
  if (founding) await found(run, founding);

  const isHome = (step: PlannedPrune): boolean =>
    step.action === "delete" && isRecordNamespace(stack, refOf(step.live));
  const prunes = run.prepared.prunes.map((stage) => stage.filter((step) => !isHome(step)));
  const tenure = await beginTenure(run, record).catch((error) => {
    // The namespace is there now. If another run has the lock, it is that run's to answer for.
    if (founding && !(error instanceof TrueupError && error.code === "locked")) run.begin(founding);
    throw error;
  });
  let last: Awaited<ReturnType<typeof startDrops>>;
  try {
    if (founding) await run.each([founding], () => enrol(run, founding));
    await converge(run, prunes);
    // The record outlives the request to delete its namespace, so that a run killed before then can be repeated.
    last = await startDrops(run, run.prepared.prunes.flat().filter(isHome));
  } catch (error) {
    await tenure.close("failed").then(onRevision, (trouble) => {
      if (messageOf(trouble) !== messageOf(error))
        run.session.warn({ message: `the record could not be closed: ${messageOf(trouble)}` });
    });
    throw error;
  }
  if (ending) await tenure.end();
  else onRevision(await tenure.close("applied"));
  await finishDrops(run, last);
}

/** The record needs its namespace first. That gets no marks yet, as no record lists it. */
function found(run: Run, step: PlannedWrite): Promise<void> {
  const { terminating } = step;
  const body = applyConfiguration(step, { ...run.prepared.guardContext.policy, stack: undefined });
  return run.each([step], async () => {
    if (terminating) await run.untilGone([{ resource: step.resource, object: terminating }]);
    await unless(
      [409],
      run.change(step, (client) => send(client, step.resource, { method: "apply", body }, undefined)),
    );
  });
}

async function enrol(run: Run, planned: PlannedWrite): Promise<void> {
  const { guardContext } = run.prepared;
  const { client } = run.session;
  const step = await dryRunObject(
    client,
    guardContext.policy,
    await reread(client, guardContext.policy, planned),
  );
  if (!isWrite(step)) return run.finish(planned);
  if (step.fields.length > 0 || blocksOn(step, guardContext).length > 0) throw staleError(planned);
  await write(run, step, true);
}
