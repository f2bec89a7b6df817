// The expressions of `kubectl wait --for`, as kubectl's pkg/cmd/wait reads and tests them.

import { inputError, orNothing } from "../../errors.js";
import { follow } from "../../jsonpath/evaluate.js";
import { pathOf, type Step } from "../../jsonpath/parse.js";
import { type Json, listAt, textAt } from "../../objects/json.js";
import type { KubeObject } from "../../objects/object.js";
import { generationIn, isStale, statusWords, wordsOf } from "./health.js";

type WaitFor =
  | { readonly type: "condition"; readonly name: string; readonly status: string }
  /** Without a `value`, it holds when the path finds anything. */
  | { readonly type: "jsonpath"; readonly text: string; readonly path: Step[]; readonly value?: string };

export interface Finding {
  /** `stale` describes an earlier generation. `unusable` is an expression that does not fit the object. */
  readonly verdict: "holds" | "differs" | "stale" | "unusable";
  readonly words: string;
  /** The condition or the value that was found. */
  readonly found?: Json;
  /** The object says which generation the finding describes. */
  readonly dated?: boolean;
}

const SYNTAX = "condition=TYPE[=STATUS] or jsonpath={PATH}[=VALUE]";
/** The braces and the first dot are optional. So are the quotes that a shell would have taken off. */
const JSONPATH = /^jsonpath=('?)(?:\{([^{}]+)\}|((?:[^{}=[']|\[[^\]]*\])+))\1(?:=(?!=)(.*))?$/s;

function refuse(text: string, why: string): never {
  throw inputError(`cannot read ${JSON.stringify(text)}: ${why}`);
}

export function parseWaitFor(text: string): WaitFor {
  const [, name, status = "True"] = /^condition=([^=\s]+)(?:=([^=\s]+))?$/.exec(text.trim()) ?? [];
  if (name) return { type: "condition", name, status };
  const [, , braced, bare, given] = JSONPATH.exec(text.trim()) ?? refuse(text, `write ${SYNTAX}`);
  const value = given?.replace(/^['"]+|['"]+$/g, "").trim();
  if (value === "") refuse(text, "a value must follow the last =");
  const dotted = `.${(braced ?? bare ?? "").trim().replace(/^\$?\.?/, "")}`;
  const path = orNothing(() => pathOf(dotted)) ?? [];
  if (path.length === 0 || path.some(({ type }) => type === "literal"))
    refuse(text, `${dotted} is not a JSONPath`);
  return { type: "jsonpath", text: dotted, path, value };
}

const lower = (text: string | undefined): string | undefined => text?.toLowerCase();

function findCondition(object: KubeObject, name: string, status: string): Finding {
  const found = listAt(object, "status", "conditions").find(
    (condition) => lower(textAt(condition, "type")) === lower(name),
  );
  if (!found) return { verdict: "differs", words: `it has no condition ${name} yet` };
  const report = [found, object.status].find((each) => generationIn(each) !== undefined);
  const holds = lower(textAt(found, "status")) === lower(status);
  const verdict = isStale(report, object) ? "stale" : holds ? "holds" : "differs";
  return { verdict, words: wordsOf(found), found, dated: report !== undefined };
}

function findValue(object: KubeObject, { text, path, value }: WaitFor & { type: "jsonpath" }): Finding {
  if (isStale(object.status, object)) return { verdict: "stale", words: "" };
  // An index past the end of a list is a value that has not come yet.
  const all = (orNothing(() => follow([object], path, false)) ?? []).filter((each) => each !== null);
  const [found] = all;
  if (found === undefined) return { verdict: "differs", words: `${text} is not set yet` };
  if (all.length > 1) return { verdict: "unusable", words: `${text} finds more than one value` };
  const dated = generationIn(object.status) !== undefined;
  if (typeof found === "object") {
    return value === undefined
      ? { verdict: "holds", words: `${text} is set`, found, dated }
      : { verdict: "unusable", words: `${text} finds a map or a list, which cannot equal ${value}` };
  }
  const holds = value === undefined || String(found).trim() === value;
  // A value outside the status may be a secret one.
  const is = text.startsWith(".status.") ? `is ${found}` : holds ? "matches" : "does not match";
  const words = statusWords(object, `${text} ${is}`);
  return { verdict: holds ? "holds" : "differs", words, found, dated };
}

export function findingOf(expression: WaitFor, object: KubeObject): Finding {
  return expression.type === "condition"
    ? findCondition(object, expression.name, expression.status)
    : findValue(object, expression);
}
