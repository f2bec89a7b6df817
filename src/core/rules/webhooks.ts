import { unique } from "../collections.js";
import { dig, type Json, listAt, own, textAt } from "../objects/json.js";
import {
  describe,
  groupOf,
  type KubeObject,
  keyOf,
  kindOf,
  type Ref,
  type Resource,
} from "../objects/object.js";
import { ADMISSION_GROUP, API_SERVICE, definesKind } from "./kinds.js";
import { serviceIn } from "./refusals.js";

export function webhooksOf(object: KubeObject | undefined): readonly Json[] {
  return object && groupOf(object.apiVersion) === ADMISSION_GROUP ? listAt(object, "webhooks") : [];
}

function failsClosed(webhook: Json): boolean {
  return textAt(webhook, "failurePolicy") !== "Ignore";
}

export function hasWebhook(object: KubeObject | undefined, name: string | undefined): boolean {
  return webhooksOf(object).some((webhook) => textAt(webhook, "name") === name);
}

/** Where the server sends its calls for a webhook configuration, a CRD or an APIService: a Service's key, or a URL's origin. */
export function destinationsOf(object: KubeObject): string[] {
  const configs = [
    ...webhooksOf(object)
      .filter(failsClosed)
      .map((webhook) => own(webhook, "clientConfig")),
    definesKind(object) ? dig(object, "spec", "conversion", "webhook", "clientConfig") : undefined,
    kindOf(object) === API_SERVICE ? object.spec : undefined,
  ];
  return unique(
    configs.flatMap((config) => {
      const [namespace, name] = ["namespace", "name"].map((key) => textAt(config, "service", key));
      if (namespace && name) return keyOf({ group: "", kind: "Service", namespace, name });
      const url = textAt(config, "url") ?? "";
      return serviceIn(url) ?? /^https:\/\/[^/]+/.exec(url)?.[0] ?? [];
    }),
  );
}

/** The fail-closed webhooks whose rules take in a write to this kind. Their selectors may still leave it out. */
export function webhooksOver(
  object: KubeObject | undefined,
  { group, plural, namespaced }: Pick<Resource, "group" | "plural" | "namespaced">,
): Json[] {
  const covers = (rule: Json): boolean =>
    ruleHas(rule, "apiGroups", group) &&
    ruleHas(rule, "resources", plural, "*/*") &&
    ruleHas(rule, "operations", "CREATE", "UPDATE", "DELETE") &&
    textAt(rule, "scope") !== (namespaced ? "Cluster" : "Namespaced");
  return webhooksOf(object).filter(
    (webhook) => failsClosed(webhook) && listAt(webhook, "rules").some(covers),
  );
}

/** Names a webhook configuration whose backend is down, and the command that takes it out of the way. */
export function inTheWay(ref: Ref): string {
  return `${describe(ref)} is in the way while its backend is down. Repair the backend, or remove the webhook from the files, or run: kubectl delete ${ref.kind.toLowerCase()} ${ref.name}`;
}

/** Whether a field of an RBAC or admission rule has one of the values, or `*`. */
export function ruleHas(rule: Json, field: string, ...values: string[]): boolean {
  return listAt(rule, field).some((each) => each === "*" || values.some((value) => value === each));
}

/** The rules of a webhook configuration or an admission policy. */
export function admissionRulesOf(object: KubeObject): Json[] {
  const webhooks = listAt(object, "webhooks").flatMap((webhook) => listAt(webhook, "rules"));
  return [...webhooks, ...listAt(object, "spec", "matchConstraints", "resourceRules")];
}
