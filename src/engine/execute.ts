import { setTimeout as sleep } from "node:timers/promises";
import { preparedFor } from "../commands/sync.js";
import { TrueupError } from "../core/errors.js";
import { hideInError } from "../core/objects/hide-values.js";
import { type Plan, RunError } from "../core/plan/plan.js";
import { blockedError, planDifferences } from "../core/plan/public-plan.js";
import type { PreparedPlan } from "../core/plan/request.js";
import type { ExecuteOptions } from "./events.js";
import { carryOut } from "./execute/operations.js";
import { prepare } from "./plan.js";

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

function checkRunnable({ plan, request }: PreparedPlan): void {
  const blocked = blockedError(plan.changes);
  if (blocked) throw blocked;
  if (request.options.dryRun)
    throw new TrueupError("input", "a plan that was made as a dry-run cannot be carried out");
}

async function planAgain(
  before: PreparedPlan,
  options: ExecuteOptions,
  lockTimeoutMs: number,
): Promise<PreparedPlan> {
  const { connection, request, plan } = before;
  // The mode may have come from the record, which another run may have changed.
  const fixed = { ...request, options: { ...request.options, mode: plan.mode } };
  const now = await prepare(connection, fixed, { ...options, lockTimeoutMs }, plan.warnings);
  const differences = planDifferences(plan, now.plan);
  if (differences.length === 0) return now;
  if (!options.unattended || request.reviewed) throw new TrueupError("stale", differences);
  options.onEvent?.({ type: "replanned", plan: now.plan });
  const blocked = blockedError(now.plan.changes);
  if (blocked) throw new RunError(blocked, now.plan);
  return now;
}
