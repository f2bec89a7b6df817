// Targets are planned apart and run side by side, so no two may have a hand in the same thing.

import { groupBy } from "../../core/collections.js";
import { TrueupError } from "../../core/errors.js";
import { describe } from "../../core/objects/object.js";
import type { TargetRun } from "./target-run.js";

type Place = (run: TargetRun) => string | undefined;

/** Two targets with one stack would prune each other's objects. */
function refuseSharedStacks(runs: readonly TargetRun[], clusterOf: Place): void {
  for (const [place, sharing] of groupBy(runs, (run) => `${run.plan.stack} on ${clusterOf(run)}`)) {
    const error = new TrueupError(
      "input",
      `these targets are all the stack ${place}; give each its own stack`,
    );
    if (sharing.length > 1) for (const run of sharing) run.end(error);
  }
}

function refuseSharedObjects(runs: readonly TargetRun[], clusterOf: Place): void {
  const planned = runs.filter(({ plan }) => plan.outcome === "planned");
  const stakes = planned.flatMap((run) => {
    const { objects = [], prunes = [] } = run.prepared ?? {};
    return [...objects, ...prunes.filter(({ action }) => action === "delete")].map((step) => ({
      run,
      step,
    }));
  });
  const byObject = groupBy(stakes, ({ run, step }) => `${clusterOf(run)} ${step.key}`);
  for (const [first, second] of byObject.values()) {
    if (!second) continue;
    const name = describe(first.step.ref);
    const [giver, taker] = second.step.action === "delete" ? [second, first] : [first, second];
    const [from, to] = [giver.run.target.name, taker.run.target.name];
    const message =
      giver.step.action === "delete"
        ? `${from} would delete ${name}, which ${to} wants. Run ${to} alone first, with --allow takeover.`
        : `${name} is in both ${from} and ${to}. Keep it in one.`;
    if (giver.run.plan.outcome === "planned") giver.run.end(new TrueupError("input", message));
  }
}

export function refuseOverlaps(runs: readonly TargetRun[]): void {
  const connected = runs.filter(({ connection }) => connection);
  if (connected.length < 2) return;
  // A gateway can have many clusters behind one URL, and one cluster can have many URLs.
  const pinned = connected.every(({ target }) => target.options.cluster !== undefined);
  const clusterOf: Place = ({ target, connection }) => (pinned ? target.options.cluster : connection?.server);
  refuseSharedStacks(connected, clusterOf);
  refuseSharedObjects(connected, clusterOf);
}
