import { groupKind, type Resource } from "../objects/object.js";
import { isCustomGroup, QUOTAS, RBAC_GROUP } from "./kinds.js";
import type { EdgeKind } from "./relations.js";

/** The server's refusal of a dry-run. */
export interface Refusal {
  readonly status: number;
  readonly message: string;
}

/** How a prerequisite that changes bears on the server's verdict. */
export interface Need {
  /** Even a dry-run that passes says little while this changes. */
  readonly decisive?: boolean;
  /** It can alter what the server makes of the object, and not only refuse it. */
  readonly shapes?: true;
  /** Whether its change could turn this refusal around. */
  readonly excuses: (refusal: Refusal) => boolean;
}

const PRECEDE_QUOTAS = [...QUOTAS, "ServiceAccount", `Role.${RBAC_GROUP}`];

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

/** The edges that the server's verdict on an object depends on. */
export function prerequisiteKinds({ namespaced }: Resource): EdgeKind[] {
  return [
    "crd",
    "admission",
    "api-service",
    ...(namespaced ? (["quota", "namespace"] as const) : []),
    "lookup",
  ];
}

export function needFor(kind: EdgeKind, resource: Resource): Need {
  // Built-in objects are written before the stack's webhooks, which may depend on them.
  if (kind === "admission")
    return { decisive: isCustomGroup(resource.group), shapes: true, excuses: isPolicyDenial };
  if (kind === "quota")
    return {
      decisive: !PRECEDE_QUOTAS.includes(groupKind(resource)),
      excuses: ({ status }) => status === 403,
    };
  if (kind === "namespace")
    return { excuses: (refusal) => refusal.status === 403 || isPolicyDenial(refusal) };
  // A binding to a missing role gives a limited user a 404.
  if (kind === "lookup") return { excuses: ({ status }) => [403, 404].includes(status) };
  return { decisive: true, shapes: true, excuses: () => true };
}
