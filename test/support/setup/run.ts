// Once for each test run: the programs, a scratch folder and both builds of the command.
import { copyFileSync, mkdirSync, mkdtempSync, realpathSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import { compile } from "../../../tools/binary/compile.js";
import { fromRoot } from "../../../tools/paths.js";
import { programsFolder } from "../../../tools/programs/folder.js";
import { succeed } from "../../../tools/run.js";

export type Build = "package" | "executable";

declare module "vitest" {
  interface ProvidedContext {
    programs: string;
    scratch: string;
    build: Build;
    dist: string;
    executable: string;
    buildError: string;
  }
}

export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  // The tests start the command about a thousand times, and the executable takes half as long for that.
  const chosen = process.env.TRUEUP_TEST_BUILD || "executable";
  if (chosen !== "package" && chosen !== "executable")
    throw new Error("TRUEUP_TEST_BUILD must be package or executable.");
  project.provide("build", chosen);

  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "trueup-test-")));
  project.provide("scratch", scratch);

  // Each run has its own build, placed where it finds the dependencies.
  const cache = fromRoot("node_modules/.cache");
  mkdirSync(cache, { recursive: true });
  const build = mkdtempSync(join(cache, "trueup-"));
  const dist = join(build, "dist");
  copyFileSync(fromRoot("package.json"), join(build, "package.json"));
  project.provide("dist", dist);
  const rebuild = async (): Promise<void> => {
    const env = { ...process.env, TRUEUP_DIST: dist };
    const errors = await Promise.all(
      [
        succeed(process.execPath, [fromRoot("tools/build.mjs")], { env }),
        compile(build).then((file) => project.provide("executable", file)),
      ].map((work) => work.then(() => "", String)),
    );
    // Only the tests that run the command fail with it.
    project.provide("buildError", errors.join(""));
  };
  const [programs] = await Promise.all([programsFolder(), rebuild()]);
  project.provide("programs", programs);
  project.onTestsRerun(rebuild);

  // The last worker is still stopping, and vitest reports a timeout if this blocks it from hearing of that.
  return async () => {
    for (const folder of [scratch, build]) await rm(folder, { recursive: true, force: true });
  };
}
