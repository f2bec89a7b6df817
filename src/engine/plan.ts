import type { Connection } from "../cluster/transport.js";
import { TrueupError } from "../core/errors.js";
import type { Manifest } from "../core/objects/object.js";
import type { PlanOptions } from "../core/planning/options.js";
import type { Plan } from "../core/planning/plan.js";
import { withUnusedRenders } from "./charts.js";
import type { PlanHooks } from "./events.js";
import type { Prepared } from "./intent.js";
import { prepare } from "./prepare.js";
import { requiredStack } from "./session.js";

/** Keeps Secret values out of the plan that callers hold, print and store. */
const behind = new WeakMap<Plan, Prepared>();

export function issue(prepared: Prepared): Plan {
  behind.set(prepared.plan, prepared);
  return prepared.plan;
}

export function preparedFor(plan: Plan): Prepared {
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
