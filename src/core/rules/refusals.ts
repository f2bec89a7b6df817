// What the API server's refusals say about their causes. It has no field for these, only words.

import { keyOf } from "../objects/object.js";
import { ADMISSION_GROUP } from "./kinds.js";
import { amountOf } from "./spelling.js";

/** The webhook that could not be called. */
export function unreachableWebhook({ message }: Refusal): string | undefined {
  return /failed calling webhook "([^"]+)"/.exec(message)?.[1];
}

/** The webhook that answered no. */
export function denyingWebhook({ message }: Refusal): string | undefined {
  return /admission webhook "([^"]+)" denied/.exec(message)?.[1];
}

/** The keys of the policy and the binding that said no. Either one's delete ends it. */
export function denyingPolicy({ message }: Refusal): string[] {
  const [, policy, binding] =
    /ValidatingAdmissionPolicy '([^']+)' with binding '([^']+)' denied/.exec(message) ?? [];
  const key = (kind: string, name: string) => keyOf({ group: ADMISSION_GROUP, kind, namespace: "", name });
  return policy && binding
    ? [key("ValidatingAdmissionPolicyBinding", binding), key("ValidatingAdmissionPolicy", policy)]
    : [];
}

const SERVICE_URL = /https:\/\/([-a-z0-9]+)\.([-a-z0-9]+)\.svc\b/;

export function serviceNamespaceIn({ message }: Refusal): string | undefined {
  return SERVICE_URL.exec(message)?.[2];
}

/** The key of the Service that a URL in the text leads to. */
export function serviceIn(text: string): string | undefined {
  const [, name, namespace] = SERVICE_URL.exec(text) ?? [];
  return name && namespace && keyOf({ group: "", kind: "Service", namespace, name });
}

export function isConversionFailure({ message }: Refusal): boolean {
  return /conversion webhook for /.test(message);
}

export function isAllocated({ message }: Refusal): boolean {
  return /already allocated/.test(message);
}

export function exceedsQuota({ status, message }: Refusal): boolean {
  return status === 403 && /exceeded quota: /.test(message);
}

/** For each resource of the quota that the write exceeds, how much it asks for and how much of that is too much. */
export function excessOverQuota({
  message,
}: Refusal): { resource: string; requested: number; over: number }[] {
  const [, ...lists] = /requested: (\S+), used: (\S+), limited: (\S+)$/.exec(message) ?? [];
  const [requests, used, limits] = lists.map(
    (list) => new Map(list.split(",").map((pair) => [pair.replace(/=.*/, ""), amountOf(pair.split("=")[1])])),
  );
  return [...(requests ?? [])].map(([resource, requested]) => ({
    resource,
    requested,
    over: requested + (used?.get(resource) ?? 0) - (limits?.get(resource) ?? 0),
  }));
}

/** Admission's authors choose their own words for a value that only one object may have. */
export function saysTaken({ message }: Refusal): boolean {
  return /already|in use|used by|taken|conflict|collid|collision|duplicate|unique|claimed|belongs to|owned by|overlap|only (one|once)/i.test(
    message,
  );
}

/** Whether the name or value stands in the message as a whole word. */
export function mentions({ message }: Refusal, text: string): boolean {
  return message.split(/[^\w.*-]+/).some((word) => word.replace(/\.+$/, "") === text);
}

/** The server's refusal of a dry-run. */
export interface Refusal {
  readonly status: number;
  readonly message: string;
}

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
