import { matchesGlob } from "../objects/glob.js";
import type { ManagedFieldsEntry } from "../objects/object.js";
import type { FieldOptions } from "../plan/options.js";

export const DEFAULT_MANAGER = "trueup";

/** `nobody` is the server's name for whatever was there before it kept track: people and controllers mixed. */
type ManagerClass = "person" | "controller" | "unknown" | "nobody";

/** Tools that people drive. A client that names no manager is known by its User-Agent. */
const PEOPLE = [
  "kubectl*",
  "oc",
  "helm",
  "kapp",
  "k9s",
  "kubecolor",
  "dashboard*",
  "kubernetes-dashboard*",
  "headlamp*",
  "Headlamp*",
  "lens",
  "Lens*",
  "OpenLens*",
  "Freelens*",
  "node-fetch",
  "Mozilla*",
  "GoogleCloudConsole",
  "curl*",
  "Wget*",
  "HTTPie*",
  "PostmanRuntime*",
];

const CONTROLLERS = [
  "kube-controller-manager",
  "clusterrole-aggregation-controller",
  "cloud-controller-manager",
  "kube-scheduler",
  "kube-apiserver",
  "kubelet",
  "k3s",
];

export const KUBECTL_MANAGER = {
  clientSide: "kubectl-client-side-apply",
  /** An apply under this name has the server fill the last-applied annotation, with Secret values too. */
  serverSide: "kubectl",
  lastApplied: "kubectl-last-applied",
  applySet: "kubectl-applyset",
};
export const KUBECTL_CLIENT_SIDE = [KUBECTL_MANAGER.clientSide, KUBECTL_MANAGER.lastApplied];

/** Tools that write whole objects. Adoption makes their fields ours. */
const APPLIERS = [
  ...KUBECTL_CLIENT_SIDE,
  "kubectl-create",
  "kubectl-replace",
  "kubectl-expose",
  "kubectl-run",
  "kubectl-autoscale",
  "helm",
  "kapp",
  "kustomize-controller",
  "helm-controller",
  "argocd-controller",
  "argocd-application-controller",
];

export function classOf(entry: ManagedFieldsEntry, extra: FieldOptions["managers"] = {}): ManagerClass {
  const among = (globs: readonly string[] = []): boolean =>
    globs.some((glob) => matchesGlob(glob, entry.manager ?? ""));
  if (entry.manager === "before-first-apply") return "nobody";
  if (entry.subresource === "status" || among(extra.controllers)) return "controller";
  if (among(extra.people) || among(PEOPLE)) return "person";
  return among(CONTROLLERS) ? "controller" : "unknown";
}

export function isApplier({ manager = "", operation, subresource }: ManagedFieldsEntry): boolean {
  // Plain `kubectl` is its server-side apply, but also `kubectl scale`.
  return !subresource && (APPLIERS.includes(manager) || (manager === "kubectl" && operation === "Apply"));
}
