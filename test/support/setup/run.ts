// Once for each test run: the programs, a scratch folder and a build of the command.
import { copyFileSync, mkdirSync, mkdtempSync, realpathSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import { fromRoot } from "../../../tools/paths.js";
import { programsFolder } from "../../../tools/programs/folder.js";
import { start } from "../../../tools/run.js";

declare module "vitest" {
  interface ProvidedContext {
    programs: string;
    scratch: string;
    dist: string;
    buildError: string;
  }
}

export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  project.provide("programs", await programsFolder());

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
    const { code, stderr } = await start(process.execPath, [fromRoot("tools/build.mjs")], { env }).done;
    // Only the tests that run the command fail with it.
    project.provide("buildError", code === 0 ? "" : `The build failed:\n${stderr}`);
  };
  await rebuild();
  project.onTestsRerun(rebuild);

  // The last worker is still stopping, and vitest reports a timeout if this blocks it from hearing of that.
  return async () => {
    for (const folder of [scratch, build]) await rm(folder, { recursive: true, force: true });
  };
}
