// From declarations, flags and the environment to values. No message quotes a value, which may be sensitive.

import { inputError } from "../core/errors.js";
import type { Env } from "../manifests/source.js";
import {
  namesIn,
  referenceTo,
  type Scalar,
  substituteText,
  type Variable,
} from "../manifests/substitute/references.js";
import type { ConfigTarget, Declarations } from "./target.js";

/** The values of `--var`. */
export type Given = ReadonlyMap<string, string>;

export interface Resolved {
  readonly variables: Map<string, Variable & { readonly isDefault?: true }>;
  /** Why each other variable has no value. Only a command that needs the variable reports that. */
  readonly faults: Map<string, string>;
}

const NUMBER = /^-?(?:0|[1-9]\d{0,14})(?:\.\d+)?$/;

function typed(text: string, like: Scalar): Scalar | undefined {
  if (typeof like === "number") return NUMBER.test(text) ? Number(text) : undefined;
  if (typeof like === "boolean") return /^(?:true|false)$/i.test(text) ? /^t/i.test(text) : undefined;
  return text;
}

export function resolveVariables(declarations: Declarations, given: Given, env: Env): Resolved {
  const resolved: Resolved = { variables: new Map(), faults: new Map() };
  for (const [name, { default: fallback, sensitive, required }] of Object.entries(declarations)) {
    const text = given.get(name) ?? env[`TRUEUP_VAR_${name}`];
    const value = typed(text ?? "", fallback ?? "");
    if (fallback === undefined ? !text?.trim() : required && text === undefined) {
      const how = sensitive
        ? `set TRUEUP_VAR_${name}`
        : `give --var ${name}=VALUE, or set TRUEUP_VAR_${name}`;
      resolved.faults.set(
        name,
        `the variable ${name} is ${text === undefined ? "required" : "empty"}; ${how}`,
      );
    } else if (text === undefined && fallback !== undefined) {
      resolved.variables.set(name, { text: String(fallback), value: fallback, sensitive, isDefault: true });
    } else if (value === undefined) {
      const type = typeof fallback === "number" ? "a number" : "true or false";
      resolved.faults.set(name, `the variable ${name} must be ${type}, as its default is`);
    } else {
      resolved.variables.set(name, { text: text ?? "", value, sensitive });
    }
  }
  return resolved;
}

/** The variables that a target's own settings use. */
function namesInSettings({ stack, namespace = "", images = [] }: ConfigTarget): string[] {
  return [stack, namespace, ...images].flatMap(namesIn);
}

/** The target with its stack and namespace filled in. A reference to a variable without a value stays. */
export function placed(target: ConfigTarget, given: Given, env: Env): ConfigTarget {
  if (!target.variables) return target;
  const { variables } = resolveVariables(target.variables, given, env);
  const inName = (text: string): string =>
    substituteText(text, variables, (name) => {
      if (text !== referenceTo(name) && variables.get(name)?.text.includes("/"))
        throw inputError(`the variable ${name} is part of the name ${text}, so it cannot hold a /`);
    });
  const namespace = target.namespace && inName(target.namespace);
  // An empty namespace would mean the context's namespace.
  if (namespace === "")
    throw inputError(`the namespace of target ${target.name} is empty, since ${target.namespace} is`);
  return { ...target, stack: inName(target.stack), namespace, settingVariables: namesInSettings(target) };
}
