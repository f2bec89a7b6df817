// Runs the built command as a user would.
import { join } from "node:path";
import { expect, inject } from "vitest";
import type { AuditedRequest } from "../../tools/control-plane/audit.js";
import { type Finished, type Running, start } from "../../tools/run.js";
import type { Loose } from "./objects.js";
import { isolated, type ProgramOptions } from "./programs.js";
import type { Build } from "./setup/run.js";
import { adminUser, auditedRequests } from "./users.js";

export { caseFile, files, toYaml } from "./files.js";

export interface Result extends Finished {
  /** stdout, parsed when this is read. */
  readonly json: Loose;
}

const builds = new Map<string | undefined, Build>();

/** At the top of a file: its tests run this build, whichever the others run. */
export function useBuild(build: Build): void {
  builds.set(expect.getState().testPath, build);
}

const runsPackage = (): boolean => (builds.get(expect.getState().testPath) ?? inject("build")) === "package";

/** The program that takes `commandPath()` as its first argument: Node, or for the executable `env`. */
export function commandRunner(): string {
  return runsPackage() ? process.execPath : "/usr/bin/env";
}

/** The built command's file. */
export function commandPath(): string {
  const packaged = packagedCommand();
  return runsPackage() ? packaged : inject("executable");
}

/** The package's command, also where the tests run the executable. Throws if either build has failed. */
export function packagedCommand(): string {
  if (inject("buildError")) throw new Error(inject("buildError"));
  return join(inject("dist"), "trueup.cjs");
}

function withJson<T extends Finished>(finished: T): T & Result {
  const get = (): Loose => {
    try {
      return JSON.parse(finished.stdout);
    } catch (cause) {
      throw new Error(`The output is not JSON:\n${finished.stdout}\n${finished.stderr}`, { cause });
    }
  };
  return Object.defineProperty(finished, "json", { get }) as T & Result;
}

/** Starts the command, for tests that signal it or act while it runs. */
export function startTrueup(
  args: readonly string[],
  options?: ProgramOptions,
): Omit<Running, "done"> & { done: Promise<Result> } {
  const running = start(commandRunner(), [commandPath(), ...args], isolated(options));
  return { ...running, done: running.done.then(withJson) };
}

export function trueup(args: readonly string[], options?: ProgramOptions): Promise<Result> {
  return startTrueup(args, options).done;
}

interface Audited extends Result {
  readonly requests: AuditedRequest[];
  /** Every real write that was sent. */
  readonly writes: AuditedRequest[];
  /** Those that took effect. A write is refused and sent again when a controller has changed its object meanwhile. */
  readonly accepted: AuditedRequest[];
}

/** Runs the command as a new administrator, and adds what the audit log says that it sent. */
export async function auditedTrueup(
  args: readonly string[],
  options?: Omit<ProgramOptions, "as">,
): Promise<Audited> {
  const as = await adminUser();
  const result = await trueup(args, { ...options, as });
  const requests = await auditedRequests(as);
  const writes = requests.filter((request) => request.write);
  return Object.assign(result, { requests, writes, accepted: writes.filter(({ code = 0 }) => code < 300) });
}
