import { TrueupError } from "../errors.js";
import {
  entries,
  isList,
  isObject,
  type Json,
  type JsonObject,
  mapValues,
  own,
  parseJson,
  textAt,
} from "./json.js";
import { itemText, type Path } from "./path.js";

/** A field path in which a step that ends in `*` matches any ending. */
export type Pattern = readonly string[];

const STEP = /(?:^|\.)([^.[\]]+)|\[("(?:[^"\\\p{Cc}]|\\["\\bfnrt]|\\u[\da-f]{4})*"|[^\]"]+)\]/guy;

/** Reads a path as plans print it: `spec.containers[*].image`, `metadata.labels["a.b/c"]`. */
export function parsePattern(text: string): Pattern {
  const steps = [...text.matchAll(STEP)];
  if (steps.length === 0 || steps.map(([whole]) => whole).join("") !== text) {
    throw new TrueupError(
      "input",
      `"${text}" is not a field path. Write it like spec.containers[*].image or metadata.labels["a.b/c"].`,
    );
  }
  return steps.map(([, key, item = ""]) => key ?? (item.startsWith('"') ? String(parseJson(item)) : item));
}

export function matchesGlob(glob: string, text: string): boolean {
  return glob.endsWith("*") ? text.startsWith(glob.slice(0, -1)) : text === glob;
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

/** Fields that are known to be no item's key. Any other may be one, and a mask that misses its item leaks. */
const NEVER_KEYS = ["targetPort", "nodePort", "hostPort", "subPath", "subPathExpr", "workingDir"];
const NO_KEYS_BESIDE_A_NAME = [...NEVER_KEYS, "value", "image"];

function possibleKeys(item: Json): Json[] {
  if (!isObject(item)) return [item];
  const content = textAt(item, "name") === undefined ? NEVER_KEYS : NO_KEYS_BESIDE_A_NAME;
  return entries(item).flatMap(([key, value]) => (content.includes(key) ? [] : [value]));
}

function namesItem(step: string, item: Json, index: number): boolean {
  if (step === "*" || step === String(index)) return true;
  // A list is keyed by its values, or by a field such as a name or a path, or by two such as a port and its protocol.
  const texts = possibleKeys(item)
    .filter((value) => typeof value !== "object")
    .map(String);
  const port = /^(\d+)\/[A-Z]+$/.exec(step)?.[1];
  const isPair = (first: string): boolean =>
    step.startsWith(`${first}/`) && texts.includes(step.slice(first.length + 1));
  return texts.some((text) => matchesGlob(step, text) || text === port || isPair(text));
}

/** The item of another version of the list that stands for this one. */
function twinOf(item: Json, index: number, twins: Json | undefined): Json | undefined {
  if (!isList(twins)) return undefined;
  const name = textAt(item, "name");
  return name ? twins.find((twin) => textAt(twin, "name") === name) : twins[index];
}

/**
 * Gets each match, what the twin holds in the same place and, for a list item, the step that named it.
 * `undefined` removes the match.
 */
type Rewrite = (value: Json, twin: Json | undefined, itemStep?: string) => Json | undefined;

function rewriteOne(
  value: Json,
  pattern: Pattern,
  rewrite: Rewrite,
  twin: Json | undefined,
  itemStep?: string,
): Json | undefined {
  const [step, ...rest] = pattern;
  if (step === undefined) return rewrite(value, twin, itemStep);
  if (isList(value)) {
    return value
      .map((item, index) =>
        namesItem(step, item, index)
          ? rewriteOne(item, rest, rewrite, twinOf(item, index, twin), step)
          : item,
      )
      .filter((item) => item !== undefined);
  }
  if (!isObject(value)) return value;
  return mapValues(value, (item, key) =>
    matchesGlob(step, key) ? rewriteOne(item, rest, rewrite, own(twin, key)) : item,
  );
}

/** A copy with everything that the patterns match rewritten. */
export function rewriteAt<T extends JsonObject>(
  object: T,
  patterns: readonly Pattern[],
  rewrite: Rewrite,
  twin?: JsonObject,
): T {
  return patterns.reduce((value, pattern) => rewriteOne(value, pattern, rewrite, twin) as T, object);
}

export function valuesAt(object: JsonObject, patterns: readonly Pattern[]): Json[] {
  const found: Json[] = [];
  rewriteAt(object, patterns, (value) => {
    found.push(value);
    return value;
  });
  return found;
}
