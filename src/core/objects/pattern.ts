import { TrueupError } from "../errors.js";
import { isList, isObject, type Json, type JsonObject, mapValues, own, parseJson, textAt } from "./json.js";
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

function namesItem(step: string, item: Json, index: number): boolean {
  if (step === "*" || step === String(index)) return true;
  const name = textAt(item, "name");
  if (name !== undefined && matchesGlob(step, name)) return true;
  // Other lists are keyed by a type, a path or a port with its protocol.
  const key = /^(\d+)\/[A-Z]+$/.exec(step)?.[1] ?? step;
  return isObject(item) && Object.values(item).some((value) => String(value) === key);
}

/** The item of another version of the list that stands for this one. */
function twinOf(item: Json, index: number, twins: Json | undefined): Json | undefined {
  if (!isList(twins)) return undefined;
  const name = textAt(item, "name");
  return name ? twins.find((twin) => textAt(twin, "name") === name) : twins[index];
}

/** Gets each match and what the twin holds in the same place. `undefined` removes the match. */
export type Rewrite = (value: Json, twin: Json | undefined) => Json | undefined;

function rewriteOne(
  value: Json,
  pattern: Pattern,
  rewrite: Rewrite,
  twin: Json | undefined,
): Json | undefined {
  const [step, ...rest] = pattern;
  if (step === undefined) return rewrite(value, twin);
  if (isList(value)) {
    return value
      .map((item, index) =>
        namesItem(step, item, index) ? rewriteOne(item, rest, rewrite, twinOf(item, index, twin)) : item,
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
