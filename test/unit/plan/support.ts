// Plain data for the planner's pure functions.
import { MEMBER, marked, PART_OF, parseStack } from "../../../src/core/objects/marks.js";
import { keyOf, refOf } from "../../../src/core/objects/object.js";
import { NO_SENSITIVE_VALUES } from "../../../src/core/objects/sensitive-values.js";

export const STACK = parseStack("shop/web", "");
export const UNMARK = { metadata: { labels: { [PART_OF]: null }, annotations: { [MEMBER]: null } } };

const API_VERSIONS = {
  Deployment: "apps/v1",
  Job: "batch/v1",
  RoleBinding: "rbac.authorization.k8s.io/v1",
  CustomResourceDefinition: "apiextensions.k8s.io/v1",
  ValidatingWebhookConfiguration: "admissionregistration.k8s.io/v1",
  Widget: "example.com/v1",
};
const CLUSTER_SCOPED = ["Namespace", "CustomResourceDefinition", "ValidatingWebhookConfiguration"];

/** `object("ConfigMap/a")` is in the namespace `shop` unless its kind has none. */
export function object(id: string, metadata = {}, rest = {}) {
  const [kind, name] = id.split("/");
  const namespace = CLUSTER_SCOPED.includes(kind) ? undefined : "shop";
  return {
    apiVersion: API_VERSIONS[kind] ?? "v1",
    kind,
    metadata: { name, namespace, ...metadata },
    ...rest,
  };
}

export const idOf = ({ kind, name }) => `${kind}/${name}`;
export const key = (manifest) => keyOf(refOf(manifest));

/** The object as the cluster has it, with the marks of a stack unless that is null. */
export function live(manifest, stack = STACK) {
  const uid = `uid-${manifest.metadata.name}`;
  const stored = { ...manifest, metadata: { ...manifest.metadata, uid, resourceVersion: "7" } };
  return stack ? marked(stored, stack) : stored;
}

export function desired(manifest) {
  const { apiVersion, kind } = manifest;
  const ref = refOf(manifest);
  const plural = `${kind.toLowerCase()}s`;
  const resource = {
    apiVersion,
    kind,
    group: ref.group,
    plural,
    namespaced: ref.namespace !== "",
    subresources: [],
    aliases: [],
  };
  return {
    key: keyOf(ref),
    ref,
    resource,
    source: { file: "a.yaml", line: 1 },
    manifest,
    masked: [],
    ignored: [],
  };
}

/** A create, unless `more` says otherwise. */
export function planned(manifest, more = {}) {
  const observed = { ...desired(manifest), live: undefined, sensitive: [], adopting: false };
  return {
    ...observed,
    action: "create",
    after: manifest,
    verification: { by: "server" },
    fields: [],
    kept: [],
    ...more,
  };
}

export function pruned(manifest, action = "delete") {
  const { key, ref, resource } = desired(manifest);
  return { action, key, ref, resource, live: live(manifest), reason: "no longer in the files" };
}

export function planning({ manifests = [], entries = [], options = {}, request = {} }) {
  const leaving = { action: "delete", reason: "no longer in the files" };
  return {
    request: { inventory: { type: "stack" }, leaving, after: "keep-record", options, ...request },
    options,
    policy: { mode: "set", manager: "trueup", stack: STACK },
    input: { desired: manifests.map(desired), unselected: [], untracked: new Map(), hooks: [] },
    entries: new Map(entries.map((entry) => [keyOf(entry), entry])),
    held: [],
    sensitiveValues: NO_SENSITIVE_VALUES,
  };
}
