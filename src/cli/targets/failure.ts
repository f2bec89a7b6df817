import { messageOf, TrueupError } from "../../core/errors.js";
import { endedBy, type Plan, RunError } from "../../core/plan/plan.js";
import { printable } from "../../render/escape.js";
import type { Invocation } from "../invocation.js";

function expected({ signal, verbose }: Invocation, error: unknown): TrueupError {
  if (error instanceof TrueupError) return error;
  if (signal.aborted) return signal.reason;
  const advice = `This is a bug in trueup${verbose ? "" : "; run it with -v for a stack trace"}.`;
  return new TrueupError("internal", `${messageOf(error)}\n${advice}`);
}

/** Whatever was thrown, as the plan that it ended. */
export function failedPlan(invocation: Invocation, error: unknown, plan: Plan): Plan {
  if (invocation.verbose && error instanceof Error) {
    const frames = error.stack?.split("\n").filter((line) => line.startsWith("    at ")) ?? [];
    invocation.note([error.name, ...frames].map(printable).join("\n"));
  }
  return error instanceof RunError ? error.plan : endedBy(expected(invocation, error), plan);
}
