// Finds the `mask` rules that match nothing, but were evidently meant for a field that a plan would then show.

import type { Problem } from "../errors.js";
import { matchesGlob } from "../objects/glob.js";
import { entries, isList, isObject, type Json, textAt } from "../objects/json.js";
import { mayNameItem, possibleKeys } from "../objects/list-items.js";
import { describe, type KubeObject, kindOf, refOf } from "../objects/object.js";
import { pathText } from "../objects/path.js";
import { type Pattern, parsePattern, spellingsOfKey, valuesAt } from "../objects/pattern.js";
import type { FieldRule } from "../plan/options.js";
import { CRD } from "../rules/kinds.js";
import { placesOf } from "../rules/templates.js";
import { secrecyOf } from "./changes.js";
import { appliesTo, type KindNames, namesOfKind, ruleMatcher } from "./field-rules.js";

const MAX_EDITS = 2;
/** Longer texts are content, not keys, and comparing costs the product of the lengths. */
const MAX_KEY_LENGTH = 320;

export interface Candidate {
  readonly object: KubeObject;
  readonly resource: KindNames | undefined;
}

interface NearMiss {
  readonly rule: FieldRule;
  readonly object: KubeObject;
  /** The field that was probably meant. */
  readonly pattern: Pattern;
  readonly path: string;
}

/** How many letters must be added, dropped, changed or swapped for the glob to match, whatever their case. */
function editsBetween(glob: string, text: string): number {
  const [a, b] = [glob.toLowerCase(), text.toLowerCase()];
  let [older, last]: [number[], number[]] = [[], Array.from({ length: b.length + 1 }, (_, j) => j)];
  const at = (row: readonly number[], j: number): number => row[j] ?? Infinity;
  for (let i = 0; i < a.length; i++) {
    const row: number[] = [];
    for (let j = 0; j <= b.length; j++) {
      const swapped = a[i] === b[j - 2] && a[i - 1] === b[j - 1] ? at(older, j - 2) + 1 : Infinity;
      const changed = at(last, j - 1) + (a[i] === b[j - 1] ? 0 : 1);
      const skipped = Math.min(at(last, j), at(row, j - 1));
      row.push(a[i] === "*" ? skipped : Math.min(skipped + 1, changed, swapped));
    }
    [older, last] = [last, row];
  }
  return at(last, b.length);
}

/** The edits, if they are few for a word of that length: `id` is no misspelt `pw`, nor `user` a misspelt `uid`. */
function typosIn(glob: string, text: string): number {
  if (text.length > MAX_KEY_LENGTH) return Infinity;
  const edits = editsBetween(glob, text);
  const letters = glob.replaceAll("*", "").length;
  // A glob may match any part of a key, so chance alone brings it nearer.
  return edits <= Math.floor(letters / (glob.includes("*") ? 5 : 3)) ? edits : Infinity;
}

/** A list item's name is for the message. */
type Step = string | { readonly index: number; readonly name: string | undefined };

function* placesNear(
  value: Json,
  pattern: Pattern,
  edits: number,
  path: readonly Step[],
): Generator<readonly Step[]> {
  const [step, ...rest] = pattern;
  if (edits < 0) return;
  if (step === undefined) return yield path;
  if (isObject(value)) {
    for (const [key, item] of entries(value))
      for (const [glob, left] of spellingsOfKey(pattern, key))
        yield* placesNear(item, left, edits - typosIn(glob, key), [...path, key]);
  }
  for (const [index, item] of isList(value) ? value.entries() : []) {
    const here = [...path, { index, name: textAt(item, "name") }];
    const typos = mayNameItem(step, item, index) ? [0] : possibleKeys(item).map((key) => typosIn(step, key));
    yield* placesNear(item, rest, edits - Math.min(...typos), here);
    // The rule may lack the `[*]` of this list.
    yield* placesNear(item, pattern, edits - 1, here);
  }
}

/** Where the pattern would match if it began further down, as `spec.containers` does in a Deployment. */
function* placesBelow(value: Json, pattern: Pattern, path: readonly Step[]): Generator<readonly Step[]> {
  for (const [index, item] of isList(value) ? value.entries() : [])
    yield* placesBelow(item, pattern, [...path, { index, name: textAt(item, "name") }]);
  for (const [key, item] of isObject(value) ? entries(value) : []) {
    if (key === "managedFields" || (path.length === 0 && key === "status")) continue;
    if (path.length > 0 && spellingsOfKey(pattern, key).some(([glob]) => matchesGlob(glob, key)))
      yield* placesNear({ [key]: item }, pattern, 0, path);
    yield* placesBelow(item, pattern, [...path, key]);
  }
}

/** A path with `$`, or into a ConfigMap's or a Secret's data, is meant from the top. */
const FROM_THE_TOP = /^\$|^\.?(?:data|stringData|binaryData)\b/;

function* placesMeant(object: KubeObject, path: string): Generator<readonly Step[]> {
  const pattern = parsePattern(path);
  for (const each of placesOf(pattern)) yield* placesNear(object, each, MAX_EDITS, []);
  // A CRD's schema has the names of fields, and not their values.
  if (!FROM_THE_TOP.test(path) && kindOf(object) !== CRD) yield* placesBelow(object, pattern, []);
}

/** Names differ by a letter on purpose (`db-1`, `db-2`), so only their case counts as a slip. */
function nearlyAppliesTo(
  rule: FieldRule,
  { object, resource }: Candidate,
  isKind: (text: string) => boolean,
): boolean {
  const ref = refOf(object);
  const typed = rule.kind;
  const misspelt =
    typed && !isKind(typed) && namesOfKind(ref, resource).some((each) => typosIn(typed, each) <= MAX_EDITS);
  const [namespace, name] = [rule.namespace?.toLowerCase(), rule.name?.toLowerCase()];
  const lowered = { ...ref, name: ref.name.toLowerCase() };
  return appliesTo({ ...rule, kind: misspelt ? undefined : typed, namespace, name }, lowered, resource);
}

/** `inForce` are all of the run's masks: a field that is hidden anyway is no miss. `isKind` asks the cluster's kinds. */
export function* nearMisses(
  rules: readonly FieldRule[],
  inForce: readonly FieldRule[] | undefined,
  candidates: readonly Candidate[],
  isKind: (text: string) => boolean,
): Generator<NearMiss> {
  const masked = ruleMatcher(inForce);
  for (const rule of rules) {
    const patterns = placesOf(parsePattern(rule.path));
    const isMatch = ({ object, resource }: Candidate): boolean =>
      appliesTo(rule, refOf(object), resource) && valuesAt(object, patterns).length > 0;
    if (candidates.some(isMatch)) continue;
    for (const { object, resource } of candidates.filter((each) => nearlyAppliesTo(rule, each, isKind))) {
      for (const steps of placesMeant(object, rule.path)) {
        const place = steps.map((step) => (typeof step === "string" ? step : step.index));
        if (secrecyOf([object], masked(refOf(object), resource))(place)) continue;
        const named = steps.map((step) =>
          typeof step === "string" ? step : step.name ? { name: step.name } : step.index,
        );
        yield { rule, object, pattern: place.map(String), path: pathText(named) };
      }
    }
  }
}

/** One problem for each rule, which names a field and never a value. */
export function problemsWith(misses: Iterable<NearMiss>): Problem[] {
  const problems = new Map<FieldRule, Problem>();
  for (const { rule, object, path } of misses) {
    if (problems.has(rule)) continue;
    const message = `the mask rule ${JSON.stringify(rule)} matches nothing, but nearly matches ${path} of ${describe(refOf(object))}. Correct the rule, or remove it.`;
    problems.set(rule, { message });
  }
  return [...problems.values()];
}
