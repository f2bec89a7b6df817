import type { Connection } from "../cluster/transport.js";
import { inputError } from "../core/errors.js";
import { empty } from "../core/guards/empty.js";
import { history } from "../core/guards/history.js";
import type { PlanOptions } from "../core/plan/options.js";
import type { Request } from "../core/plan/request.js";
import type { PlanHooks } from "../engine/events.js";
import { type PreparedPlan, prepare } from "../engine/plan.js";
import { requiredStack } from "../engine/session.js";

export interface DeleteOptions extends PlanOptions {
  /** Nobody will read the plan, so the `history` guard applies to the stored hooks. */
  readonly unattended?: boolean;
}

/** Plans the removal of a whole stack, its record included. */
export async function planDelete(
  connection: Connection,
  { unattended = true, ...options }: DeleteOptions,
  hooks?: PlanHooks,
): Promise<PreparedPlan> {
  requiredStack(connection, options);
  if (options.selector || options.prune === false)
    throw inputError("delete removes a whole stack, so it takes neither -l nor --no-prune");
  const request: Request = {
    manifests: [],
    options,
    inventory: { type: "stack" },
    leaving: { action: "delete", reason: "the stack is deleted" },
    after: "delete-record",
    guards: new Map([[empty, "off"]]),
    hooks: { on: "delete", guards: new Map([[history, unattended ? "block" : "off"]]) },
  };
  return prepare(connection, request, hooks);
}
