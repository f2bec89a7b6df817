// Takes a run's sensitive values out of texts and objects, and puts them back from another version.

import { type Problem, TrueupError } from "../errors.js";
import { gapsBetween } from "./glob.js";
import { entries, equal, isList, isObject, type Json, mapValues, own } from "./json.js";
import { twinOf } from "./list-items.js";
import { descend, listKeys, ownersOf, type Share, sharesOf } from "./managed-fields.js";
import type { KubeObject } from "./object.js";
import { keyOfItem } from "./path.js";
import { type Pattern, rewriteAt } from "./pattern.js";
import { HIDDEN } from "./redact.js";
import { blank, mapLeaves, withDirectives } from "./secrecy.js";
import type { Match, SensitiveValues } from "./sensitive-values.js";

const NAME_FIELD = /^(?:name|namespace)$|Name$/;
const NAME_CHARACTER = /[a-z0-9.-]/;
const MAX_NAME_LENGTH = 253;

function replaced(text: string, matches: readonly Match[], mark: string): string {
  const before = matches.map(({ start }, index) => text.slice(matches[index - 1]?.end ?? 0, start));
  return [...before, text.slice(matches.at(-1)?.end ?? 0)].join(mark);
}

/** The range, widened to the whole name that it may be a part of. */
function nameAround(text: string, { start, end }: Match): string {
  let [from, to] = [start, end];
  while (start - from < MAX_NAME_LENGTH && NAME_CHARACTER.test(text.charAt(from - 1))) from--;
  while (to - end < MAX_NAME_LENGTH && NAME_CHARACTER.test(text.charAt(to))) to++;
  return text.slice(from, to).replace(/\.$/, "");
}

/** Any text without the values. The names of objects stay. */
export function hideInText(message: string, values: SensitiveValues): string {
  const matches = values.find(message).filter((match) => !values.isName(nameAround(message, match)));
  return replaced(message, matches, HIDDEN);
}

export function hideInProblem(problem: Problem, values: SensitiveValues): Problem {
  const { message, reason } = problem;
  return {
    ...problem,
    message: hideInText(message, values),
    ...(reason && { reason: hideInText(reason, values) }),
  };
}

/** The error itself if it holds no value. A copy has no cause, which could hold one. */
export function hideInError(error: TrueupError, values: SensitiveValues): TrueupError {
  const problems = error.problems.map((problem) => hideInProblem(problem, values));
  const same = problems.every(({ message }, index) => message === error.problems[index]?.message);
  return same ? error : new TrueupError(error.code, problems);
}

interface Hidden<T extends Json = Json> {
  readonly value: T;
  /** The texts that were taken out, in order. */
  readonly pieces: readonly string[];
}

/** A copy with a mark in place of each value, in keys too. `field` is the key that the value stands under. */
export function hideInJson(json: Json, values: SensitiveValues, field = "", mark = HIDDEN): Hidden {
  const pieces: string[] = [];
  const hideText = (text: string, mayBeName: boolean): string => {
    const matches = values.find(text);
    if (matches.length === 0 || (mayBeName && values.isName(text))) return text;
    for (const { start, end } of matches) pieces.push(text.slice(start, end));
    return replaced(text, matches, mark);
  };
  const walk = (value: Json, key: string): Json => {
    if (isList(value)) return value.map((item) => walk(item, key));
    if (!isObject(value)) {
      if (value === null || typeof value === "boolean") return value;
      const text = hideText(String(value), NAME_FIELD.test(key));
      return text === String(value) ? value : text;
    }
    const copy = new Map<string, Json>();
    for (const [name, item] of entries(value)) {
      const hidden = hideText(name, true);
      // Two keys can be the same once they are hidden.
      copy.set(copy.has(hidden) ? `${hidden} #${copy.size}` : hidden, walk(item, name));
    }
    return Object.fromEntries(copy);
  };
  const value = values.isEmpty() ? json : walk(json, field);
  return { value: pieces.length > 0 ? value : json, pieces };
}

/** Like `hideInJson`, for a whole object, which keeps its identity. */
export function hideInObject(object: KubeObject, values: SensitiveValues, mark = HIDDEN): Hidden<KubeObject> {
  const { apiVersion, kind, metadata, ...content } = object;
  const { name, namespace, ...more } = metadata;
  const { value, pieces } = hideInJson([more, content], values, "", mark);
  if (pieces.length === 0) return { value: object, pieces };
  const [rest, body] = value as [object, object];
  return { value: { apiVersion, kind, metadata: { name, namespace, ...rest }, ...body }, pieces };
}

interface Restored {
  readonly object: KubeObject;
  /** Whether every mark was replaced. */
  readonly complete: boolean;
  /** What the marks stand for in the other version. */
  readonly sensitiveValues: readonly string[];
}

/** Takes each text with marks from the other version, where that has the same text around the marks. */
export function restoreHidden(hidden: KubeObject, other: KubeObject): Restored {
  const found: string[][] = [];
  let complete = true;
  const restoreKey = (key: string, free: Set<string>): string => {
    const parts = key.replace(/ #\d+$/, "").split(HIDDEN);
    for (const candidate of free) {
      const gaps = gapsBetween(parts, candidate);
      if (!gaps) continue;
      free.delete(candidate);
      found.push(gaps);
      return candidate;
    }
    complete = false;
    return key;
  };
  const walk = (value: Json, twin: Json | undefined): Json => {
    if (isList(value)) return value.map((item, index) => walk(item, itemLike(item, index, twin)));
    if (isObject(value)) {
      const free = new Set(entries(twin).flatMap(([key]) => (own(value, key) === undefined ? key : [])));
      return Object.fromEntries(
        entries(value).map(([key, item]) => {
          const real = key.includes(HIDDEN) && own(twin, key) === undefined ? restoreKey(key, free) : key;
          return [real, walk(item, own(twin, real))];
        }),
      );
    }
    if (typeof value !== "string" || !value.includes(HIDDEN)) return value;
    const isScalar = twin !== undefined && typeof twin !== "object";
    const gaps = isScalar ? gapsBetween(value.split(HIDDEN), String(twin)) : undefined;
    // A text that was changed around the value may hold it anywhere.
    if (isScalar) found.push(gaps ?? [String(twin)]);
    complete &&= gaps !== undefined;
    return isScalar && gaps ? twin : value;
  };
  const object = walk(hidden, other) as KubeObject;
  return { object, complete, sensitiveValues: found.flat() };
}

/** An item whose name is hidden can only be found by its place. */
function itemLike(item: Json, index: number, twins: Json | undefined): Json | undefined {
  return twinOf(String(own(item, "name")).includes(HIDDEN) ? null : item, index, twins);
}

/** Differs from any real value, and is valid as text and as base64. */
const UNKNOWN = "dW5rbm93bg==";

/** The live object with every value that someone has taken from `manager` replaced. */
function asWritten(live: Json, shares: readonly Share[], manager: string): Json {
  if (isObject(live)) return mapValues(live, (value, key) => asWritten(value, descend(shares, key), manager));
  const keys = listKeys(shares);
  if (isList(live) && isList(keys)) {
    return live.map((item) => asWritten(item, descend(shares, keyOfItem(item, keys.map(String))), manager));
  }
  const owners = ownersOf(shares);
  const taken = owners.length > 0 && owners.every((entry) => entry.manager !== manager);
  return taken && typeof live === "string" ? UNKNOWN : live;
}

function fill(emptied: Json, live: Json | undefined): Json {
  return mapLeaves(emptied, live, (leaf, twin) => (leaf === null ? null : (twin ?? UNKNOWN)));
}

/**
 * Puts secret values back into a stored manifest from the live object. A value that someone else has
 * written since cannot be ours, so it still shows as a change.
 */
export function refill(
  withheld: KubeObject,
  live: KubeObject,
  secrets: readonly Pattern[],
  manager: string,
): KubeObject {
  const written = asWritten(live, sharesOf(live), manager) as KubeObject;
  return withDirectives(rewriteAt(withheld, secrets, fill, written), withheld);
}

/** The manifest with the live values in its emptied fields, if the live object has them all, in the same shape. */
export function withLiveFields(
  withheld: KubeObject,
  live: KubeObject,
  fields: readonly Pattern[],
): KubeObject | undefined {
  let complete = true;
  const take = (emptied: Json, twin: Json | undefined): Json => {
    complete &&= twin !== undefined && equal(blank(twin), blank(emptied));
    return twin ?? emptied;
  };
  const filled = withDirectives(rewriteAt(withheld, fields, take, live), withheld);
  return complete ? filled : undefined;
}
