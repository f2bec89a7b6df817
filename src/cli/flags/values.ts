import type { ConnectOptions } from "../../cluster/options.js";
import { parseDuration } from "../../config/duration.js";
import type { Settings } from "../../config/target.js";
import type { Given } from "../../config/variables.js";
import { TrueupError } from "../../core/errors.js";
import { EFFECT_TYPES, type EffectType } from "../../core/plan/plan.js";
import { VARIABLE_NAME } from "../../manifests/substitute/references.js";

/** The shared flags as parsed. One that was not given is missing, so that a config can supply it. */
export interface Flags extends Settings, Omit<ConnectOptions, "requestTimeoutMs" | "onRequest"> {
  readonly filename?: readonly string[];
  readonly kustomize?: readonly string[];
  readonly var?: Given;
  readonly image?: readonly string[];
  readonly enableExec?: boolean;
  readonly config?: string;
  readonly noConfig?: boolean;
  readonly target?: string;
  readonly parallel?: number;
  readonly refresh?: boolean;
  readonly regenerate?: readonly string[];
  readonly dryRun?: "server" | "client" | "none";
  readonly yes?: boolean;
  readonly logs?: boolean;
  readonly hooks?: boolean;
  readonly detailedExitcode?: boolean;
  readonly requestTimeout?: number;
}

export function repeated(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

export function effectTypes(text: string, earlier: readonly EffectType[] = []): EffectType[] {
  const type = EFFECT_TYPES.find((each) => each === text);
  if (type) return [...earlier, type];
  throw new TrueupError("input", `--fail-on takes one of ${EFFECT_TYPES.join(", ")}, not "${text}"`);
}

/** The messages quote no value, since it may be sensitive. */
export function assignment(text: string, earlier: Given = new Map()): Given {
  const name = text.slice(0, Math.max(0, text.indexOf("=")));
  const value = text.slice(name.length + 1);
  if (!VARIABLE_NAME.test(name))
    throw new TrueupError("input", "--var takes NAME=VALUE, with letters, digits and _ in the name");
  if ((earlier.get(name) ?? value) !== value)
    throw new TrueupError("input", `--var ${name} is given twice, with different values`);
  return new Map([...earlier, [name, value]]);
}

export function wholeNumber(what: string, least: number): (text: string) => number {
  return (text) => {
    if (/^\d{1,9}$/.test(text) && Number(text) >= least) return Number(text);
    throw new TrueupError("input", `${what} takes a whole number from ${least} up, not "${text}"`);
  };
}

export function duration(flag: string): (text: string) => number {
  return (text) => {
    try {
      return parseDuration(text);
    } catch (cause) {
      throw new TrueupError("input", `${flag}: ${(cause as Error).message}`, { cause });
    }
  };
}
