// An object says itself which of its fields got a sensitive value. A later run does not know that value any
// more, and `owners` never does, but both read the annotation from the live object.
import { unique } from "../collections.js";
import { orNothing } from "../errors.js";
import { entries, isList, type Json, own, textAt } from "./json.js";
import { type KubeObject, kindOf, withMetadata } from "./object.js";
import { pathText } from "./path.js";
import { type Pattern, parsePattern } from "./pattern.js";

/** Its value has one path on each line, as plans print them. */
export const SENSITIVE_FIELDS = "trueup/sensitive-fields";

/** Map keys and list indices, from the top of an object. */
export type FieldPath = readonly (string | number)[];

/** Lists whose items are known by name. The key of any other list's item may be any of its fields. */
const NAMED_LISTS = ["containers", "initContainers", "env", "volumes"];
/** Longer paths are cut back to their parents until there are no more than this. */
const MAX_PATHS = 64;
const IDENTITY = ["apiVersion", "kind", "metadata.name", "metadata.namespace"];
/** An annotation that may be another tool's copy or checksum of the object. */
const COPY = /^\s*\{.*"(?:kind|metadata|spec|data)"|[\w+/]{32}/s;

/** Whether the field is part of an object's name, which every plan prints. */
export function isIdentity(path: FieldPath): boolean {
  return path.length <= 2 && IDENTITY.includes(path.join("."));
}

function isHiddenAnyway(object: KubeObject, [first, second]: FieldPath): boolean {
  return kindOf(object) === "Secret" && (first !== "metadata" || second === "annotations");
}

/** A path that names no sensitive value, and that still fits after someone has reordered a list. */
function patternFor(object: KubeObject, path: FieldPath, all: ReadonlySet<string>): (string | [string])[] {
  const steps: (string | [string])[] = [];
  let value: Json | undefined = object;
  for (const [depth, step] of path.entries()) {
    value = typeof step === "string" ? own(value, step) : isList(value) ? value[step] : undefined;
    if (typeof step === "string") {
      steps.push(step);
      continue;
    }
    const name = NAMED_LISTS.includes(String(path[depth - 1])) ? textAt(value, "name") : undefined;
    const showsValue = name
      ? all.has(JSON.stringify([...path.slice(0, depth + 1), "name"]))
      : depth >= path.length - 2;
    if (showsValue) break;
    steps.push([name && /^[\w.-]+$/.test(name) ? name : "*"]);
  }
  return steps;
}

function linesOf(patterns: readonly (string | [string])[][], depth: number): string[] {
  const texts = patterns.map((steps) =>
    pathText(steps.slice(0, depth).map((step) => (typeof step === "string" ? step : { name: step[0] }))),
  );
  const lines = new Set(texts);
  const isBelowAnother = (line: string): boolean =>
    [...line.matchAll(/[.[]/g)].some(({ index }) => lines.has(line.slice(0, index)));
  return [...lines].filter((line) => !isBelowAnother(line));
}

/** The object with these fields added to its annotation. */
export function withSensitiveFields(object: KubeObject, paths: readonly FieldPath[]): KubeObject {
  const desired = paths.filter((path) => !isIdentity(path) && !isHiddenAnyway(object, path));
  if (desired.length === 0) return object;
  const all = new Set(desired.map((path) => JSON.stringify(path)));
  const patterns = desired.map((path) => patternFor(object, path, all));
  // `metadata` holds the object's name, so it is never hidden whole.
  const [inMetadata, others] = [true, false].map((side) =>
    patterns.filter(([first]) => (first === "metadata") === side),
  );
  const fitting = (some: typeof patterns = [], leastDepth: number): string[] => {
    let depth = some.reduce((most, { length }) => Math.max(most, length), 0);
    while (depth > leastDepth && linesOf(some, depth).length > MAX_PATHS) depth--;
    return linesOf(some, depth);
  };
  const { annotations } = object.metadata;
  const stated = textAt(annotations, SENSITIVE_FIELDS)?.split("\n") ?? [];
  const lines = unique([...stated, ...fitting(inMetadata, 2), ...fitting(others, 1)]).filter(Boolean);
  return withMetadata(object, {
    annotations: { ...annotations, [SENSITIVE_FIELDS]: lines.sort().join("\n") },
  });
}

/** The fields that the annotation of any of these versions names. A line that cannot be read hides all content. */
export function sensitiveFieldsOf(versions: readonly KubeObject[]): Pattern[] {
  const texts = versions.flatMap(({ metadata }) => textAt(metadata.annotations, SENSITIVE_FIELDS) ?? []);
  if (texts.length === 0) return [];
  const content = (): Pattern[] =>
    unique(versions.flatMap(Object.keys))
      .filter((key) => !["apiVersion", "kind", "metadata"].includes(key))
      .map((key) => [key]);
  const lines = unique(texts.flatMap((text) => text.split("\n").map((line) => line.trim()))).filter(Boolean);
  const named = lines.flatMap((line) => orNothing(() => [parsePattern(line)]) ?? content());
  const copies = versions
    .flatMap(({ metadata }) => entries(metadata.annotations))
    .filter(([key, value]) => !key.startsWith("trueup/") && COPY.test(String(value)));
  return [...named, ...unique(copies.map(([key]) => key)).map((key) => ["metadata", "annotations", key])];
}
