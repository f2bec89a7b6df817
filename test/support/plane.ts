import { afterAll, beforeAll, inject } from "vitest";
import {
  type ControlPlane,
  type PlaneInfo,
  type PlaneOptions,
  startControlPlane,
} from "../../tools/control-plane/start.js";
import { FRUGAL_PLANE } from "./setup/frugal.js";

let own: ControlPlane | undefined;

/** The control plane that every helper talks to; none in unit tests. */
export function planeIfAny(): PlaneInfo | undefined {
  return own ?? inject("plane");
}

export function plane(): PlaneInfo {
  const found = planeIfAny();
  if (!found) throw new Error("Only tests in test/cluster have a control plane.");
  return found;
}

/** A further control plane, which the caller stops. */
export function startOtherPlane(options: PlaneOptions = {}): Promise<ControlPlane> {
  const apiServerArgs = [...FRUGAL_PLANE.apiServerArgs, ...(options.apiServerArgs ?? [])];
  return startControlPlane({ programs: inject("programs"), ...FRUGAL_PLANE, ...options, apiServerArgs });
}

/** Gives the surrounding file or `describe` a control plane of its own, which every helper then uses. */
export function usePrivatePlane(options: PlaneOptions = {}): void {
  beforeAll(async () => {
    own = await startOtherPlane(options);
  });
  afterAll(async () => {
    await own?.stop();
    own = undefined;
  });
}
