import { groupBy, unique } from "../collections.js";
import { TrueupError } from "../errors.js";
import { listed } from "../guards/guard.js";
import { compact } from "../objects/json.js";
import { describe } from "../objects/object.js";
import type { PlanOptions } from "../plan/options.js";
import { type Effect, type EffectType, endedBy, type Plan } from "../plan/plan.js";
import type { EffectContext, EffectRule } from "./context.js";
import { downtime } from "./downtime.js";
import type { Read } from "./effect.js";
import { missingReference } from "./missing-reference.js";
import { noBackend } from "./no-backend.js";
import { podRefused } from "./pod-refused.js";
import { restart } from "./restart.js";
import { staleConfig } from "./stale-config.js";

/** The gravest come first. */
const RULES: readonly EffectRule[] = [
  podRefused,
  missingReference,
  noBackend,
  downtime,
  staleConfig,
  restart,
];

/** The lists that are still to be read, each with the type of effect that calls for it. */
export function readsFor(context: EffectContext): (Read & { readonly type: EffectType })[] {
  return RULES.flatMap(({ type, reads }) =>
    (reads?.(context) ?? []).filter((read) => !context.knows(read)).map((read) => ({ ...read, type })),
  );
}

/** One effect for each type and object, or for each whose key is in `only`. Nothing suffers in a namespace that is deleted with it. */
export function effectsIn(context: EffectContext, only?: ReadonlySet<string>): Effect[] {
  return RULES.flatMap(({ type, find }) =>
    [...groupBy(find(context), ({ object }) => object.key).values()].flatMap((findings) => {
      const { kind, namespace, name } = findings[0].object.ref;
      if (only && !only.has(findings[0].object.key)) return [];
      if (context.namespaceNamed(namespace)?.planned?.action === "delete") return [];
      const reason = unique(findings.map((each) => each.reason)).join("; ");
      return compact({ type, kind, namespace: namespace || undefined, name, reason });
    }),
  );
}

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
