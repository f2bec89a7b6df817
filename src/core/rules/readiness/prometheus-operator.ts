// The conditions are those of the Prometheus Operator's pkg/apis/monitoring/v1. It has no `Ready`.

import { dig } from "../../objects/json.js";
import { allTrue, type ReadinessRule, ready } from "./health.js";

export const monitoringWorkload: ReadinessRule = {
  check: (object) =>
    dig(object, "spec", "paused") ? ready("paused") : allTrue(object, ["Reconciled", "Available"]),
  owesNoStatus: true,
};

/** Their CRDs declare conditions, which the operator writes only behind a feature gate. */
export const monitoringConfig: ReadinessRule = { check: () => ready("exists"), owesNoStatus: true };
