// An account that has the rights to write, and a policy that lets it use them for dry-runs alone.

import type { KubeObject } from "../objects/object.js";
import { ADMISSION_GROUP, RBAC_GROUP } from "../rules/kinds.js";

export interface Account {
  readonly namespace: string;
  readonly name: string;
}

export const POLICIES = {
  group: ADMISSION_GROUP,
  apiVersion: `${ADMISSION_GROUP}/v1`,
  kind: "ValidatingAdmissionPolicy",
  plural: "validatingadmissionpolicies",
  namespaced: false,
} as const;

/** Why a change is unverified, in a plan that such an account made. */
export const NOT_DRY_RUN = "a plan-only account may not dry-run this kind";

const READ_ONLY_GROUPS: readonly string[] = [
  // The server applies no policy to the objects that configure admission, nor to reviews.
  ADMISSION_GROUP,
  "authentication.k8s.io",
  "authorization.k8s.io",
  // Even a dry-run of these takes rights that lead to another identity.
  RBAC_GROUP,
  "certificates.k8s.io",
];

/** Whether a plan-only account may have the rights to write in a group that kube-apiserver serves. */
export function mayDryRun(group: string): boolean {
  return !READ_ONLY_GROUPS.includes(group);
}

/** A namespace's name has no dot, so no two accounts share this. */
export function policyName({ namespace, name }: Account): string {
  return `trueup-plan-only.${namespace}.${name}`;
}

export function accountOf(user: string): Account | undefined {
  const [, namespace, name] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(user) ?? [];
  return namespace && name ? { namespace, name } : undefined;
}

/** The policy that refuses the account every request but a dry-run, and its binding. */
export function planOnlyPolicy(account: Account): KubeObject[] {
  const { apiVersion, kind } = POLICIES;
  const name = policyName(account);
  const user = `system:serviceaccount:${account.namespace}:${account.name}`;
  const everything = { apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*/*"] };
  const spec = {
    failurePolicy: "Fail",
    matchConstraints: { resourceRules: [everything] },
    // An expression that fails refuses the request, whoever made it, so it must not read a missing field.
    matchConditions: [
      {
        name: "account",
        expression: `has(request.userInfo.username) && request.userInfo.username == '${user}'`,
      },
    ],
    validations: [
      { expression: "request.dryRun == true", reason: "Forbidden", message: "this account may only plan" },
    ],
  };
  const binding = { policyName: name, validationActions: ["Deny"] };
  return [
    { apiVersion, kind, metadata: { name }, spec },
    { apiVersion, kind: `${kind}Binding`, metadata: { name }, spec: binding },
  ];
}
