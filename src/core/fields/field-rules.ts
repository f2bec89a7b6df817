// Which objects the `mask` and `ignore` rules apply to, and which rules a run goes by.

import { inputError } from "../errors.js";
import { matchesGlob } from "../objects/glob.js";
import { compact, entries } from "../objects/json.js";
import type { Ref, Resource } from "../objects/object.js";
import { type Pattern, parsePattern } from "../objects/pattern.js";
import { allRules, type FieldOptions, type FieldRule } from "../plan/options.js";
import { placesOf } from "../rules/templates.js";

/** What a stack remembers from run to run. */
export type FieldRules = Pick<FieldOptions, "ignore" | "mask" | "managers">;

export type KindNames = Pick<Resource, "plural"> & Partial<Pick<Resource, "aliases">>;

/** In lower case, as `--allow` takes them: `deployment`, `deployments.apps`, `deploy`, `cm.core`. */
export function namesOfKind({ kind, group }: Ref, resource: KindNames | undefined): string[] {
  const names = [kind.toLowerCase(), ...(resource ? [resource.plural, ...(resource.aliases ?? [])] : [])];
  return names.flatMap((name) => [name, `${name}.${group || "core"}`]);
}

/** No kind, namespace or name has a slash, so `apps/v1/Deployment` or `cm/app` would pick nothing. */
export function checkRuleName(text: string): void {
  if (!text.includes("/")) return;
  throw inputError(
    `"${text}" has a slash. Give kind, namespace and name each by itself, and a kind's group as in Deployment.apps.`,
  );
}

export function appliesTo(rule: FieldRule, ref: Ref, resource: KindNames | undefined): boolean {
  const { kind, namespace = "*", name = "*" } = rule;
  return (
    matchesGlob(namespace, ref.namespace) &&
    matchesGlob(name, ref.name) &&
    (!kind || namesOfKind(ref, resource).some((each) => matchesGlob(kind.toLowerCase(), each)))
  );
}

/** Returns the patterns of the rules that apply to an object. */
export function ruleMatcher(
  rules: readonly FieldRule[] = [],
): (ref: Ref, resource: KindNames | undefined) => Pattern[] {
  const parsed = rules.map((rule) => ({ ...rule, patterns: placesOf(parsePattern(rule.path)) }));
  return (ref, resource) =>
    parsed.filter((rule) => appliesTo(rule, ref, resource)).flatMap(({ patterns }) => patterns);
}

/** The given settings, and the remembered ones for those that are not given. An empty setting states that there are none. */
export function rulesInForce(given: FieldRules, remembered: FieldRules = {}): FieldRules {
  const { ignore = remembered.ignore, mask = remembered.mask, managers = remembered.managers } = given;
  return compact({
    ignore: ignore?.length ? ignore : undefined,
    mask: mask?.length ? mask : undefined,
    managers: entries(managers).length > 0 ? managers : undefined,
  });
}

/** For a run that leaves some members alone, whose rules must go on holding. */
export function rulesBeside(now: FieldRules, earlier: FieldRules = {}): FieldRules {
  const [ignore, mask] = [allRules(earlier.ignore, now.ignore), allRules(earlier.mask, now.mask)];
  return rulesInForce({ ignore, mask, managers: now.managers });
}
