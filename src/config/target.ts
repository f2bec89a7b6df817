import type { PlanOptions } from "../core/plan/options.js";
import type { ManifestSource } from "../manifests/source.js";
import type { Declarations } from "./variables.js";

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
