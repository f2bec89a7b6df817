import { groupBy, unique } from "../collections.js";
import { compact } from "../objects/json.js";
import type { Effect, EffectType } from "../plan/plan.js";
import type { EffectContext } from "./context.js";
import { downtime } from "./downtime.js";
import type { EffectRule, Read } from "./effect.js";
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

/** One effect for each type and object. Nothing suffers in a namespace that is deleted with it. */
export function effectsIn(context: EffectContext): Effect[] {
  return RULES.flatMap(({ type, find }) =>
    [...groupBy(find(context), ({ object }) => object.key).values()].flatMap((findings) => {
      const { kind, namespace, name } = findings[0].object.ref;
      if (context.namespaceNamed(namespace)?.planned?.action === "delete") return [];
      const reason = unique(findings.map((each) => each.reason)).join("; ");
      return compact({ type, kind, namespace: namespace || undefined, name, reason });
    }),
  );
}
