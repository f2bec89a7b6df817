// Apart from `index.ts`, whose every export is public.

import { inputError } from "../core/errors.js";
import type { Plan } from "../core/plan/plan.js";
import type { PreparedPlan } from "../engine/plan.js";

/** Keeps Secret values out of the plan that callers hold, print and store. */
const preparedPlans = new WeakMap<Plan, PreparedPlan>();

export function publicPlan(prepared: PreparedPlan): Plan {
  preparedPlans.set(prepared.plan, prepared);
  return prepared.plan;
}

export function preparedFor(plan: Plan): PreparedPlan {
  const prepared = preparedPlans.get(plan);
  if (!prepared) throw inputError("this plan is a copy. Pass the very object that planning returned.");
  return prepared;
}
