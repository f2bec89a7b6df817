import { type Json, listAt, textAt } from "../objects/json.js";
import { groupKind, type KubeObject, kindOf, type Resource } from "../objects/object.js";
import { API_SERVICE, CRD, definedKind, isCustomGroup, NAMESPACES, RBAC_GROUP } from "./kinds.js";

/** The server's refusal of a dry-run. */
export interface Refusal {
  readonly status: number;
  readonly message: string;
}

/** Something that the server's verdict on an object depends on. Providers and needs meet in `token`. */
export interface Need {
  readonly token: string;
  /** Even a dry-run that passes says little while this changes. */
  readonly decisive: boolean;
  /** It can alter what the server makes of the object, and not only refuse it. */
  readonly shapes?: true;
  /** Whether its change could turn this refusal around. */
  readonly excuses: (refusal: Refusal) => boolean;
}

const ADMISSION = "admissionregistration.k8s.io";

export function isPolicyDenial({ message }: Refusal): boolean {
  return /admission webhook|failed calling webhook|AdmissionPolicy/.test(message);
}

export function lacksNamespace({ status, message }: Refusal): boolean {
  return status === 404 && /^namespaces "[^"]*" not found$/.test(message);
}

/** The workload behind a webhook or an APIService does not answer yet. */
export function isBackendDown({ status, message }: Refusal): boolean {
  return status === 503 || /failed calling webhook|conversion webhook/.test(message);
}

/** A controller has yet to get to a new quota or namespace. */
export function awaitsController({ message }: Refusal): boolean {
  return /status unknown for quota|serviceaccount "default" not found/.test(message);
}

function admitted(rules: readonly Json[]): string[] {
  return rules.flatMap((rule) =>
    listAt(rule, "apiGroups").flatMap((group) =>
      listAt(rule, "resources").map((resource) => `admits:${group}/${resource === "*/*" ? "*" : resource}`),
    ),
  );
}

const webhooks = (object: KubeObject): string[] =>
  admitted(listAt(object, "webhooks").flatMap((webhook) => listAt(webhook, "rules")));
const policies = (object: KubeObject): string[] =>
  admitted(listAt(object, "spec", "matchConstraints", "resourceRules"));
const named = (prefix: string) => (object: KubeObject) => [
  `${prefix}:${object.metadata.namespace ?? ""}/${object.metadata.name}`,
];
const quota = (object: KubeObject): string[] => [`quota:${object.metadata.namespace}`];

const PROVIDES = new Map<string, (object: KubeObject) => string[]>([
  ...NAMESPACES.map((kind) => [kind, named("namespace")] as const),
  [CRD, (crd) => [`kind:${definedKind(crd)}`]],
  [API_SERVICE, (service) => [`group:${textAt(service, "spec", "group")}`]],
  [`Role.${RBAC_GROUP}`, named("role")],
  [`ClusterRole.${RBAC_GROUP}`, named("role")],
  ["ServiceAccount", named("account")],
  ["PriorityClass.scheduling.k8s.io", named("priority")],
  ["RuntimeClass.node.k8s.io", named("runtime")],
  ["StorageClass.storage.k8s.io", () => ["storage"]],
  ["ResourceQuota", quota],
  ["LimitRange", quota],
  [`MutatingWebhookConfiguration.${ADMISSION}`, webhooks],
  [`ValidatingWebhookConfiguration.${ADMISSION}`, webhooks],
  [`ValidatingAdmissionPolicy.${ADMISSION}`, policies],
  [`MutatingAdmissionPolicy.${ADMISSION}`, policies],
]);

export function providedBy(object: KubeObject): string[] {
  return PROVIDES.get(kindOf(object))?.(object) ?? [];
}

const forbidden = ({ status }: Refusal): boolean => status === 403;
/** A binding to a missing role gives a limited user a 404. */
const rights = (token: string): Need => ({
  token,
  decisive: false,
  excuses: ({ status }) => [403, 404].includes(status),
});

function bindingNeeds(binding: KubeObject): Need[] {
  const namespace = textAt(binding, "roleRef", "kind") === "Role" ? binding.metadata.namespace : "";
  return [rights(`role:${namespace}/${textAt(binding, "roleRef", "name")}`)];
}

const NEEDS = new Map<string, (object: KubeObject) => Need[]>([
  [`RoleBinding.${RBAC_GROUP}`, bindingNeeds],
  [`ClusterRoleBinding.${RBAC_GROUP}`, bindingNeeds],
  ["PersistentVolumeClaim", () => [rights("storage")]],
  [
    "Pod",
    (pod) => [
      rights(`account:${pod.metadata.namespace}/${textAt(pod, "spec", "serviceAccountName") ?? "default"}`),
      rights(`priority:/${textAt(pod, "spec", "priorityClassName")}`),
      rights(`runtime:/${textAt(pod, "spec", "runtimeClassName")}`),
    ],
  ],
]);

/** The tokens of whatever would admit or serve objects of this kind. */
export function admissionTokens({ group, plural }: Resource): string[] {
  const rules = [group, "*"].flatMap((each) => [`admits:${each}/${plural}`, `admits:${each}/*`]);
  return [...rules, `group:${group}`];
}

export function needsOf(object: KubeObject, resource: Resource): Need[] {
  const { namespace } = object.metadata;
  const always = (): boolean => true;
  const admission = admissionTokens(resource).map((token): Need => {
    const serves = token.startsWith("group:");
    // Built-in objects are written before the stack's webhooks, which may depend on them.
    return {
      token,
      decisive: serves || isCustomGroup(resource.group),
      shapes: true,
      excuses: serves ? always : isPolicyDenial,
    };
  });
  const housed: Need[] = [
    { token: `quota:${namespace}`, decisive: !PROVIDES.has(kindOf(object)), excuses: forbidden },
    {
      token: `namespace:/${namespace}`,
      decisive: false,
      excuses: (refusal) => forbidden(refusal) || isPolicyDenial(refusal),
    },
  ];
  return [
    { token: `kind:${groupKind(resource)}`, decisive: true, shapes: true, excuses: always },
    ...admission,
    ...(namespace ? housed : []),
    ...(NEEDS.get(kindOf(object))?.(object) ?? []),
  ];
}

/** The Services that answer for a webhook configuration or an APIService. */
export function backendsOf(object: KubeObject): { namespace: string; name: string }[] {
  const holders = [
    ...listAt(object, "webhooks").map((webhook) => [webhook, "clientConfig"] as const),
    [object, "spec"] as const,
  ];
  return holders.flatMap(([holder, field]) => {
    const [namespace, name] = ["namespace", "name"].map((key) => textAt(holder, field, "service", key));
    return namespace && name ? { namespace, name } : [];
  });
}
