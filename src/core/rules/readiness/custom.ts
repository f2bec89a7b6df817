// The `readiness` setting: which kinds its rules apply to, and what they make of an object.

import { uniqueBy } from "../../collections.js";
import { inputError } from "../../errors.js";
import { appliesTo, type KindNames, namesOfKind } from "../../fields/field-rules.js";
import { distance } from "../../nearest.js";
import { equal } from "../../objects/json.js";
import { groupKind, type KubeObject, kindOf, type Ref, refOf } from "../../objects/object.js";
import type { CustomReadiness } from "../../plan/options.js";
import { healthDuring, type RuleOf, readinessRule } from "../readiness.js";
import { failed, type Health, progressing, type ReadinessRule, ready, UNSEEN } from "./health.js";
import { type Finding, findingOf, parseWaitFor } from "./wait-for.js";

interface OfKind {
  readonly ref: Ref;
  readonly resource: KindNames | undefined;
}

const unusable = ({ words }: Finding): Health => failed(`its readiness rule does not fit it: ${words}`);

/** What the rule leaves out is judged as it would be without the rule. */
function customRule(custom: CustomReadiness, usual: ReadinessRule): ReadinessRule {
  const [success, failure] = [custom.ready, custom.failed].map((text) =>
    text ? parseWaitFor(text) : undefined,
  );
  return {
    ...usual,
    ...(success && { betweenWaves: undefined, bindingClass: undefined, owesNoStatus: true }),
    checksGeneration: true,
    check(object, start, rewritten) {
      const bad = failure && findingOf(failure, object);
      if (bad?.verdict === "unusable") return unusable(bad);
      if (failure && bad?.verdict === "holds") {
        // With no generation on it, a failure from before our write may be the one that the write cures.
        const inherited =
          rewritten && !bad.dated && start && equal(bad.found, findingOf(failure, start).found);
        return (inherited ? progressing : failed)(bad.words);
      }
      const otherwise = healthDuring(object, { start, rewritten });
      if (!success) return otherwise;
      const good = findingOf(success, object);
      if (good.verdict === "unusable") return unusable(good);
      if (good.verdict === "holds") return ready(good.words);
      if (!failure && otherwise.state === "failed") return otherwise;
      return good.verdict === "stale" ? UNSEEN : progressing(good.words);
    },
  };
}

const fits = ({ kind }: CustomReadiness, { ref, resource }: OfKind): boolean =>
  appliesTo({ kind, path: "" }, ref, resource);

/** The first rule that names a kind holds for it. `known` tells the plurals and short names of kinds. */
export function withCustomRules(
  rules: readonly CustomReadiness[] | undefined,
  known: readonly OfKind[],
): RuleOf {
  if (!rules) return readinessRule;
  const resources = new Map(known.map(({ ref, resource }) => [groupKind(ref), resource]));
  const made = new Map<string, ReadinessRule>();
  return (object: KubeObject) => {
    const kind = kindOf(object);
    if (!made.has(kind)) {
      const custom = rules.find((rule) => fits(rule, { ref: refOf(object), resource: resources.get(kind) }));
      if (custom) made.set(kind, customRule(custom, readinessRule(object)));
    }
    return made.get(kind) ?? readinessRule(object);
  };
}

/** A misspelt kind would leave its objects ready at once. One that only other targets have is no slip. */
export function checkCustomKinds(
  rules: readonly CustomReadiness[] | undefined,
  objects: readonly OfKind[],
  isServed: (kind: string) => boolean,
): void {
  if (!rules?.length) return;
  const kinds = uniqueBy(objects, ({ ref }) => groupKind(ref));
  for (const rule of rules) {
    if (kinds.some((each) => fits(rule, each)) || isServed(rule.kind)) continue;
    const isNear = (name: string): boolean =>
      name.length > 4 && Math.abs(name.length - rule.kind.length) <= 1 && distance(rule.kind, name) <= 2;
    const meant = kinds.find(({ ref, resource }) => namesOfKind(ref, resource).some(isNear));
    if (meant) {
      const message = `the readiness rule for ${rule.kind} fits no kind. Did you mean ${groupKind(meant.ref)}?`;
      throw inputError(message);
    }
  }
}
