// Objects that a controller makes from another object, so that they exist without being in any file.

import { entries, type Json } from "../objects/json.js";
import { groupKind, type KubeObject, kindOf, type Ref } from "../objects/object.js";
import { parsePattern, valuesAt } from "../objects/pattern.js";
import { leaves } from "../objects/redact.js";
import { mayOwnAnyKind, runsOnCreation, TOKEN_TYPE } from "./kinds.js";
import { podTemplateOf } from "./references.js";

const CERT_MANAGER = ["cert-manager.io/issuer", "cert-manager.io/cluster-issuer", "kubernetes.io/tls-acme"];

type Names = (object: KubeObject) => readonly Json[];

const at =
  (...paths: string[]): Names =>
  (object) =>
    valuesAt(object, paths.map(parsePattern));
const orOwnName =
  (path: string): Names =>
  (object) => [at(path)(object)[0] || object.metadata.name];
const ownName: Names = ({ metadata }) => [metadata.name];
const certified =
  (path: string): Names =>
  (object) =>
    CERT_MANAGER.some((key) => object.metadata.annotations?.[key]) ? at(path)(object) : [];

/** The custom kinds that make a Secret in their own namespace. */
const SECRET_MAKERS: Readonly<Record<string, Names>> = {
  "Certificate.cert-manager.io": at("spec.secretName"),
  "ExternalSecret.external-secrets.io": orOwnName("spec.target.name"),
  "SealedSecret.bitnami.com": ownName,
  "OnePasswordItem.onepassword.com": ownName,
  "SecretProviderClass.secrets-store.csi.x-k8s.io": at("spec.secretObjects[*].secretName"),
  "VaultStaticSecret.secrets.hashicorp.com": at("spec.destination.name"),
  "VaultDynamicSecret.secrets.hashicorp.com": at("spec.destination.name"),
  "VaultPKISecret.secrets.hashicorp.com": at("spec.destination.name"),
};
export const SECRET_MAKER_KINDS = Object.keys(SECRET_MAKERS);

const SECRETS = new Map<string, Names>([
  ...Object.entries(SECRET_MAKERS),
  ["Ingress.networking.k8s.io", certified("spec.tls[*].secretName")],
  ["Gateway.gateway.networking.k8s.io", certified("spec.listeners[*].tls.certificateRefs[*].name")],
  ["Service", at('metadata.annotations["service.*.openshift.io/serving-cert-secret-name"]')],
]);

/** Whether a controller that is known to do so makes `target` from this object. */
export function provides(object: KubeObject, target: Ref): boolean {
  if (object.metadata.namespace !== target.namespace) return false;
  if (groupKind(target) === "Secret")
    return SECRETS.get(kindOf(object))?.(object).includes(target.name) ?? false;
  return (
    groupKind(target) === "PersistentVolumeClaim" &&
    at("spec.volumeClaimTemplates[*].metadata.name")(object).some((claim) =>
      target.name.startsWith(`${claim}-${object.metadata.name}-`),
    )
  );
}

/** Custom kinds that are named after an application and make nothing for it. */
const PASSIVE =
  /^(ServiceMonitor|PodMonitor|PrometheusRule)\.|\.(gateway\.networking\.k8s|istio|traefik|autoscaling\.k8s)\.io$|\.keda\.sh$/;

/** Whether the object is one for an operator, of which nothing more is known. */
export function isForOperator(object: KubeObject): boolean {
  const kind = kindOf(object);
  return mayOwnAnyKind(object) && !SECRETS.has(kind) && !PASSIVE.test(kind) && !podTemplateOf(object);
}

/**
 * Whether writing this object may well bring `target` about. An operator names what it makes after the custom
 * resource or as that says, and a Job that makes a certificate is told the Secret's name.
 */
export function mayProvide(object: KubeObject, { namespace, name }: Ref): boolean {
  const home = object.metadata.namespace;
  if (home && namespace && home !== namespace) return false;
  if (runsOnCreation(object)) {
    const words = at(
      ...["containers", "initContainers"].flatMap((list) =>
        ["command", "args", "env[*].value"].map((field) => `spec.template.spec.${list}[*].${field}`),
      ),
    )(object);
    return words.flatMap(leaves).some((text) => text.split(/[^\w.-]+/).includes(name));
  }
  if (!isForOperator(object)) return false;
  const isPart = (part: string): boolean => `-${name.replaceAll(".", "-")}-`.includes(`-${part}-`);
  return (
    isPart(object.metadata.name) ||
    isPart(object.kind.toLowerCase()) ||
    leaves(object.spec ?? null).includes(name)
  );
}

/** Whether a controller adds keys to this ConfigMap or Secret. A Secret that is written empty is there to be filled. */
export function isFilledIn(config: KubeObject): boolean {
  const { labels, annotations } = config.metadata;
  return (
    config.type === TOKEN_TYPE ||
    (config.kind === "Secret" && entries(config.data).length === 0) ||
    Object.keys({ ...labels, ...annotations }).some((key) =>
      /inject-.*bundle$|\/replicate-from$|\/reflects$|\/autogenerate$/.test(key),
    )
  );
}
