import type { Connection } from "../cluster/transport.js";
import { TrueupError } from "../core/errors.js";
import type { Manifest } from "../core/objects/object.js";
import type { PlanOptions } from "../core/plan/options.js";
import type { Plan } from "../core/plan/plan.js";
import type { PreparedPlan } from "../core/plan/request.js";
import { withUnusedRenders } from "../engine/charts/charts.js";
import type { PlanHooks } from "../engine/events.js";
import { prepare } from "../engine/plan.js";
import { requiredStack } from "../engine/session.js";

/** Keeps Secret values out of the plan that callers hold, print and store. */
const behind = new WeakMap<Plan, PreparedPlan>();

export function issue(prepared: PreparedPlan): Plan {
  behind.set(prepared.plan, prepared);
  return prepared.plan;
}

export function preparedFor(plan: Plan): PreparedPlan {
  const prepared = behind.get(plan);
  if (!prepared)
    throw new TrueupError("input", "this plan is a copy. Pass the very object that planning returned.");
  return prepared;
}

/** Works out what it takes to make the cluster match the manifests. It writes nothing. */
export async function plan(
  connection: Connection,
  manifests: readonly Manifest[] | Promise<readonly Manifest[]>,
  options: PlanOptions = {},
  hooks?: PlanHooks,
): Promise<Plan> {
  const fresh = Promise.resolve(manifests).then(withUnusedRenders);
  return issue(await prepare(connection, { purpose: { kind: "sync" }, options, manifests: fresh }, hooks));
}

/** Plans the removal of a whole stack, its record included. */
export async function planDelete(
  connection: Connection,
  options: PlanOptions,
  hooks?: PlanHooks,
): Promise<Plan> {
  requiredStack(connection, options);
  if (options.selector || options.prune === false) {
    throw new TrueupError("input", "delete removes a whole stack, so it takes neither -l nor --no-prune");
  }
  return issue(await prepare(connection, { purpose: { kind: "delete" }, options, manifests: [] }, hooks));
}
