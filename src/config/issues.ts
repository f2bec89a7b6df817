// zod's issues as sentences about the file. None quotes a value that may be a credential.
import type { z } from "zod";
import { suggestion } from "../core/nearest.js";
import { isObject, type Json, own } from "../core/objects/json.js";
import { valueAt } from "../core/objects/path.js";
import { SOURCES } from "./schema.js";

export interface Fault {
  readonly path: readonly (string | number)[];
  readonly message: string;
}

const TYPES: Readonly<Record<string, string>> = {
  string: "text",
  boolean: "true or false",
  int: "a whole number",
  number: "a whole number",
  array: "a list",
  object: "a map",
  record: "a map",
};

/** Makes zod describe a missing key, and name the valid ones beside an unknown one, since only here is the schema at hand. */
export const withValidKeys: z.core.$ZodErrorMap = (issue) => {
  if (issue.code === "invalid_type" && issue.input === undefined)
    return `is missing${issue.inst && "description" in issue.inst && issue.inst.description ? `. ${issue.inst.description}` : ""}`;
  if (issue.code !== "unrecognized_keys" || !issue.inst || !("shape" in issue.inst)) return undefined;
  return Object.keys(issue.inst.shape as object).join(" ");
};

function unknownKey(path: Fault["path"], key: string, valid: readonly string[]): Fault {
  return { path: [...path, key], message: `is not a known key. ${suggestion(key, valid)}` };
}

/** A source is judged as the kind that its keys say it is. */
function sourceFaults(issue: z.core.$ZodIssueInvalidUnion, path: Fault["path"], file: Json): Fault[] {
  const source = valueAt(file, path);
  const kinds = Object.keys(SOURCES);
  const kind = kinds.findIndex((key) => own(source, key) !== undefined);
  if (kind >= 0 || typeof source === "string") return faultsOf(issue.errors[kind + 1] ?? [], file, path);
  const [key] = isObject(source) ? Object.keys(source) : [];
  if (key !== undefined) return [unknownKey(path, key, kinds)];
  return [{ path, message: `must be text, or a map with one of ${kinds.join(", ")}` }];
}

function wrongType(expected: string, value: Json): string {
  const looksScalar = expected === "string" && value !== null && typeof value !== "object";
  return `must be ${TYPES[expected] ?? expected}${looksScalar ? "; put it in quotes" : ""}`;
}

export function faultsOf(issues: readonly z.core.$ZodIssue[], file: Json, base: Fault["path"] = []): Fault[] {
  return issues.flatMap((issue): Fault | Fault[] => {
    const path = [...base, ...issue.path.filter((step) => typeof step !== "symbol")];
    switch (issue.code) {
      case "unrecognized_keys":
        return issue.keys.map((key) => unknownKey(path, key, issue.message.split(" ")));
      case "invalid_union":
        return path.at(-1) === "default"
          ? { path, message: "must be text, a number, true or false" }
          : sourceFaults(issue, path, file);
      case "invalid_type": {
        const value = valueAt(file, path);
        return { path, message: value === undefined ? issue.message : wrongType(issue.expected, value) };
      }
      case "invalid_value":
        return { path, message: `must be ${issue.values.join(" or ")}` };
      case "invalid_key":
        return {
          path,
          message:
            path.at(-2) === "variables"
              ? "is not a variable's name. Use letters, digits and _, and no digit first."
              : "is not a target name. Use letters, digits, dots and dashes, and not digits alone.",
        };
      case "too_small":
        return {
          path,
          message: issue.origin === "number" ? `must be at least ${issue.minimum}` : issue.message,
        };
      default:
        return { path, message: `is wrong: ${issue.message}` };
    }
  });
}
