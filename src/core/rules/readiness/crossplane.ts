// The conditions are those of Crossplane's apis folder. It retries every error, so none is final.

import { dig, textAt } from "../../objects/json.js";
import type { KubeObject } from "../../objects/object.js";
import { allTrue, conditionOf, type Health, type ReadinessRule } from "./health.js";

export const crossplanePackage: ReadinessRule = {
  check(object) {
    // Such a package stays inactive until somebody activates a revision.
    const isManual = textAt(object, "spec", "revisionActivationPolicy") === "Manual";
    return allTrue(object, isManual ? [] : ["Installed", "Healthy"]);
  },
};

export const compositeDefinition: ReadinessRule = {
  check: (object) =>
    allTrue(object, dig(object, "spec", "claimNames") ? ["Established", "Offered"] : ["Established"]),
};

/**
 * Managed resources, composites and claims are of any group, and are told by the reason of their `Synced`.
 * Their `Ready` stays true while the provider fails to carry out an update.
 */
export function reconciledHealth(object: KubeObject): Health | undefined {
  const reason = textAt(conditionOf(object, "Synced"), "reason");
  return reason === "ReconcileSuccess" || reason === "ReconcileError"
    ? allTrue(object, ["Synced", "Ready"])
    : undefined;
}
