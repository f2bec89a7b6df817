import { setTimeout as sleep } from "node:timers/promises";
import { ApiError } from "../../cluster/api-error.js";
import { isWrite, type PlannedObject, type PlannedWrite } from "../../core/plan/change.js";
import { blocksOn } from "../../core/plan/public-plan.js";
import { isAlteredByEdit, unshownField } from "../../core/plan/unverified.js";
import { definesKind } from "../../core/rules/kinds.js";
import { isAdmission } from "../../core/rules/stages.js";
import { dryRunObject, reread } from "../dry-run/object.js";
import type { WatchedObject } from "../wait/wait.js";
import { recheckDeletes } from "./recheck.js";
import { type Run, staleError } from "./run.js";
import { retryWhileSettling } from "./settling.js";
import { write } from "./write.js";

/** A new webhook takes effect when the server's own watch delivers it, and nothing shows when that is. */
const WEBHOOK_LAG_MS = 500;

/** The wanted objects with these keys, and those outside the input, as they were last seen. */
export function awaitedBy(run: Run): (key: string) => WatchedObject | [] {
  const { steps, outside } = run.prepared;
  const byKey = new Map(steps.map((step) => [step.key, step]));
  return (key) => {
    const step = byKey.get(key);
    const object = run.written.get(key)?.object ?? step?.live;
    return step && object ? { resource: step.resource, object } : (outside.get(key) ?? []);
  };
}

export async function writeAll(run: Run): Promise<void> {
  try {
    await writeStages(run);
  } catch (error) {
    await run.catchUp().catch(() => {});
    throw error;
  }
  await run.catchUp();
}

async function writeStages(run: Run): Promise<void> {
  const { stages } = run.prepared;
  const awaited = awaitedBy(run);
  const planned = new Set(stages.flatMap(({ steps }) => steps).map(({ key }) => key));
  const isDue = (key: string): boolean => planned.has(key) && run.stateOf(key) !== "done";
  const unverified = new Set(stages.flatMap(({ steps }) => steps).filter((step) => step.unverified));
  const verified = new Map<PlannedWrite, PlannedObject>();

  if (planned.size > 0) run.session.progress("writing", 0, run.prepared.plan.changes.length);
  for (const [index, stage] of stages.entries()) {
    await run.untilReady(stage.awaits.flatMap(awaited), true);
    const admitting = stage.steps.some(({ manifest }) => isAdmission(manifest));
    // A new webhook must not get a say in what was previewed without it.
    if (admitting) await run.catchUp();
    const own = new Set(stage.steps);
    const judgeable = [...unverified].filter((step) => own.has(step) || !step.needs?.some(isDue));
    await run.each(judgeable, async (step) => {
      verified.set(step, await verify(run, step));
      unverified.delete(step);
    });

    await recheckDeletes(run, stage.steps);
    await run.each(
      stage.steps.filter(({ key }) => isDue(key)),
      async (step) => {
        const now = verified.get(step) ?? step;
        if (isWrite(now)) return write(run, now, !step.needs?.some(isDue));
        if (now.live) run.written.set(step.key, { object: now.live, settled: true });
        run.finish(step);
      },
    );

    const definitions = stage.steps.filter(({ manifest }) => definesKind(manifest));
    await run.untilReady(
      definitions.flatMap(({ key }) => awaited(key)),
      true,
    );
    if (admitting && index < stages.length - 1)
      await sleep(WEBHOOK_LAG_MS, undefined, { signal: run.options.signal });
  }
}

/**
 * The dry-run that could not be had before. It may settle defaults, but not turn the change into a
 * graver one, or into one that overwrites what the plan did not show.
 */
async function verify(run: Run, step: PlannedWrite): Promise<PlannedObject> {
  const { guardContext } = run.prepared;
  const { client } = run.session;
  const now = await retryWhileSettling(
    run,
    async () => {
      const outdated = step.live && step.live.apiVersion !== step.resource.apiVersion;
      const observed = outdated ? await reread(client, guardContext.policy, step) : step;
      // A version that is about to be served answers like an object that is gone.
      if (step.live && !observed.live)
        throw new ApiError({ status: 404, body: `not found in ${observed.resource.apiVersion}` });
      return dryRunObject(client, guardContext.policy, {
        ...observed,
        live: observed.live,
        adopting: observed.adopting,
        autoscaler: observed.autoscaler,
        terminating: observed.terminating,
      });
    },
    true,
  );
  if (!isWrite(now)) return now;
  const [block] = blocksOn(now, guardContext);
  if (now.action !== step.action || now.live?.metadata.uid !== step.live?.metadata.uid) {
    throw staleError(
      step,
      `now that the server can judge it, it needs another change (${now.action}) than was shown`,
    );
  }
  if (block) throw staleError(step, `now that the server can judge it, it is blocked: ${block.reason}`);
  if (isAlteredByEdit(step, now, guardContext.policy)) throw staleError(step);
  const field = unshownField(step, now);
  if (field)
    throw staleError(
      step,
      `now that the server can judge it, it also changes ${field.path} of ${field.manager}`,
    );
  return now;
}
