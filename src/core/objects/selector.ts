import { inputError } from "../errors.js";
import { entries, type Json, type JsonObject, listAt, own, textAt } from "./json.js";

interface Requirement {
  readonly key: string;
  readonly operator: "In" | "NotIn" | "Exists" | "DoesNotExist" | "Gt" | "Lt";
  readonly values: readonly string[];
}

/** Requirements that must all hold. An empty selector matches everything. */
export type Selector = readonly Requirement[];

const TOKEN = /!=|==|[=!(),<>]|[^ \t\r\n=!(),<>]+/g;
const SYMBOL = /^[=!(),<>]/;
const NAME = /^[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?$/;
const PREFIX = /^(?=.{1,253}$)[a-z0-9](?:[a-z0-9-]*[a-z0-9])?(?:\.[a-z0-9](?:[a-z0-9-]*[a-z0-9])?)*$/;
const NAME_RULE = "at most 63 letters, digits, - _ and ., with a letter or digit at each end";

const OPERATORS = new Map<string, Requirement["operator"]>([
  ["=", "In"],
  ["==", "In"],
  ["in", "In"],
  ["!=", "NotIn"],
  ["notin", "NotIn"],
  [">", "Gt"],
  ["<", "Lt"],
]);

/** Parses what kubectl's `-l` takes: `a=b,c!=d,e in (f,g),h notin (i),j,!k,l>1,m<2`. */
export function parseSelector(text: string): Selector {
  const tokens = text.match(TOKEN) ?? [];
  let at = 0;
  const fail = (reason: string): never => {
    throw inputError(`invalid label selector "${text}": ${reason}`);
  };
  const expected = (what: string): never =>
    fail(`expected ${what}, but found ${at < tokens.length ? `"${tokens[at]}"` : "the end"}`);
  const take = (token: string): boolean => tokens[at] === token && ++at > 0;
  const word = (): string | undefined => (SYMBOL.test(tokens[at] ?? "=") ? undefined : tokens[at++]);
  const value = (): string => {
    const found = word() ?? "";
    return found === "" || NAME.test(found) ? found : fail(`"${found}" is not a label value (${NAME_RULE})`);
  };
  const valueSet = (): string[] => {
    if (!take("(")) expected("(");
    const values = [value()];
    while (take(",")) values.push(value());
    return take(")") ? values : expected("a comma or )");
  };
  const requirement = (): Requirement => {
    const negated = take("!");
    const key = word() ?? expected("a label key");
    if (!isLabelKey(key)) fail(`"${key}" is not a label key (an optional domain and /, then ${NAME_RULE})`);
    const symbol = tokens[at] ?? ",";
    if (negated || symbol === ",") return { key, operator: negated ? "DoesNotExist" : "Exists", values: [] };
    const operator = OPERATORS.get(symbol) ?? expected("=, ==, !=, in, notin, > or <");
    at++;
    const values = symbol.endsWith("in") ? valueSet() : [value()];
    if ((operator === "Gt" || operator === "Lt") && int64(values[0]) === undefined)
      fail(`${symbol} needs an integer`);
    return { key, operator, values };
  };

  if (tokens.length === 0) return [];
  const requirements = [requirement()];
  while (take(",")) requirements.push(requirement());
  return at === tokens.length ? requirements : expected("a comma or the end");
}

function isLabelKey(key: string): boolean {
  const slash = key.indexOf("/");
  return NAME.test(key.slice(slash + 1)) && (slash < 0 || PREFIX.test(key.slice(0, slash)));
}

function int64(text: string | undefined): bigint | undefined {
  if (text === undefined || !/^[-+]?\d+$/.test(text)) return undefined;
  const value = BigInt(text);
  return BigInt.asIntN(64, value) === value ? value : undefined;
}

/** Reads the API's `LabelSelector`, such as a workload's `selector` or a webhook's `objectSelector`. */
export function labelSelector(selector: Json | undefined): Selector {
  const operators = ["In", "NotIn", "Exists", "DoesNotExist"] as const;
  return [
    ...entries(own(selector, "matchLabels")).map(
      ([key, value]) => ({ key, operator: "In", values: [String(value)] }) as const,
    ),
    ...listAt(selector, "matchExpressions").map((expression) => ({
      key: textAt(expression, "key") ?? "",
      operator: operators.find((each) => each === textAt(expression, "operator")) ?? "Exists",
      values: listAt(expression, "values").map(String),
    })),
  ];
}

/** A label whose value is null counts as absent. */
export function matches(selector: Selector, labels: JsonObject | undefined): boolean {
  return selector.every(({ key, operator, values }) => holds(operator, values, textAt(labels, key)));
}

function holds(
  operator: Requirement["operator"],
  values: readonly string[],
  label: string | undefined,
): boolean {
  switch (operator) {
    case "In":
      return label !== undefined && values.includes(label);
    case "NotIn":
      return label === undefined || !values.includes(label);
    case "Exists":
      return label !== undefined;
    case "DoesNotExist":
      return label === undefined;
    case "Gt":
    case "Lt": {
      const [actual, bound] = [int64(label), int64(values[0])];
      return (
        actual !== undefined && bound !== undefined && (operator === "Gt" ? actual > bound : actual < bound)
      );
    }
  }
}
