// When the server's answer to one delete holds for every object of the same kind in the same namespace.

import { dig, type Json, listAt } from "../objects/json.js";
import type { KubeObject, Resource } from "../objects/object.js";
import { admissionRulesOf, ruleHas } from "./webhooks.js";

/**
 * Whether a webhook configuration or an admission policy may be asked about a delete of this resource.
 * Groups and versions are not compared, because a rule also matches the equivalent resources of others.
 */
export function admitsDeletesOf(admission: KubeObject, { plural }: Resource): boolean {
  return admissionRulesOf(admission).some(
    (rule) =>
      ruleHas(rule, "operations", "DELETE") && ruleHas(rule, "resources", plural, `${plural}/*`, "*/*"),
  );
}

/** Whether a SelfSubjectRulesReview grants the delete whatever the name. It is incomplete if a webhook authorizes. */
export function mayDeleteAnyName(review: Json, { group, plural }: Resource): boolean {
  const grants = (rule: Json): boolean =>
    ruleHas(rule, "verbs", "delete") &&
    ruleHas(rule, "apiGroups", group) &&
    ruleHas(rule, "resources", plural) &&
    listAt(rule, "resourceNames").length === 0;
  return (
    dig(review, "status", "incomplete") === false && listAt(review, "status", "resourceRules").some(grants)
  );
}
