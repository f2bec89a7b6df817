// Targets are planned apart and run side by side, so no two may have a hand in the same thing.
import { groupBy } from "../../core/collections.js";
import { TrueupError } from "../../core/errors.js";
import { describe, keyOf } from "../../core/objects/object.js";
import { refOfStep } from "../../core/planning/step.js";
import { preparedFor } from "../../engine/plan.js";
import type { JobRun } from "./job-run.js";

/** Two targets with one stack would prune each other's objects. */
function refuseSharedStacks(runs: readonly JobRun[]): void {
  for (const [place, sharing] of groupBy(runs, (run) => `${run.plan.stack} on ${run.connection?.server}`)) {
    const error = new TrueupError(
      "input",
      `these targets are all the stack ${place}; give each its own stack`,
    );
    if (sharing.length > 1) for (const run of sharing) run.end(error);
  }
}

function refuseSharedObjects(runs: readonly JobRun[]): void {
  const planned = runs.filter(({ plan }) => plan.outcome === "planned");
  const stakes = planned.flatMap((run) => {
    const { steps, drops } = preparedFor(run.plan);
    return [...steps, ...drops.flat().filter(({ action }) => action === "delete")].map((step) => ({
      run,
      step,
    }));
  });
  const byObject = groupBy(stakes, ({ run, step }) => `${run.connection?.server} ${keyOf(refOfStep(step))}`);
  for (const [first, second] of byObject.values()) {
    if (!second) continue;
    const name = describe(refOfStep(first.step));
    const [giver, taker] = second.step.action === "delete" ? [second, first] : [first, second];
    const [from, to] = [giver.run.job.target, taker.run.job.target];
    const message =
      giver.step.action === "delete"
        ? `${from} would delete ${name}, which ${to} wants. Run ${to} alone first, with --allow takeover.`
        : `${name} is in both ${from} and ${to}. Keep it in one.`;
    if (giver.run.plan.outcome === "planned") giver.run.end(new TrueupError("input", message));
  }
}

export function refuseOverlaps(runs: readonly JobRun[]): void {
  const connected = runs.filter(({ connection }) => connection);
  if (connected.length < 2) return;
  refuseSharedStacks(connected);
  refuseSharedObjects(connected);
}
