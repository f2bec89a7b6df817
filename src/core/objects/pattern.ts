import { inputError, type TrueupError } from "../errors.js";
import { matchesGlob } from "./glob.js";
import { isList, isObject, type Json, type JsonObject, mapValues, own, parseJson } from "./json.js";
import { mayNameItem, namesItem, twinOf } from "./list-items.js";
import { descend, listKeys, type Share, sharesOf } from "./managed-fields.js";
import type { KubeObject } from "./object.js";
import { itemText, keyOfItem, type Path } from "./path.js";

/** A field path in which each `*` matches any text. Several steps in a row can spell one key that has dots. */
export type Pattern = readonly string[];

const STEP =
  /(?:^|\.)((?:\\\.|[^.[\]])+)|\.?\[(?:("(?:[^"\\\p{Cc}]|\\["\\bfnrt]|\\u[\da-f]{4})*")|'([^']*)'|([^\]"]+))\]/guy;
/** JSONPath and jq begin a path so. */
const ROOT = /^\$?\.(?=[^.])|^\$(?=\[)/;
/** What JSONPath, jq, JSON Pointer and regular expressions write, and what would match nothing here. */
const FOREIGN_KEY = /[{}()?'"=|^,~\\]|\*\*|^[\s/]|\s$/;
const FOREIGN_ITEM =
  /^[?(@'\s]|^(?:name|key|type|id|port|containerPort|mountPath)\s*[=:]|^-\d+$|^-?\d*:-?\d*$|[,|]|\*\*|\s$/;

function noPath(text: string): TrueupError {
  return inputError(
    `"${text}" is not a field path. Write it like spec.containers[*].env[DB_*] or metadata.labels["a.b/c"], with quotes around a key that has special characters.`,
  );
}

function stepsOf(text: string): RegExpExecArray[] {
  const path = text.replace(ROOT, "");
  const steps = [...path.matchAll(STEP)];
  if (steps.length === 0 || steps.map(([whole]) => whole).join("") !== path) throw noPath(text);
  return steps;
}

/** Reads a path as plans print it: `spec.containers[*].image`, `metadata.labels["a.b/c"]`. */
export function parsePattern(text: string): Pattern {
  return stepsOf(text).map(([, key, json, quoted, item = ""]) =>
    json ? String(parseJson(json)) : (key ?? quoted ?? item).replaceAll("\\.", "."),
  );
}

/** Refuses the syntax of other tools in a path that a user gives. Stored paths are only parsed. */
export function checkPath(text: string): void {
  const isForeign = ([, key = "", , , item = ""]: RegExpExecArray, index: number): boolean =>
    FOREIGN_KEY.test(key.replaceAll("\\.", ".")) ||
    FOREIGN_ITEM.test(item) ||
    (index === 0 && key.includes("/"));
  if (stepsOf(text).some(isForeign)) throw noPath(text);
}

/** Whether the path is at or below what the pattern names. */
export function matchesPath(pattern: Pattern, path: Path): boolean {
  return pattern.every((step, index) => {
    const segment = path[index];
    return (
      segment !== undefined && matchesGlob(step, typeof segment === "string" ? segment : itemText(segment))
    );
  });
}

/** Each way in which the pattern's first steps can spell the key, with the steps that are left. */
export function spellingsOfKey(pattern: Pattern, key: string): [glob: string, rest: Pattern][] {
  const steps = key.includes(".") ? pattern : pattern.slice(0, 1);
  return steps.map((_, index) => [pattern.slice(0, index + 1).join("."), pattern.slice(index + 1)]);
}

/**
 * Gets each match, what the twin holds in the same place and, for a list item, the step that named it.
 * `undefined` removes the match.
 */
type Rewrite = (value: Json, twin: Json | undefined, itemStep?: string) => Json | undefined;

interface Place {
  readonly twin: Json | undefined;
  /** The live object's managed fields at this place, if list items are named by their keys alone. */
  readonly shares?: readonly Share[];
  readonly itemStep?: string;
}

function rewriteOne(
  value: Json | undefined,
  pattern: Pattern,
  rewrite: Rewrite,
  { twin, shares, itemStep }: Place,
): Json | undefined {
  const step = pattern[0];
  if (value === undefined) return undefined;
  if (step === undefined) return rewrite(value, twin, itemStep);
  if (isList(value)) {
    const known = shares && listKeys(shares);
    const keys = known === "set" ? undefined : known;
    return value
      .map((item, index) =>
        (shares ? namesItem(step, item, index, keys) : mayNameItem(step, item, index))
          ? rewriteOne(item, pattern.slice(1), rewrite, {
              twin: twinOf(item, index, twin),
              shares: shares && (keys ? descend(shares, keyOfItem(item, keys)) : []),
              itemStep: step,
            })
          : item,
      )
      .filter((item) => item !== undefined);
  }
  if (!isObject(value)) return value;
  return mapValues(value, (item, key) => {
    const isDotted = key.includes(".");
    if (!isDotted && !matchesGlob(step, key)) return item;
    const place = { twin: own(twin, key), shares: shares && descend(shares, key) };
    if (!isDotted) return rewriteOne(item, pattern.slice(1), rewrite, place);
    return spellingsOfKey(pattern, key)
      .filter(([glob]) => matchesGlob(glob, key))
      .reduce<Json | undefined>((sum, [, rest]) => rewriteOne(sum, rest, rewrite, place), item);
  });
}

/** A copy with everything that the patterns may match rewritten. */
export function rewriteAt<T extends JsonObject>(
  object: T,
  patterns: readonly Pattern[],
  rewrite: Rewrite,
  twin?: JsonObject,
): T {
  return patterns.reduce((value, pattern) => rewriteOne(value, pattern, rewrite, { twin }) as T, object);
}

/**
 * Like `rewriteAt`, for callers to whom a wrong match does harm: the live twin's managed fields say what each list's
 * key is.
 */
export function rewriteByKey(
  object: KubeObject,
  patterns: readonly Pattern[],
  rewrite: Rewrite,
  live: KubeObject,
): KubeObject {
  return patterns.reduce(
    (value, pattern) =>
      rewriteOne(value, pattern, rewrite, { twin: live, shares: sharesOf(live) }) as KubeObject,
    object,
  );
}

export function valuesAt(object: JsonObject, patterns: readonly Pattern[]): Json[] {
  const found: Json[] = [];
  rewriteAt(object, patterns, (value) => {
    found.push(value);
    return value;
  });
  return found;
}
