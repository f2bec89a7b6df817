import { unique } from "../collections.js";
import { orNothing } from "../errors.js";
import { matchesGlob } from "./glob.js";
import { entries, equal, isList, isObject, type Json, mapValues, own, textAt } from "./json.js";
import { twinOf } from "./list-items.js";
import { DEPENDS_ON, WAVE } from "./marks.js";
import { type KubeObject, kindOf, withMetadata } from "./object.js";
import { pathText } from "./path.js";
import { type Pattern, parsePattern, rewriteAt, valuesAt } from "./pattern.js";

export const SENSITIVE = "trueup/sensitive";
/** trueup's own markers protect, so `yes`, `1` or a misspelt `true` must not switch one off. */
export const NOT_FALSE = /^(?!false$)/i;
const IDENTITY = ["apiVersion", "kind", "metadata"];

function isMarkedSensitive({ metadata }: KubeObject): boolean {
  return [metadata.annotations, metadata.labels].some((marks) => {
    const value = own(marks, SENSITIVE);
    return value != null && NOT_FALSE.test(String(value).trim());
  });
}

function isOpenInSecret(key: string, value: Json): boolean {
  return (
    IDENTITY.includes(key) || (["type", "immutable"].includes(key) && !isObject(value) && !isList(value))
  );
}

/** Where any of these versions of an object holds secret values. Empty for an ordinary object. */
export function secretsOf(
  versions: readonly (KubeObject | undefined)[],
  masked: readonly Pattern[] = [],
): Pattern[] {
  const objects = versions.filter((object) => object !== undefined);
  const found = masked.filter((pattern) => objects.some((object) => valuesAt(object, [pattern]).length > 0));
  if (objects.some((object) => kindOf(object) === "Secret")) {
    // A value under a misspelt or misplaced key is as secret as one under `data`.
    const strays = objects.flatMap(entries).filter(([key, value]) => !isOpenInSecret(key, value));
    found.push(...unique(["data", "stringData", ...strays.map(([key]) => key)]).map((key) => [key]));
  } else if (objects.some(isMarkedSensitive)) {
    const keys = new Set(objects.flatMap(Object.keys).filter((key) => !IDENTITY.includes(key)));
    found.push(...[...keys].map((key) => [key]));
  }
  // Tools keep copies and checksums of an object in its annotations.
  const patterns = found.length > 0 ? [...found, ["metadata", "annotations"]] : [];
  const named = sensitiveFieldsOf(objects);
  return named.length > 0 ? [...patterns, ...named] : patterns;
}

/** A list item keeps what the pattern knows it by, so that the pattern still finds it. The rule tells as much. */
function blankItem(item: Json, step: string): Json {
  const emptied = (value: Json, key?: string): Json => {
    if (typeof value === "object" || !matchesGlob(step, String(value))) return blank(value);
    return key === "name" || !step.includes("*") ? value : step.replaceAll("*", "");
  };
  return isObject(item) ? mapValues(item, emptied) : emptied(item);
}

/** The copy with the original's annotations that tell trueup how to treat it. They are no secret, and must hold. */
export function withDirectives(copy: KubeObject, original: KubeObject): KubeObject {
  const directives = Object.entries(original.metadata.annotations ?? {}).filter(([key]) =>
    [SENSITIVE, SENSITIVE_FIELDS, WAVE, DEPENDS_ON].includes(key),
  );
  if (directives.length === 0) return copy;

  return withMetadata(copy, {
    annotations: { ...copy.metadata.annotations, ...Object.fromEntries(directives) },
  });
}

export function withhold(object: KubeObject, secrets: readonly Pattern[]): KubeObject {
  const emptied = rewriteAt(object, secrets, (value, _twin, step) =>
    step && step !== "*" ? blankItem(value, step) : blank(value),
  );
  return secrets.length > 0 ? withDirectives(emptied, object) : object;
}

function covers(live: Json | undefined, stated: Json): boolean {
  if (isList(stated)) {
    return isList(live) && live.length === stated.length && stated.every((item, i) => covers(live[i], item));
  }
  if (isObject(stated)) return entries(stated).every(([key, value]) => covers(own(live, key), value));
  return equal(live, stated);
}

/** Whether the live object holds every secret value that the manifest states. */
export function secretsMatch(object: KubeObject, live: KubeObject, secrets: readonly Pattern[]): boolean {
  let same = true;
  const compare = (value: Json, twin: Json | undefined): Json => {
    same &&= covers(twin, value);
    return value;
  };
  rewriteAt(object, secrets, compare, live);
  return same;
}

export function toBase64(text: string): string {
  return Buffer.from(text).toString("base64");
}

/** Whether the object has a secret value of its own. Annotations, which are only hidden beside those, do not count. */
export function holdsSecretValues(object: KubeObject, masked: readonly Pattern[] = []): boolean {
  const secrets = secretsOf([object], masked).filter(
    (each) => each[0] !== "metadata" || masked.includes(each),
  );
  return valuesAt(object, secrets).some((value) => !equal(value, blank(value)));
}

type Replace = (leaf: Json, twin: Json | undefined, key: string) => Json;

/** The same keys and items with each value replaced. `replace` also gets what the twin holds in that place. */
export function mapLeaves(value: Json, twin: Json | undefined, replace: Replace, key = ""): Json {
  if (isList(value))
    return value.map((item, index) => mapLeaves(item, twinOf(item, index, twin), replace, key));
  if (isObject(value))
    return mapValues(value, (item, name) => mapLeaves(item, own(twin, name), replace, name));
  return replace(value, twin, key);
}

export function blank(value: Json): Json {
  return mapLeaves(value, undefined, (leaf) => (leaf === null ? null : ""));
}

// An object says itself which of its fields got a sensitive value. A later run does not know that value any
// more, and `owners` never does, but both read the annotation from the live object.

/** Its value has one path on each line, as plans print them. */
export const SENSITIVE_FIELDS = "trueup/sensitive-fields";

/** Map keys and list indices, from the top of an object. */
export type FieldPath = readonly (string | number)[];

/** Lists whose items are known by name. The key of any other list's item may be any of its fields. */
const NAMED_LISTS = ["containers", "initContainers", "env", "volumes"];
/** Longer paths are cut back to their parents until there are no more than this. */
const MAX_PATHS = 64;
const NAME_FIELDS = ["apiVersion", "kind", "metadata.name", "metadata.namespace"];
/** An annotation that may be another tool's copy or checksum of the object. */
const COPY = /^\s*\{.*"(?:kind|metadata|spec|data)"|[\w+/]{32}/s;

/** Whether the field is part of an object's name, which every plan prints. */
export function isIdentity(path: FieldPath): boolean {
  return path.length <= 2 && NAME_FIELDS.includes(path.join("."));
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
  const named = paths.filter((path) => !isIdentity(path) && !isHiddenAnyway(object, path));
  if (named.length === 0) return object;
  const all = new Set(named.map((path) => JSON.stringify(path)));
  const patterns = named.map((path) => patternFor(object, path, all));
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
