import { join } from "node:path";
import { type Access, kubeconfigText } from "../../tools/control-plane/access.js";
import { type AuditedRequest, auditPosition, readAudit } from "../../tools/control-plane/audit.js";
import { clientCertificate } from "../../tools/control-plane/certificates.js";
import { files } from "./files.js";
import { uniqueName } from "./names.js";
import { api, create, get } from "./objects.js";
import { plane } from "./plane.js";
import { eventually } from "./waiting.js";

/** Someone whose requests the audit log tells apart from everyone else's. */
export interface User extends Access {
  readonly name: string;
  readonly kubeconfig: string;
  readonly auditStart: number;
}

export function kubeconfigFor(access: Access, namespace?: string): string {
  return join(files({ kubeconfig: kubeconfigText(access, namespace) }), "kubeconfig");
}

function user(name: string, credentials: Access["credentials"], namespace?: string): User {
  const access = { server: plane().server, ca: plane().ca, credentials };
  return {
    ...access,
    name,
    kubeconfig: kubeconfigFor(access, namespace),
    auditStart: auditPosition(plane()),
  };
}

/** A new user with a client certificate and every right. `namespace` is its context's. */
export async function adminUser(namespace?: string): Promise<User> {
  const name = uniqueName("admin");
  return user(name, await clientCertificate(plane().authority, name, ["system:masters"]), namespace);
}

export interface Rule {
  readonly apiGroups: readonly string[];
  readonly resources: readonly string[];
  readonly verbs: readonly string[];
  readonly resourceNames?: readonly string[];
}

/** A ClusterRole's name, such as `edit` or `view`, or rules. */
export type Rights = string | readonly Rule[];

/** Grants rights in a namespace, or without one everywhere, and waits until they hold. */
export async function grant(to: User, rights: Rights, namespace?: string): Promise<void> {
  const apiGroup = "rbac.authorization.k8s.io";
  const apiVersion = `${apiGroup}/v1`;
  const name = uniqueName("grant");
  const role =
    typeof rights === "string"
      ? await get({ kind: "ClusterRole", name: rights })
      : await create({ apiVersion, kind: "ClusterRole", metadata: { name }, rules: rights });
  await create({
    apiVersion,
    kind: namespace ? "RoleBinding" : "ClusterRoleBinding",
    metadata: { name, namespace },
    roleRef: { apiGroup, kind: "ClusterRole", name: role.metadata.name },
    subjects: [{ apiGroup, kind: "User", name: to.name }],
  });
  const [{ apiGroups, resources, verbs, resourceNames }] = role.rules;
  const [resource, subresource] = resources[0].split("/");
  const resourceAttributes = {
    namespace,
    group: apiGroups[0],
    resource,
    subresource,
    verb: verbs[0],
    name: resourceNames?.[0],
  };
  await eventually(async () => {
    const spec = { user: to.name, resourceAttributes };
    return (await api("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", { spec })).status.allowed;
  });
}

/** A new ServiceAccount with a token and only these rights, in the namespace that is also its context's. */
export async function limitedUser(namespace: string, rights: Rights = "edit"): Promise<User> {
  const name = uniqueName("user");
  await create({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace } });
  const { status } = await api("POST", `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`, {
    spec: {},
  });
  const made = user(`system:serviceaccount:${namespace}:${name}`, { token: status.token }, namespace);
  if (rights.length > 0) await grant(made, rights, namespace);
  return made;
}

/** Every request that the server has answered for this user so far. */
export function auditedRequests(of: User): Promise<AuditedRequest[]> {
  if (of.name === "admin")
    throw new Error("The audit log leaves out the shared administrator. Use adminUser().");
  return readAudit(plane(), of.name, of.auditStart);
}
