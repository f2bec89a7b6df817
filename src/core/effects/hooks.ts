import { uniqueBy } from "../collections.js";
import { creation } from "../fields/predict.js";
import type { PlannedHook } from "../hooks/planned.js";
import { TIMING } from "../hooks/select.js";
import type { PlannedWrite } from "../plan/change.js";
import { runsToCompletion } from "../rules/hooks.js";

export interface HookCreations {
  readonly objects: readonly PlannedWrite[];
  /** The keys of the Jobs and Pods among them, which would hang the run if they could not start. */
  readonly judged: ReadonlySet<string>;
  /** They run while the members that the plan deletes are still there. */
  readonly beforePrunes: boolean;
}

/** What the hooks of a run create, once for the hooks that run first and once for the rest. */
export function hookCreations(started: readonly PlannedHook[]): HookCreations[] {
  const objects = uniqueBy(started, ({ change }) => change.key)
    .filter(({ change }) => change.action === "create" || runsToCompletion(change.manifest))
    .map(({ change }) => creation({ ...change, live: undefined }, change.after));
  return [true, false]
    .map((beforePrunes) => {
      const running = started.filter(
        ({ event, change }) =>
          runsToCompletion(change.manifest) && (TIMING[event] === "before") === beforePrunes,
      );
      return { objects, beforePrunes, judged: new Set(running.map(({ change }) => change.key)) };
    })
    .filter(({ judged }) => judged.size > 0);
}
