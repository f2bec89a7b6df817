// As GetRolloutPhase in Argo Rollouts' utils/rollout.

import { dig, listAt, textAt } from "../../objects/json.js";
import { failed, progressing, type ReadinessRule, ready, statusWords, UNSEEN } from "./health.js";

const WORKLOAD_GENERATION = "rollout.argoproj.io/workload-generation";

export const rollout: ReadinessRule = {
  check(object) {
    const phase = textAt(object, "status", "phase");
    const workload = object.metadata.annotations?.[WORKLOAD_GENERATION];
    const seen = textAt(object, "status", "workloadObservedGeneration");
    if (!phase || (dig(object, "spec", "workloadRef") && workload && seen && workload !== seen))
      return UNSEEN;
    if (dig(object, "status", "controllerPause") && listAt(object, "status", "pauseConditions").length === 0)
      return progressing("it is about to resume");
    if (phase === "Healthy") return ready("healthy");
    // A pause between steps is part of the update. One in the spec is what the manifest asks for.
    if (phase === "Paused" && dig(object, "spec", "paused")) return ready("paused");
    const words = statusWords(object, phase);
    // The controller may look for the Rollout's Service before the same run has written it, and looks again later.
    const lacksReference = /InvalidSpec.*not found/s.test(textAt(object, "status", "message") ?? "");
    return (phase === "Degraded" && !lacksReference ? failed : progressing)(words);
  },
};
