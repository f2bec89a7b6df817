// The generated values of one object, each beside what the cluster holds for it.

import { inputError, type TrueupError } from "../errors.js";
import { secrecyOf } from "../fields/changes.js";
import { namesOfKind } from "../fields/field-rules.js";
import { equal, isList, type Json, stringifyJson } from "../objects/json.js";
import { ownersAt } from "../objects/managed-fields.js";
import { type KubeObject, kindOf, type Ref, type Resource } from "../objects/object.js";
import { valueAt } from "../objects/path.js";
import type { Pattern } from "../objects/pattern.js";
import { DEFAULT_MANAGER } from "../rules/managers.js";
import { termsOf } from "./certificates.js";
import { liveAt, type Place, pathOf, sameItems, type Variation, variations } from "./places.js";
import {
  bare,
  decoded,
  isWhole,
  nearlyFits,
  partsIn,
  type Template,
  templateOf,
  tokensOf,
} from "./template.js";

/** One object of a chart. Every version of it is normalised. */
export interface Rendered {
  /** What is asked for: the first render, perhaps edited by a program. */
  readonly object: KubeObject;
  /** The object in each render, the first one first. */
  readonly renders: readonly KubeObject[];
  readonly live: KubeObject | undefined;
  readonly masked?: readonly Pattern[];
  /** The user asked for new values. */
  readonly regenerate?: boolean;
  /** The last run meant to write it and did not, so it may lack values that other objects have got. */
  readonly behind?: boolean;
}

export interface GeneratedValue {
  readonly owner: Rendered;
  readonly place: Place;
  readonly value: Json;
  readonly template: Template;
  readonly sensitive: boolean;
  readonly live: Json | undefined;
  /** What the live value has for each part. Absent if there is none, or if the fixed part was edited. */
  readonly liveParts: readonly string[] | undefined;
  /** It looks edited, but the renders so far may have agreed by chance. */
  readonly uncertain: boolean;
}

type Comparison = Pick<GeneratedValue, "template" | "liveParts" | "uncertain">;

/** Helm's `keys` and `values` give a map in any order. Only the order of such a value is generated. */
function compareOrder(value: readonly Json[], live: Json | undefined): Comparison {
  const liveParts = isList(live) && sameItems(value, live) ? [] : undefined;
  return { template: { fixed: [], parts: [] }, liveParts, uncertain: false };
}

function compare(
  { value, others }: Variation,
  live: Json | undefined,
  isBase64: boolean,
  isOurs: boolean,
): Comparison {
  if (isList(value)) return compareOrder(value, live);
  const textOf = (each: Json): string => decoded(String(each), isBase64);
  const [text, texts] = [textOf(value), others.map(textOf)];
  const old = live === undefined ? undefined : textOf(live);
  const tokens = tokensOf(text);
  if (texts.every((other) => sameItems(tokens, tokensOf(other))))
    return compareOrder(tokens, old && tokensOf(old));
  const template = templateOf(text, texts);
  if (old === undefined) return { template, liveParts: undefined, uncertain: false };

  const found = partsIn(template, old);
  const samples = texts.map((other) => partsIn(template, other));
  const hasNewTerms = template.parts.some((part, k) => {
    const terms = part.form === "pem" && termsOf(part.text);
    return (
      terms &&
      samples.every((each) => termsOf(each?.[k] ?? "") === terms) &&
      termsOf(found?.[k] ?? "") !== terms
    );
  });
  // Whatever stands in place of a generated password or certificate may be one that somebody chose.
  if (isWhole(template) && !(hasNewTerms && found && isOurs))
    return { template, liveParts: found ?? [bare(old)], uncertain: false };
  const liveParts = hasNewTerms ? undefined : found;
  return { template, liveParts, uncertain: !found && nearlyFits(template, old) };
}

export function generatedValuesOf(owner: Rendered): GeneratedValue[] {
  const { object, live: liveObject } = owner;
  const [first, ...others] = owner.renders;
  const found = variations(first ?? object, others).flatMap((each) => relocated(each, object));
  if (found.length === 0) return [];
  const places = new Set(found.map(({ place }) => stringifyJson(place)));
  const secrecy = secrecyOf([object, liveObject ?? []].flat(), owner.masked ?? []);
  return found.map((variation) => {
    const { place, value } = variation;
    const there = liveAt(object, liveObject, place, (each) => places.has(stringifyJson(each)));
    const live = there === "" || there === null ? undefined : there;
    const managers = liveObject ? ownersAt(liveObject, pathOf(liveObject, place)) : [];
    const isOurs = managers.length === 0 || managers.some(({ manager }) => manager === DEFAULT_MANAGER);
    const isBase64 = place[0] === (kindOf(object) === "Secret" ? "data" : "binaryData");
    const sensitive = secrecy(place) !== undefined;
    return { owner, place, value, sensitive, live, ...compare(variation, live, isBase64, isOurs) };
  });
}

/** A program may have moved a rendered value within its list, or put one of its own in its place. */
export function relocated(variation: Variation, object: KubeObject): Variation | [] {
  const search = (node: Json | undefined, depth: number): Place | undefined => {
    const step = variation.place[depth];
    if (step === undefined) return equal(node, variation.value) ? [] : undefined;
    for (const each of typeof step === "number" && isList(node) ? [step, ...node.keys()] : [step]) {
      const rest = search(valueAt(node, [each]), depth + 1);
      if (rest) return [each, ...rest];
    }
    return undefined;
  };
  const place = search(object, 0);
  return place ? { ...variation, place } : [];
}

interface Candidate {
  readonly ref: Ref;
  readonly resource: Resource | undefined;
}

/** The one object that `KIND[.GROUP]/[NAMESPACE/]NAME` names. */
export function toRegenerate<T extends Candidate>(text: string, candidates: readonly T[]): T {
  const [, kind, namespace, name] = /^([^/]+)\/(?:([^/]+)\/)?([^/]+)$/.exec(text.trim()) ?? [];
  if (!kind) throw regenerateError(text, "names no object. Write KIND[.GROUP]/[NAMESPACE/]NAME.");
  const [found, ...others] = candidates.filter(
    ({ ref, resource }) =>
      ref.name === name &&
      (namespace ?? ref.namespace) === ref.namespace &&
      namesOfKind(ref, resource).includes(kind.toLowerCase()),
  );
  if (!found) throw regenerateError(text, "matches no object that a chart of this run renders");
  if (others.length === 0) return found;
  const choices = [found, ...others].map(({ ref }) =>
    [`${ref.kind}.${ref.group || "core"}`, ref.namespace, ref.name].filter(Boolean).join("/"),
  );
  throw regenerateError(text, `fits more than one object. Write ${choices.join(" or ")}.`);
}

export function regenerateError(text: string, why: string): TrueupError {
  return inputError(`--regenerate ${text} ${why}`);
}
