import { setTimeout as sleep } from "node:timers/promises";
import { entries, isList, isObject, type Json, numberAt, own } from "../../src/core/objects/json.js";
import type { KubeObject } from "../../src/core/objects/object.js";
import { type Access, send } from "../control-plane/access.js";
import { type App, collectionPath, KINDS } from "./workload.js";

/** The benchmark's own objects of one kind, without the records that tools keep beside them. */
async function listOurs(access: Access, kind: string, namespace: string): Promise<KubeObject[]> {
  const { items }: { items: KubeObject[] } = JSON.parse(
    (await send(access, "GET", collectionPath(kind, namespace))).text,
  );
  return items.filter(({ metadata }) => /^(app|foreign)-\d+$/.test(metadata.name));
}

/** Defaults and tools' marks may be added, but every stated value must be there. */
function contains(live: Json | undefined, wanted: Json): boolean {
  if (isList(wanted)) {
    return (
      isList(live) &&
      live.length === wanted.length &&
      wanted.every((item, index) => contains(live[index], item))
    );
  }
  return isObject(wanted)
    ? entries(wanted).every(([key, value]) => contains(own(live, key), value))
    : live === wanted;
}

/** Throws unless the namespace holds exactly these apps. */
export async function verify(access: Access, namespace: string, wanted: readonly App[]): Promise<void> {
  const problems: string[] = [];
  for (const kind of KINDS) {
    const live = new Map(
      (await listOurs(access, kind, namespace)).map((object) => [object.metadata.name, object]),
    );
    for (const object of wanted.flat().filter((one) => one.kind === kind)) {
      const { name } = object.metadata;
      const found = live.get(name);
      if (!found) problems.push(`${kind} ${name} is missing`);
      else if (!contains({ ...found, apiVersion: object.apiVersion, kind }, object))
        problems.push(`${kind} ${name} differs`);
      live.delete(name);
    }
    for (const name of live.keys()) problems.push(`${kind} ${name} was not pruned`);
  }
  if (problems.length > 0)
    throw new Error(`The cluster is wrong in ${problems.length} places: ${problems.slice(0, 5).join("; ")}`);
}

/** Waits until the controllers have written every Deployment's status, and have stopped writing. */
export async function settle(access: Access, namespace: string): Promise<void> {
  let previous = "";
  for (let attempt = 0; attempt < 900; attempt++) {
    const deployments = await listOurs(access, "Deployment", namespace);
    const versions = deployments.map(({ metadata }) => metadata.resourceVersion).join();
    const observed = deployments.every(
      (one) => numberAt(one, "status", "observedGeneration") === one.metadata.generation,
    );
    if (observed && versions === previous) return;
    previous = versions;
    await sleep(1000);
  }
  throw new Error("The controllers did not settle in 15 minutes.");
}
