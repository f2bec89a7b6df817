import { groupBy } from "../collections.js";
import { TrueupError } from "../errors.js";
import { listed } from "../guards/guard.js";
import { describe } from "../objects/object.js";
import type { PlanOptions } from "../plan/options.js";
import { type Effect, endedBy, type Plan } from "../plan/plan.js";

/** Why a plan stops, if it has an effect of a type in `failOn`. */
export function failOnError({ effects }: Plan, { failOn = [] }: PlanOptions): TrueupError | undefined {
  const found = groupBy(
    effects.filter(({ type }) => failOn.includes(type)),
    ({ type }) => type,
  );
  const problems = [...found].map(([type, all]) => ({
    message: `--fail-on ${type}: the plan has that effect on ${listed(all.map(describe))}`,
  }));
  return problems.length > 0 ? new TrueupError("blocked", problems) : undefined;
}

export function withEffects(plan: Plan, effects: readonly Effect[], options: PlanOptions): Plan {
  const shown = { ...plan, effects };
  const error = failOnError(shown, options);
  if (!error) return shown;
  const stopped = endedBy(error, shown);
  return { ...stopped, errors: [...plan.errors, ...stopped.errors] };
}
