import type { EffectContext } from "../../core/effects/context.js";
import { restartable } from "../../core/effects/stale-config.js";
import { predict } from "../../core/fields/predict.js";
import { restartsOf } from "../../core/objects/restarts.js";
import { type PlannedObject, unplanned } from "../../core/plan/change.js";
import { dryRunObject } from "../dry-run/object.js";
import type { Observing } from "../observe/observe.js";

/** The plan's objects, with a new count in the pod template of each one that `restartStale` restarts. */
export async function withRestarts(known: EffectContext, context: Observing): Promise<PlannedObject[]> {
  const { session, policy, options, problems } = context;
  const restarted = await problems.each(restartable(known), session.width, async (planned) => {
    const { key, manifest, verification, needs, live } = planned;
    const observed = unplanned({ ...planned, restarts: restartsOf(live) + 1 });
    const step =
      options.dryRun === "client" || verification.by === "later"
        ? predict(observed, policy, verification.by === "later" ? verification : { by: "none" })
        : await dryRunObject(session.client, policy, observed);
    // What a delete would take along has been looked into by now, so a restart may not turn into a recreate.
    if (step.action !== "update") return [key, planned] as const;
    // The record and the history get the manifest as the file has it.
    return [key, { ...step, manifest, needs, reason: "restarted for its new config" }] as const;
  });
  problems.throwIfAny();
  const byKey = new Map<string, PlannedObject>(restarted);
  return known.input.objects.map((each) => byKey.get(each.key) ?? each);
}
