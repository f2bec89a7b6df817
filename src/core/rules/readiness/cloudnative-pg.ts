// The phases and fields are those of CloudNativePG's api/v1.

import { dig, numberAt, textAt } from "../../objects/json.js";
import {
  allTrue,
  failed,
  isStale,
  progressing,
  type ReadinessRule,
  ready,
  statusWords,
  UNSEEN,
} from "./health.js";

const HIBERNATION = "cnpg.io/hibernation";
const HEALTHY = "Cluster in healthy state";
const FINAL = ["Cluster is unrecoverable and needs manual intervention", "Invalid cluster definition"];

/** Its status names no generation, so the count of instances is the only sign that a change has been seen. */
export const postgresCluster: ReadinessRule = {
  check(object, start, rewritten) {
    const { annotations = {} } = object.metadata;
    if (annotations[HIBERNATION] === "on") return allTrue(object, [HIBERNATION]);
    const phase = textAt(object, "status", "phase");
    if (!phase) return UNSEEN;
    if (phase !== HEALTHY) {
      const inherited = rewritten && textAt(start, "status", "phase") === phase;
      return (FINAL.includes(phase) && !inherited ? failed : progressing)(statusWords(object, phase));
    }
    const desired = numberAt(object, "spec", "instances") ?? 1;
    const running = numberAt(object, "status", "readyInstances") ?? 0;
    // A fenced instance is stopped on purpose.
    const fenced = (annotations["cnpg.io/fencedInstances"] ?? "[]") !== "[]";
    return (running === desired || fenced ? ready : progressing)(`${running} of ${desired} instances ready`);
  },
};

/** A Database, a DatabaseRole, a Publication or a Subscription. A refusal may come without a new generation. */
export const postgresObject: ReadinessRule = {
  checksGeneration: true,
  check(object) {
    if (dig(object, "status", "applied") !== true) return progressing(statusWords(object, "not applied yet"));
    return isStale(object.status, object) ? UNSEEN : ready("applied");
  },
};

export const postgresBackup: ReadinessRule = {
  check(object) {
    const phase = textAt(object, "status", "phase");
    if (!phase) return UNSEEN;
    if (phase === "completed") return ready(phase);
    return (phase === "failed" ? failed : progressing)(statusWords(object, phase));
  },
};
