import type { Connection } from "../cluster/transport.js";
import type { Manifest } from "../core/objects/object.js";
import type { PlanOptions } from "../core/plan/options.js";
import type { Request } from "../core/plan/request.js";
import { withUnusedRenders } from "../engine/charts/charts.js";
import type { PlanHooks } from "../engine/events.js";
import { type PreparedPlan, prepare } from "../engine/plan.js";

/** What a request to make a stack match its files has, beside the files and the options. */
export const SYNC = {
  inventory: { type: "stack" },
  leaving: { action: "delete", reason: "no longer in the files" },
  after: "keep-record",
} as const satisfies Partial<Request>;

/** Works out what it takes to make the cluster match the manifests. It writes nothing. */
export function planSync(
  connection: Connection,
  manifests: readonly Manifest[] | Promise<readonly Manifest[]>,
  options: PlanOptions = {},
  hooks?: PlanHooks,
): Promise<PreparedPlan> {
  return prepare(
    connection,
    {
      ...SYNC,
      hooks: { on: "deploy" },
      options,
      refusesUndone: true,
      manifests: Promise.resolve(manifests).then(withUnusedRenders),
    },
    hooks,
  );
}
