// An `Orphan` delete frees only the pods and claims that the garbage collector already knows as the StatefulSet's. One
// that the controller adopts during the delete is left with an owner that is gone, and is collected.

import { unless } from "../../cluster/api-error.js";
import type { Client } from "../../cluster/client.js";
import { PODS } from "../../cluster/resources.js";
import { numberAt } from "../../core/objects/json.js";
import type { KubeObject } from "../../core/objects/object.js";
import { isOrphanOf } from "../../core/rules/claim-templates.js";
import { type Health, progressing, ready } from "../../core/rules/readiness/health.js";
import type { Goal } from "./goals.js";

const ADOPTED = ready("has adopted its pods");

const isObserved = (set: KubeObject): boolean =>
  numberAt(set, "status", "observedGeneration") === set.metadata.generation;

/** The controller writes the status last, after it has adopted the pods that it counts there. */
function byStatus(set: KubeObject): Health {
  if (set.metadata.deletionTimestamp) return ADOPTED;
  if (!isObserved(set)) return progressing("its controller has not observed it yet");
  return numberAt(set, "status", "replicas") === numberAt(set, "spec", "replicas")
    ? ADOPTED
    : progressing("its controller does not count all of them yet");
}

/** A StatefulSet that lacks pods may have none left to adopt. */
async function byPods(client: Client, set: KubeObject): Promise<Health> {
  const health = byStatus(set);
  if (health === ADOPTED || !isObserved(set)) return health;
  const pods = await unless([403], client.list({ resource: PODS, namespace: set.metadata.namespace ?? "" }));
  const orphan = pods?.items.find((pod) => !pod.metadata.deletionTimestamp && isOrphanOf(pod, set));
  return orphan ? progressing(`Pod ${orphan.metadata.name} has no owner`) : ADOPTED;
}

export const podsAdopted: Goal = {
  unmet: "has not adopted its pods",
  atStart: byStatus,
  present: byPods,
  absent: async () => ADOPTED,
};
