import { setTimeout as sleep } from "node:timers/promises";
import { ApiError } from "../../cluster/api-error.js";
import { blocksOn } from "../../core/planning/finalize.js";
import { isWrite, type WantedStep, type WriteStep } from "../../core/planning/step.js";
import { isAlteredByEdit, unshownField } from "../../core/planning/unverified.js";
import { definesKind } from "../../core/rules/kinds.js";
import { isGate } from "../../core/rules/stages.js";
import { preview, reread } from "../preview/preview.js";
import type { Awaited } from "../wait/wait.js";
import { lookAgain } from "./look-again.js";
import { patiently } from "./patience.js";
import { type Run, staleError } from "./run.js";
import { write } from "./write.js";

/** A new webhook takes effect when the server's own watch delivers it, and nothing shows when that is. */
const WEBHOOK_LAG_MS = 500;

/** The wanted objects with these keys, and those outside the input, as they were last seen. */
export function awaitedBy(run: Run): (key: string) => Awaited | [] {
  const { steps, outside } = run.prepared;
  const byKey = new Map(steps.map((step) => [step.wanted.key, step]));
  return (key) => {
    const step = byKey.get(key);
    const object = run.written.get(key)?.object ?? step?.live;
    return step && object ? { resource: step.wanted.resource, object } : (outside.get(key) ?? []);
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
  const planned = new Set(stages.flatMap(({ steps }) => steps).map(({ wanted }) => wanted.key));
  const isDue = (key: string): boolean => planned.has(key) && run.stateOf(key) !== "done";
  const unverified = new Set(stages.flatMap(({ steps }) => steps).filter((step) => step.unverified));
  const verified = new Map<WriteStep, WantedStep>();

  if (planned.size > 0) run.session.progress("writing", 0, run.prepared.plan.changes.length);
  for (const [index, stage] of stages.entries()) {
    await run.untilReady(stage.awaits.flatMap(awaited), true);
    const gated = stage.steps.some(({ wanted }) => isGate(wanted.manifest));
    // A new webhook must not get a say in what was previewed without it.
    if (gated) await run.catchUp();
    const own = new Set(stage.steps);
    const judgeable = [...unverified].filter((step) => own.has(step) || !step.needs?.some(isDue));
    await run.each(judgeable, async (step) => {
      verified.set(step, await verify(run, step));
      unverified.delete(step);
    });

    await lookAgain(run, stage.steps);
    await run.each(
      stage.steps.filter(({ wanted }) => isDue(wanted.key)),
      async (step) => {
        const now = verified.get(step) ?? step;
        if (isWrite(now)) return write(run, now, !step.needs?.some(isDue));
        if (now.live) run.written.set(step.wanted.key, { object: now.live, settled: true });
        run.finish(step);
      },
    );

    const definitions = stage.steps.filter(({ wanted }) => definesKind(wanted.manifest));
    await run.untilReady(
      definitions.flatMap(({ wanted }) => awaited(wanted.key)),
      true,
    );
    if (gated && index < stages.length - 1)
      await sleep(WEBHOOK_LAG_MS, undefined, { signal: run.options.signal });
  }
}

/**
 * The dry-run that could not be had before. It may settle defaults, but not turn the change into a
 * graver one, or into one that overwrites what the plan did not show.
 */
async function verify(run: Run, step: WriteStep): Promise<WantedStep> {
  const { judge } = run.prepared;
  const { client } = run.session;
  const now = await patiently(
    run,
    async () => {
      const outdated = step.live && step.live.apiVersion !== step.wanted.resource.apiVersion;
      const { wanted, live, joining, autoscaler, departing } = outdated
        ? await reread(client, judge.policy, step)
        : step;
      // A version that is about to be served answers like an object that is gone.
      if (step.live && !live)
        throw new ApiError({ status: 404, body: `not found in ${wanted.resource.apiVersion}` });
      return preview(client, judge.policy, { wanted, live, joining, autoscaler, departing });
    },
    true,
  );
  if (!isWrite(now)) return now;
  const [block] = blocksOn(now, judge);
  if (now.action !== step.action || now.live?.metadata.uid !== step.live?.metadata.uid) {
    throw staleError(
      step,
      `now that the server can judge it, it needs another change (${now.action}) than was shown`,
    );
  }
  if (block) throw staleError(step, `now that the server can judge it, it is blocked: ${block.reason}`);
  if (isAlteredByEdit(step, now, judge.policy)) throw staleError(step);
  const field = unshownField(step, now);
  if (field)
    throw staleError(
      step,
      `now that the server can judge it, it also changes ${field.path} of ${field.manager}`,
    );
  return now;
}
