import { groupOf } from "../core/objects/object.js";

// The built-in kinds that trueup itself reads or writes. Every cluster serves them, so they need no discovery.

const builtIn = (apiVersion: string, kind: string, plural: string, namespaced = true) => ({
  group: groupOf(apiVersion),
  apiVersion,
  kind,
  plural,
  namespaced,
});

export const SECRETS = builtIn("v1", "Secret", "secrets");
export const PODS = builtIn("v1", "Pod", "pods");
export const ENDPOINTS = builtIn("v1", "Endpoints", "endpoints");
export const EVENTS = builtIn("v1", "Event", "events");
export const ACCOUNTS = builtIn("v1", "ServiceAccount", "serviceaccounts");
export const REPLICA_SETS = builtIn("apps/v1", "ReplicaSet", "replicasets");
export const STORAGE_CLASSES = builtIn("storage.k8s.io/v1", "StorageClass", "storageclasses", false);
export const API_SERVICES = builtIn("apiregistration.k8s.io/v1", "APIService", "apiservices", false);
export const POLICIES = builtIn(
  "admissionregistration.k8s.io/v1",
  "ValidatingAdmissionPolicy",
  "validatingadmissionpolicies",
  false,
);
export const CRDS = builtIn(
  "apiextensions.k8s.io/v1",
  "CustomResourceDefinition",
  "customresourcedefinitions",
  false,
);
