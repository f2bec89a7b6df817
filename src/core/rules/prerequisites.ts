import { groupKind, type Resource } from "../objects/object.js";
import { isCustomGroup, QUOTAS, RBAC_GROUP } from "./kinds.js";
import { isPolicyDenial, type Refusal } from "./refusals.js";
import type { EdgeKind } from "./relations.js";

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
