// When the server's answer to one delete holds for every object of the same kind in the same namespace.
import { dig, type Json, listAt } from "../objects/json.js";
import type { KubeObject, Resource } from "../objects/object.js";

const includes = (rule: Json, key: string, ...names: string[]): boolean =>
  listAt(rule, key).some((each) => each === "*" || names.includes(String(each)));

/**
 * Whether a webhook configuration or an admission policy may be asked about a delete of this resource.
 * Groups and versions are not compared, because a rule also matches the equivalent resources of others.
 */
export function admitsDeletesOf(admission: KubeObject, { plural }: Resource): boolean {
  const rules = [
    ...listAt(admission, "webhooks").flatMap((webhook) => listAt(webhook, "rules")),
    ...listAt(admission, "spec", "matchConstraints", "resourceRules"),
  ];
  return rules.some(
    (rule) =>
      includes(rule, "operations", "DELETE") && includes(rule, "resources", plural, `${plural}/*`, "*/*"),
  );
}

/** Whether a SelfSubjectRulesReview grants the delete whatever the name. It is incomplete if a webhook authorizes. */
export function mayDeleteAnyName(review: Json, { group, plural }: Resource): boolean {
  const grants = (rule: Json): boolean =>
    includes(rule, "verbs", "delete") &&
    includes(rule, "apiGroups", group) &&
    includes(rule, "resources", plural) &&
    listAt(rule, "resourceNames").length === 0;
  return (
    dig(review, "status", "incomplete") === false && listAt(review, "status", "resourceRules").some(grants)
  );
}
