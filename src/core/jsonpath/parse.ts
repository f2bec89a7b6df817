// kubectl's JSONPath is a template language of its own, which no library for standard JSONPath reads.

import { inputError } from "../errors.js";
import type { Json } from "../objects/json.js";

export type Step =
  | { readonly type: "literal"; readonly value: Json }
  | { readonly type: "field"; readonly name: string }
  | { readonly type: "children" | "descendants" }
  | { readonly type: "index"; readonly index: number }
  | { readonly type: "slice"; readonly from?: number; readonly to?: number; readonly stride: number }
  | { readonly type: "union"; readonly paths: readonly Step[][] }
  | { readonly type: "filter"; readonly left: Step[]; readonly operator?: string; readonly right: Step[] };

/** A path whose results are printed or, with a body, ranged over. */
export interface Part {
  readonly path: readonly Step[];
  readonly body?: Part[];
}

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`;
const NAME = String.raw`(?:[^\s.,[\]$@{}\\]|\\.)*`;
const PIECE = new RegExp(String.raw`\{((?:${QUOTED}|[^}"'])*)\}|[^{]+`, "gys");
const TOKEN = new RegExp(
  String.raw`[\s$@]+|${QUOTED}|\[\?\((?:${QUOTED}|[^)"'])*\)\]|\[[^\]]*\]|\.\.?${NAME}|[-+]?\d[\d.]*|true|false`,
  "gys",
);
const ESCAPES: Readonly<Record<string, string>> = { n: "\n", t: "\t", r: "\r" };

function refuse(text: string): never {
  throw inputError(`jsonpath: cannot read ${text}`);
}

function split(text: string, pattern: RegExp): RegExpExecArray[] {
  const found = [...text.matchAll(pattern)];
  const length = found.reduce((sum, [whole]) => sum + whole.length, 0);
  return length === text.length ? found : refuse(text.slice(length));
}

function unquote(text: string): string {
  return text
    .slice(1, -1)
    .replace(/\\(?:[ux]((?<=u)[0-9a-f]{4}|[0-9a-f]{2})|(.))/gis, (_, code, character) =>
      code ? String.fromCharCode(Number.parseInt(code, 16)) : (ESCAPES[character] ?? character),
    );
}

function subscript(text: string): Step[] {
  if (text.includes(","))
    return [{ type: "union", paths: text.split(",").map((each) => subscript(each.trim())) }];
  if (/^'[^']*'$/.test(text)) return pathOf(`.${text.slice(1, -1)}`);
  if (/^-?\d+$/.test(text)) return [{ type: "index", index: Number(text) }];
  const bounds =
    /^(-?\d+)?:(-?\d+)?(?::([1-9]\d*)?)?$/.exec(text === "*" ? ":" : text) ?? refuse(`[${text}]`);
  const [, from, to, stride = 1] = bounds.map((bound) => (bound ? Number(bound) : undefined));
  return [{ type: "slice", from, to, stride }];
}

function stepsOf(token: string): Step[] {
  if (/^[\s$@]|^\.$/.test(token)) return [];
  if (/^["']/.test(token)) return [{ type: "literal", value: unquote(token) }];
  if (token.startsWith("..")) return [{ type: "descendants" }, ...stepsOf(token.slice(1))];
  if (token === ".*") return [{ type: "children" }];
  if (token.startsWith(".")) return [{ type: "field", name: token.slice(1).replaceAll("\\", "") }];
  if (token.startsWith("[?(")) {
    const test = token.slice(3, -2);
    const [, left = test, operator, right = ""] = /^([^!<>=]+)([=!]=|[<>]=?)(.+)$/s.exec(test) ?? [];
    return [{ type: "filter", left: pathOf(left), operator, right: pathOf(right) }];
  }
  if (token.startsWith("[")) return subscript(token.slice(1, -1));
  return [{ type: "literal", value: /^[tf]/.test(token) ? token === "true" : Number(token) }];
}

export function pathOf(text: string): Step[] {
  return split(text, TOKEN).flatMap(([token]) => stepsOf(token));
}

export function parseTemplate(template: string): Part[] {
  const parts: Part[] = [];
  const open = [parts];
  for (const [whole, action] of split(template, PIECE)) {
    const range = /^\s*range\b(.*)$/s.exec(action ?? "")?.[1];
    if (action?.trim() === "end") {
      if (open.length === 1) refuse("{end} without a {range}");
      open.pop();
    } else if (range !== undefined) {
      const body: Part[] = [];
      open.at(-1)?.push({ path: pathOf(range), body });
      open.push(body);
    } else {
      open
        .at(-1)
        ?.push({ path: action === undefined ? [{ type: "literal", value: whole }] : pathOf(action) });
    }
  }
  return parts;
}
