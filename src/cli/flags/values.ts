import type { ConnectOptions } from "../../cluster/options.js";
import { parseDuration } from "../../config/duration.js";
import type { Settings } from "../../config/target.js";
import { TrueupError } from "../../core/errors.js";

/** The shared flags as parsed. One that was not given is missing, so that a config can supply it. */
export interface Flags extends Settings, Omit<ConnectOptions, "requestTimeoutMs" | "onRequest"> {
  readonly filename?: readonly string[];
  readonly kustomize?: readonly string[];
  readonly config?: string;
  readonly noConfig?: boolean;
  readonly target?: string;
  readonly parallel?: number;
  readonly refresh?: boolean;
  readonly regenerate?: readonly string[];
  readonly dryRun?: "server" | "client" | "none";
  readonly yes?: boolean;
  readonly detailedExitcode?: boolean;
  readonly requestTimeout?: number;
}

export function repeated(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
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
