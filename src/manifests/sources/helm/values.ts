import { resolve } from "node:path";
import {
  entries,
  isList,
  isObject,
  type Json,
  type JsonObject,
  mapValues,
  mergeMaps,
  stringifyJson,
} from "../../../core/objects/json.js";
import type { HelmSource } from "../../source.js";
import type { Substitution } from "../../substitute/substitution.js";

/** A source whose values have been decrypted and substituted, where they needed it. */
export interface ResolvedChart extends HelmSource {
  /** What the files under `values` come to. Helm is then not given those. */
  readonly fileValues?: JsonObject;
  readonly sensitiveValues?: readonly string[];
  /** The substitution for the chart's output. */
  readonly substitution?: Substitution;
  /** Values that have been substituted and still read like a reference. They stay as they are in the output. */
  readonly literals?: readonly string[];
}

/** Keys whose value must not show in the process list. */
const CREDENTIAL = /(pass(word|wd|phrase|code)?|pwd|secret|token|pin|key)$/i;
/** Keys whose values, at any depth, must not show there either. */
const CREDENTIALS = /(passwords?|secrets?|tokens?|credentials?)$/i;
/** From here on, a template prints a number from a values file with an exponent. */
const EXPONENT_FROM = 1e6;
/** What Helm's parser for `--set` takes. */
const MAX_DEPTH = 30;
const MAX_INDEX = 65_536;

/** The arguments and the standard input that give a source's values to Helm. */
export function valuesOf(source: ResolvedChart, cwd: string): { args: string[]; input: string | undefined } {
  const { fileValues, set } = source;
  const files = fileValues ? [] : (source.values ?? []).map((file) => resolve(cwd, file));
  // Helm reads this flag as a line of CSV.
  const args = files.map((file) => `--values="${file.replaceAll('"', '""')}"`);
  if (!set && !fileValues) return { args, input: undefined };
  const { values, assignments } = splitIntegers(set ?? {}, source.sensitiveValues ?? []);
  // On stdin, inline values keep their types and stay out of the process list.
  args.push("--values=-", ...assignments.map((assignment) => `--set=${assignment}`));
  return { args, input: stringifyJson(mergeMaps(fileValues ?? {}, values)) };
}

/**
 * Helm reads every number in a values file as a float, and only `--set` gives a template an integer.
 * A credential does not go there: it becomes text where a float would print otherwise.
 */
function splitIntegers(
  set: JsonObject,
  sensitiveValues: readonly string[],
): { values: JsonObject; assignments: string[] } {
  const assignments: string[] = [];
  const visit = (value: Json, path: readonly (string | number)[]): Json => {
    if (isList(value)) return value.map((item, index) => visit(item, [...path, index]));
    if (isObject(value))
      return Object.fromEntries(entries(value).map(([key, child]) => [key, visit(child, [...path, key])]));
    if (typeof value !== "bigint" && !Number.isSafeInteger(value)) return value;
    const keys = path.filter((part) => typeof part === "string");
    const isSensitive =
      CREDENTIAL.test(keys.at(-1) ?? "") ||
      keys.some((key) => CREDENTIALS.test(key)) ||
      sensitiveValues.some((text) => text === String(value) || Number(text) === value);
    if (isSensitive) return Math.abs(Number(value)) < EXPONENT_FROM ? value : String(value);
    const fits = path.every((part) => (typeof part === "string" ? part !== "" : part <= MAX_INDEX));
    if (fits && path.length <= MAX_DEPTH) assignments.push(`${setKey(path)}=${value}`);
    return value;
  };
  return { values: mapValues(set, (value, key) => visit(value, [key])), assignments };
}

function setKey(path: readonly (string | number)[]): string {
  const parts = path.map((part) =>
    typeof part === "number" ? `[${part}]` : `.${part.replace(/[\\.,=[]/g, "\\$&")}`,
  );
  return parts.join("").slice(1);
}
