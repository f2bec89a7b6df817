// The control plane that the cluster tests share: the one that TRUEUP_TEST_PLANE describes, or a new one.
import { readFileSync } from "node:fs";
import type { TestProject } from "vitest/node";
import { type PlaneInfo, startControlPlane } from "../../../tools/control-plane/start.js";
import { FRUGAL_PLANE } from "./frugal.js";

declare module "vitest" {
  interface ProvidedContext {
    plane: PlaneInfo | undefined;
  }
}

export default async function setup(project: TestProject): Promise<(() => Promise<void>) | undefined> {
  const running = process.env.TRUEUP_TEST_PLANE;
  if (running) {
    project.provide("plane", JSON.parse(readFileSync(running, "utf8")));
    return undefined;
  }
  const { stop, ...info } = await startControlPlane(FRUGAL_PLANE);
  project.provide("plane", info);
  return stop;
}
