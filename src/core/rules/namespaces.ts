import type { Stack } from "../objects/marks.js";
import { type KubeObject, kindOf, type Ref, refOf } from "../objects/object.js";
import { isNamespace, RBAC_GROUP } from "./kinds.js";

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

/** Endpoints go with their Service, and OpenShift's Secrets with their account, without an ownerReference to say so. */
export function impliedOwner(object: KubeObject, openShift: boolean): Ref | undefined {
  const ref = refOf(object);
  if (kindOf(object) === "Endpoints") return { ...ref, kind: "Service" };
  const account = openShift && accountOf(object);
  return account ? { ...ref, kind: "ServiceAccount", name: account } : undefined;
}

/** Whether this is the Namespace that holds the stack's record. */
export function isRecordNamespace(stack: Stack | undefined, ref: Ref): boolean {
  return isNamespace(ref) && ref.name === stack?.namespace;
}
