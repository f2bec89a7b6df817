import { gapsBetween } from "../core/objects/glob.js";
import type { PlanOptions } from "../core/plan/options.js";
import type { ManifestSource } from "../manifests/source.js";
import type { Scalar } from "../manifests/substitute/references.js";

/** What both a flag and a target can say, under the flag's name. Durations are in milliseconds. */
export interface Settings extends Omit<PlanOptions, "cluster" | "dryRun" | "refresh"> {
  readonly recursive?: boolean;
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly concurrency?: number;
  readonly wait?: boolean;
  readonly timeout?: number;
  readonly lockTimeout?: number;
}

export interface ConfigTarget extends Settings {
  readonly name: string;
  readonly stack: string;
  readonly sources: readonly ManifestSource[];
  /** The UID of the only cluster that it may run on. */
  readonly cluster?: string;
  readonly wave?: number;
  readonly variables?: Declarations;
  readonly images?: readonly string[];
  /** The variables that its stack, namespace and images refer to, once the first two are filled in. */
  readonly settingVariables?: readonly string[];
}

export interface Config {
  /** As messages name it. */
  readonly file: string;
  /** What its paths are relative to. */
  readonly folder: string;
  readonly parallel?: number;
  /** In the file's order. */
  readonly targets: readonly ConfigTarget[];
}

/** Whether the target has this stack. A name without a namespace matches any namespace. */
export function hasStack(
  target: ConfigTarget,
  stack: string,
  namespace?: string,
  fits = (own: string, text: string) => own === text,
): boolean {
  const [ownName = "", ownNamespace = target.namespace] = target.stack.split("/").reverse();
  const [name = "", namedNamespace = namespace] = stack.split("/").reverse();
  return fits(ownName, name) && (!ownNamespace || !namedNamespace || fits(ownNamespace, namedNamespace));
}

/** Whether some values of its variables would give the target this stack. */
export function mayHaveStack(target: ConfigTarget, stack: string, namespace?: string): boolean {
  return hasStack(
    target,
    stack,
    namespace,
    (own, text) => gapsBetween(own.split(/\$\{\w+\}/), text) !== undefined,
  );
}

export interface Declaration {
  /** Its type is the variable's. Without one, the variable is required. */
  readonly default?: Scalar;
  readonly sensitive?: boolean;
  /** The default only gives the type. A saved plan sets this for a value that it was given and does not keep. */
  readonly required?: boolean;
}

export type Declarations = Readonly<Record<string, Declaration>>;
