import { unless } from "../../cluster/api-error.js";
import { messageOf, TrueupError } from "../../core/errors.js";
import { refOf } from "../../core/objects/object.js";
import { blocksOn } from "../../core/planning/finalize.js";
import { type Plan, RunError } from "../../core/planning/plan.js";
import { statement } from "../../core/planning/propose.js";
import { type DropStep, homeOf, isWrite, type WriteStep } from "../../core/planning/step.js";
import { isHomeOf } from "../../core/rules/namespaces.js";
import type { StackRecord } from "../../stack/record.js";
import type { ExecuteOptions } from "../events.js";
import { endsStack, type Prepared } from "../intent.js";
import { preview, reread } from "../preview/preview.js";
import { send } from "../send.js";
import { interrupted } from "../session.js";
import { finishDrops, startDrops } from "./drops.js";
import { hasLostContent, isOutdated, vindicates } from "./ledger.js";
import { Run, staleError } from "./run.js";
import { beginTenure } from "./tenure.js";
import { write } from "./write.js";
import { awaitedBy, writeAll } from "./writes.js";

/** Everything from the lock on: lock, write, wait, prune. What to do was decided before. */
export async function carryOut(prepared: Prepared, options: ExecuteOptions): Promise<Plan> {
  const run = new Run(prepared, options);
  const { record, plan, intent } = prepared;
  const ending = endsStack(prepared);
  const recorded =
    record &&
    (plan.changes.length > 0 || ending || isOutdated(prepared, record) || vindicates(prepared, record));
  let revision: number | undefined;
  const report = (): Plan => ({ ...run.report(), ...(revision && { revision }) });
  try {
    options.signal?.throwIfAborted();
    if (record && (recorded || (await hasLostContent(run, record)))) {
      await underLock(run, record, ending, (number) => {
        revision = number;
      });
    } else {
      await intent.parent?.grow(run.writer);
      await converge(run, prepared.drops);
      await intent.parent?.shrink(run.writer);
    }
    return report();
  } catch (error) {
    const cause = options.signal?.aborted ? interrupted() : error;
    throw cause instanceof TrueupError ? new RunError(cause, report()) : cause;
  } finally {
    run.close();
  }
}

async function converge(run: Run, drops: Prepared["drops"]): Promise<void> {
  await writeAll(run);
  const keys = run.prepared.steps.map(({ wanted }) => wanted.key);
  if (run.options.wait) await run.untilReady(keys.flatMap(awaitedBy(run)), false);
  for (const stage of drops) await finishDrops(run, await startDrops(run, stage));
}

async function underLock(
  run: Run,
  record: StackRecord,
  ending: boolean,
  onRevision: (revision: number | undefined) => void,
): Promise<void> {
  const { stack } = record;
  const home = homeOf(stack, run.prepared.steps.filter(isWrite));
  const founding = home?.action === "create" ? home : undefined;
  if (founding) await found(run, founding);

  const isHome = (step: DropStep): boolean => step.action === "delete" && isHomeOf(stack, refOf(step.live));
  const drops = run.prepared.drops.map((stage) => stage.filter((step) => !isHome(step)));
  const tenure = await beginTenure(run, record).catch((error) => {
    // The namespace is there now. If another run has the lock, it is that run's to answer for.
    if (founding && !(error instanceof TrueupError && error.code === "locked")) run.begin(founding);
    throw error;
  });
  let last: Awaited<ReturnType<typeof startDrops>>;
  try {
    if (founding) await run.each([founding], () => enrol(run, founding));
    await converge(run, drops);
    // The record outlives the request to delete its namespace, so that a run killed before then can be repeated.
    last = await startDrops(run, run.prepared.drops.flat().filter(isHome));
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
function found(run: Run, step: WriteStep): Promise<void> {
  const { wanted, departing } = step;
  const body = statement(wanted, { ...run.prepared.judge.policy, stack: undefined });
  return run.each([step], async () => {
    if (departing) await run.untilGone([{ resource: wanted.resource, object: departing }]);
    await unless(
      [409],
      run.change(step, (client) => send(client, wanted.resource, { method: "apply", body }, undefined)),
    );
  });
}

async function enrol(run: Run, planned: WriteStep): Promise<void> {
  const { judge } = run.prepared;
  const { client } = run.session;
  const step = await preview(client, judge.policy, await reread(client, judge.policy, planned));
  if (!isWrite(step)) return run.finish(planned);
  if (step.fields.length > 0 || blocksOn(step, judge).length > 0) throw staleError(planned);
  await write(run, step, true);
}
