import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { kubeconfigText } from "../control-plane/access.js";
import { auditPosition, readAudit } from "../control-plane/audit.js";
import { type PlaneInfo, startControlPlane } from "../control-plane/start.js";
import { fromRoot } from "../paths.js";
import { type Invocation, type Sample, timed } from "./measure.js";
import { startRelay } from "./relay.js";

/** A way to a control plane, direct or through the relay. */
export interface Route {
  readonly plane: PlaneInfo;
  readonly server: string;
}

export interface FloorRequest {
  readonly method: string;
  readonly path: string;
  readonly body?: unknown;
}

/** Lends `work` a fresh control plane, by a direct route and by one with this round trip. */
export async function onFreshServer<T>(
  options: { readonly latency: number; readonly controllerManager: boolean },
  work: (direct: Route, relayed: Route) => Promise<T>,
): Promise<T> {
  const plane = await startControlPlane({ controllerManager: options.controllerManager });
  const relay = await startRelay(plane.server, options.latency);
  try {
    return await work({ plane, server: plane.server }, { plane, server: relay.server });
  } finally {
    relay.close();
    await plane.stop();
  }
}

export function floor({ plane, server }: Route, rounds: readonly (readonly FloorRequest[])[]): Invocation {
  const job = join(plane.directory, "floor.json");
  writeFileSync(job, JSON.stringify({ server, ca: plane.ca, token: plane.credentials.token, rounds }));
  return { file: process.execPath, args: [fromRoot("tools/bench/floor.mjs"), job] };
}

/** Times a program and counts its requests. Its HOME, and so any cache, is as old as the server. */
export async function runOn({ plane, server }: Route, invocation: Invocation): Promise<Sample> {
  const HOME = join(plane.directory, "home");
  const KUBECONFIG = join(HOME, "kubeconfig");
  mkdirSync(HOME, { recursive: true });
  writeFileSync(KUBECONFIG, kubeconfigText({ ...plane, server }), { mode: 0o600 });
  // The server is still logging and collecting garbage after whatever came before.
  await sleep(300);
  const start = auditPosition(plane);
  const sample = await timed({ ...invocation, env: { HOME, KUBECONFIG, ...invocation.env } });
  return { ...sample, requests: (await readAudit(plane, "admin", start)).length };
}
