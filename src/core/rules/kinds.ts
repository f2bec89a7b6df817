import { dig, type Json, listAt, numberAt, own, textAt } from "../objects/json.js";
import type { Stack } from "../objects/marks.js";
import {
  groupKind,
  groupOf,
  type KubeObject,
  kindOf,
  type Ref,
  type Resource,
  refOf,
} from "../objects/object.js";

/** OpenShift's Project is another view of the Namespace of its name, and deleting one deletes the other. */
export const PROJECT = { group: "project.openshift.io", kind: "Project" } as const;
export const NAMESPACES: readonly string[] = ["Namespace", groupKind(PROJECT)];
export const CRD = "CustomResourceDefinition.apiextensions.k8s.io";
export const API_SERVICE = "APIService.apiregistration.k8s.io";
export const STORAGE_CLASS = "StorageClass.storage.k8s.io";
export const QUOTAS = ["ResourceQuota", "LimitRange"];
export const RBAC_GROUP = "rbac.authorization.k8s.io";

/** Deleting one of these deletes everything in it. */
export function isContainer(object: KubeObject): boolean {
  return [...NAMESPACES, CRD].includes(kindOf(object));
}

export function definesKind(object: KubeObject): boolean {
  return kindOf(object) === CRD;
}

export function isNamespace(ref: Ref): boolean {
  return NAMESPACES.includes(groupKind(ref));
}

export function isSystemNamespace(object: KubeObject): boolean {
  const system = ["default", "kube-system", "kube-public", "kube-node-lease"];
  return NAMESPACES.includes(kindOf(object)) && system.includes(object.metadata.name);
}

/** The kinds that a CRD will have the server serve, the stored version first. None for any other object. */
export function definedBy(crd: KubeObject): Resource[] {
  if (!definesKind(crd)) return [];
  const group = textAt(crd, "spec", "group") ?? "";
  return listAt(crd, "spec", "versions")
    .filter((version) => own(version, "served") === true)
    .toSorted((a, b) => Number(own(b, "storage") === true) - Number(own(a, "storage") === true))
    .map((version) => ({
      group,
      apiVersion: `${group}/${textAt(version, "name")}`,
      kind: textAt(crd, "spec", "names", "kind") ?? "",
      plural: textAt(crd, "spec", "names", "plural") ?? "",
      namespaced: textAt(crd, "spec", "scope") === "Namespaced",
      verbs: ["create", "delete", "get", "list", "patch", "update", "watch"],
      subresources: ["status", "scale"].filter((name) => dig(version, "subresources", name) != null),
      aliases: listAt(crd, "spec", "names", "shortNames").map(String),
    }));
}

/** `Widget.example.com`, for a CRD. */
export function definedKind(crd: KubeObject): string {
  return `${textAt(crd, "spec", "names", "kind")}.${textAt(crd, "spec", "group")}`;
}

/** A guess, good enough for ordering. Kubernetes' own groups have no dot or end in `.k8s.io`. */
export function isCustomGroup(group: string): boolean {
  const ownButCustom = ["gateway.networking.k8s.io", "snapshot.storage.k8s.io", "autoscaling.k8s.io"];
  return ownButCustom.includes(group) || (group.includes(".") && !group.endsWith(".k8s.io"));
}

/** Operators make objects of any kind for a custom resource. What Kubernetes' own controllers make is known. */
export function mayOwnAnyKind(object: KubeObject): boolean {
  return isCustomGroup(groupOf(object.apiVersion)) && !isContainer(object);
}

export function runsOnCreation(object: KubeObject): boolean {
  return kindOf(object) === "Job.batch" && dig(object, "spec", "suspend") !== true;
}

/** The cluster removes such a Job by itself once it has run. */
export function expires(object: KubeObject): boolean {
  return kindOf(object) === "Job.batch" && numberAt(object, "spec", "ttlSecondsAfterFinished") !== undefined;
}

export function isFinishedJob(object: KubeObject): boolean {
  return (
    kindOf(object) === "Job.batch" &&
    listAt(object, "status", "conditions").some(
      (condition) =>
        ["Complete", "Failed"].includes(textAt(condition, "type") ?? "") &&
        textAt(condition, "status") === "True",
    )
  );
}

/** Operators decrypt these kinds in the cluster, so their objects are deployed as they are. */
const DECRYPTED_IN_CLUSTER = ["SopsSecret", "GlobalSopsSecret"];

export function isDecryptedInCluster(document: Json): boolean {
  return DECRYPTED_IN_CLUSTER.includes(textAt(document, "kind") ?? "");
}

const BUILT_IN: ReadonlySet<string> = new Set([
  "",
  "admissionregistration.k8s.io",
  "apiextensions.k8s.io",
  "apiregistration.k8s.io",
  "apps",
  "autoscaling",
  "batch",
  "certificates.k8s.io",
  "coordination.k8s.io",
  "discovery.k8s.io",
  "events.k8s.io",
  "flowcontrol.apiserver.k8s.io",
  "networking.k8s.io",
  "node.k8s.io",
  "policy",
  "rbac.authorization.k8s.io",
  "resource.k8s.io",
  "scheduling.k8s.io",
  "storage.k8s.io",
]);

/** kube-apiserver itself serves this group. Any other may come from a CRD or from an aggregated API. */
export function isBuiltInGroup(group: string): boolean {
  return BUILT_IN.has(group);
}

export const ADMISSION_GROUP = "admissionregistration.k8s.io";

export const CONFIG_KINDS = ["ConfigMap", "Secret"];

export const TOKEN_TYPE = "kubernetes.io/service-account-token";

/** The name of the ServiceAccount whose token this Secret holds. */
export function tokenAccountOf(object: KubeObject): string | undefined {
  const isToken = kindOf(object) === "Secret" && object.type === TOKEN_TYPE;
  return isToken ? object.metadata.annotations?.["kubernetes.io/service-account.name"] : undefined;
}

/** What appears in every namespace by itself. */
const NAMESPACE_DEFAULTS = [
  "ServiceAccount/default",
  "ConfigMap/kube-root-ca.crt",
  "ConfigMap/openshift-service-ca.crt",
  "ConfigMap/istio-ca-root-cert",
];

/** Elsewhere, an account called `builder` or `deployer` is someone's own. OpenShift serves bindings in two groups. */
const OPENSHIFT_DEFAULTS = [
  "ServiceAccount/builder",
  "ServiceAccount/deployer",
  ...[RBAC_GROUP, "authorization.openshift.io"].flatMap((group) =>
    ["image-pullers", "image-builders", "deployers"].map((name) => `RoleBinding.${group}/system:${name}`),
  ),
];

/** Where OpenShift names the account that it made a Secret for: up to 4.15, and since. */
const ACCOUNT_ANNOTATIONS = [
  "kubernetes.io/service-account.name",
  "openshift.io/internal-registry-auth-token.service-account",
];

/** Kinds that nobody would miss. */
export const TRANSIENT_KINDS = ["Event", "Event.events.k8s.io"];

export function isNamespaceDefault(object: KubeObject, openShift: boolean): boolean {
  const name = `${kindOf(object)}/${object.metadata.name}`;
  if (NAMESPACE_DEFAULTS.includes(name)) return true;
  if (!openShift) return false;
  const account = `ServiceAccount/${accountOf(object)}`;
  return (
    OPENSHIFT_DEFAULTS.includes(name) || [...NAMESPACE_DEFAULTS, ...OPENSHIFT_DEFAULTS].includes(account)
  );
}

/** The ServiceAccount for which OpenShift generated this pull Secret or token. */
function accountOf(object: KubeObject): string | undefined {
  if (kindOf(object) !== "Secret") return undefined;
  const { name, annotations } = object.metadata;
  const [, account, suffix] = /^(.+)-(?:dockercfg|token)-([a-z0-9]+)$/.exec(name) ?? [];
  const generated = suffix?.length === 5 || ACCOUNT_ANNOTATIONS.some((key) => annotations?.[key] === account);
  return generated ? account : undefined;
}

/** The Service with which the API server deletes these Endpoints. */
export function serviceOf(object: KubeObject): Ref | undefined {
  return kindOf(object) === "Endpoints" ? { ...refOf(object), kind: "Service" } : undefined;
}

/** Endpoints go with their Service, and OpenShift's Secrets with their account, without an ownerReference to say so. */
export function impliedOwner(object: KubeObject, openShift: boolean): Ref | undefined {
  const account = openShift && accountOf(object);
  return account ? { ...refOf(object), kind: "ServiceAccount", name: account } : serviceOf(object);
}

/** Whether this is the Namespace that holds the stack's record. */
export function isRecordNamespace(stack: Stack | undefined, ref: Ref): boolean {
  return isNamespace(ref) && ref.name === stack?.namespace;
}
