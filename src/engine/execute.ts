import { setTimeout as sleep } from "node:timers/promises";
import { TrueupError } from "../core/errors.js";
import { hideInError } from "../core/objects/hide-values.js";
import { blockage, departures } from "../core/planning/finalize.js";
import { type Plan, RunError } from "../core/planning/plan.js";
import type { ExecuteOptions } from "./events.js";
import { carryOut } from "./execute/carry-out.js";
import type { Prepared } from "./intent.js";
import { preparedFor } from "./plan.js";
import { prepare } from "./prepare.js";

const RETRY_MS = 200;

/** Carries out a plan, and resolves to it with each change's state. Every expected failure is a `RunError`. */
export async function execute(plan: Plan, options: ExecuteOptions = {}): Promise<Plan> {
  let prepared = preparedFor(plan);
  const deadline = performance.now() + (prepared.lockTimeoutMs ?? 0);
  try {
    checkRunnable(prepared);
    for (let fresh = options.unattended ?? false; ; fresh = false) {
      if (!fresh) prepared = await planAgain(prepared, options, Math.max(0, deadline - performance.now()));
      try {
        return await carryOut(prepared, options);
      } catch (error) {
        const outrun =
          error instanceof RunError && error.code === "locked" && error.plan.outcome === "stopped";
        if (!outrun || performance.now() >= deadline) throw error;
        await sleep(RETRY_MS);
      }
    }
  } catch (error) {
    if (!(error instanceof TrueupError)) throw error;
    const hidden = hideInError(error, prepared.sensitiveValues);
    if (!(error instanceof RunError)) throw new RunError(hidden, prepared.plan);
    throw hidden === error ? error : new RunError(hidden, error.plan);
  }
}

function checkRunnable({ plan, intent }: Prepared): void {
  const blocked = blockage(plan.changes);
  if (blocked) throw blocked;
  if (intent.options.dryRun)
    throw new TrueupError("input", "a plan that was made as a dry-run cannot be carried out");
}

async function planAgain(
  before: Prepared,
  options: ExecuteOptions,
  lockTimeoutMs: number,
): Promise<Prepared> {
  const { connection, intent, plan } = before;
  // The mode may have come from the record, which another run may have changed.
  const fixed = { ...intent, options: { ...intent.options, mode: plan.mode } };
  const now = await prepare(connection, fixed, { ...options, lockTimeoutMs }, plan.warnings);
  const differences = departures(plan, now.plan);
  if (differences.length === 0) return now;
  if (!options.unattended || intent.reviewed) throw new TrueupError("stale", differences);
  options.onEvent?.({ type: "replanned", plan: now.plan });
  const blocked = blockage(now.plan.changes);
  if (blocked) throw new RunError(blocked, now.plan);
  return now;
}
