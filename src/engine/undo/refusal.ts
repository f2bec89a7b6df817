import { inputError, type TrueupError } from "../../core/errors.js";
import type { PlannedObject } from "../../core/plan/change.js";
import type { Plan } from "../../core/plan/plan.js";
import type { Observing } from "../observe/observe.js";

/** Why the plan is refused, if it would deploy the input that the last undo took back. Any other run reads nothing here. */
export async function refusalAfterUndo(
  context: Observing,
  objects: readonly PlannedObject[],
  plan: Plan,
): Promise<TrueupError | undefined> {
  const { session, request, record } = context;
  if (request.options.retry && !record)
    throw inputError("--retry needs a stack: without one, no input is ever refused");
  if (!record?.index.undone || !request.refusesUndone || request.options.retry) return undefined;
  if (plan.changes.length + plan.hooks.length === 0) return undefined;
  const { refusalOf } = await import("./undone-input.js");
  return refusalOf(session.client, { ...context, objects }, record);
}
