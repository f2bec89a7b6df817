import { inputError } from "../errors.js";
import { goJson, sortedEntries } from "../objects/go-json.js";
import { isList, type Json, own } from "../objects/json.js";
import type { Part, Step } from "./parse.js";

function fail(why: string): never {
  throw inputError(`jsonpath: ${why}`);
}

function childrenOf(value: Json): readonly Json[] {
  return isList(value) ? value : sortedEntries(value).map(([, child]) => child);
}

function descendantsOf(value: Json): Json[] {
  const children = childrenOf(value);
  return children.length > 0 ? [value, ...children.flatMap(descendantsOf)] : [];
}

function itemsOf(value: Json): readonly Json[] {
  return isList(value)
    ? value
    : value === null
      ? []
      : fail("a subscript is used on something that is no list");
}

function ordered(value: Json): string | number | bigint {
  if (typeof value === "object" || typeof value === "boolean")
    fail("a filter can order only numbers and text");
  return value;
}

function holds(left: Json, operator: string, right: Json): boolean {
  if (typeof left !== typeof right) fail("a filter compares values of different types");
  if (operator === "==") return left === right;
  if (operator === "!=") return left !== right;
  const [a, b] = [ordered(left), ordered(right)];
  return { "<": a < b, "<=": a <= b, ">": a > b, ">=": a >= b }[operator] ?? false;
}

function select(value: Json, step: Exclude<Step, { type: "union" }>): readonly Json[] {
  switch (step.type) {
    case "literal":
      return [step.value];
    case "field":
      return [own(value, step.name)].filter((found) => found !== undefined);
    case "children":
      return childrenOf(value);
    case "descendants":
      return descendantsOf(value);
    case "index": {
      const item = itemsOf(value).at(step.index);
      return item === undefined ? fail(`the index ${step.index} is out of bounds`) : [item];
    }
    case "slice":
      return itemsOf(value)
        .slice(step.from, step.to)
        .filter((_, index) => index % step.stride === 0);
    case "filter":
      return itemsOf(value).filter((item) => {
        const [[left], [right]] = [follow([item], step.left, false), follow([item], step.right, false)];
        if (left === undefined || !step.operator) return left !== undefined;
        return right !== undefined && holds(left, step.operator, right);
      });
  }
}

/** The values that a path finds. With `strict`, a missing key is an error. */
export function follow(start: readonly Json[], path: readonly Step[], strict: boolean): readonly Json[] {
  return path.reduce((values, step) => {
    // kubectl takes each branch of a union through all the values before the next.
    if (step.type === "union") return step.paths.flatMap((branch) => follow(values, branch, strict));
    const found = values.flatMap((value) => select(value, step));
    if (strict && step.type === "field" && values.length > 0 && found.length === 0)
      fail(`${step.name} is not found`);
    return found;
  }, start);
}

/** Fills in a template. With `strict`, a missing key is an error. */
export function fillTemplate(parts: readonly Part[], value: Json, strict: boolean, asJson = false): string {
  const texts = parts.map(({ path, body }) => {
    const found = follow([value], path, strict);
    if (body) return found.map((item) => fillTemplate(body, item, strict, asJson)).join("");
    if (asJson) return `${goJson(found, "    ")}\n`;
    return found.map((item) => (typeof item === "string" ? item : goJson(item))).join(" ");
  });
  return texts.join("");
}
