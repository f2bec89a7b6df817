import { symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, inject } from "vitest";
import { type Finished, type RunOptions, start } from "../../tools/run.js";
import { files } from "./files.js";
import { planeIfAny } from "./plane.js";

export interface ProgramOptions extends RunOptions {
  /** Added to the isolated environment; `undefined` removes a variable. */
  readonly env?: NodeJS.ProcessEnv;
  /** A user or a proxy, instead of the administrator. */
  readonly as?: { readonly kubeconfig: string };
}

/** kubectl and its like end before collecting garbage would pay. */
const SHORT_LIVED_GO = { GOGC: "off", GOMEMLIMIT: "512MiB", GOMAXPROCS: "1" };

const homes = new Map<string | undefined, string>();

/** Nothing of the developer's own set-up: a HOME for this test file, the test cluster, the pinned programs. */
export function isolated({ stdin, cwd, env, as }: ProgramOptions = {}): RunOptions {
  const { testPath } = expect.getState();
  const home = homes.get(testPath) ?? files();
  homes.set(testPath, home);
  return {
    stdin,
    cwd: cwd ?? home,
    env: {
      HOME: home,
      TMPDIR: inject("scratch"),
      PATH: inject("programs") + delimiter + process.env.PATH,
      KUBECONFIG: (as ?? planeIfAny())?.kubeconfig,
      ...SHORT_LIVED_GO,
      ...env,
    },
  };
}

export function programPath(name: string): string {
  return join(inject("programs"), name);
}

/** An `env` in which `helm` is the pinned Helm 3 or Helm 4. */
export function withHelm(major: 3 | 4): { PATH: string } {
  const folder = files();
  symlinkSync(programPath(major === 3 ? "helm3" : "helm"), join(folder, "helm"));
  return { PATH: [folder, inject("programs"), process.env.PATH].join(delimiter) };
}

/** A failure throws unless `check` is false, so that set-up cannot fail unnoticed. */
function checked(name: string) {
  return async (
    args: readonly string[],
    options: ProgramOptions & { check?: boolean } = {},
  ): Promise<Finished> => {
    const result = await start(programPath(name), args, isolated(options)).done;
    if (result.code !== 0 && options.check !== false) {
      throw new Error(`${name} ${args.join(" ")} failed:\n${result.stderr}${result.stdout}`);
    }
    return result;
  };
}

export const kubectl = checked("kubectl");
export const helm = checked("helm");
export const helm3 = checked("helm3");
export const kustomize = checked("kustomize");
export const actionlint = checked("actionlint");
