import { loadAll } from "js-yaml";
import { auditPosition } from "../../../tools/control-plane/audit.js";
import { api, apply, eventually, kubeconfigFor, type Loose, plane, remove } from "../../support/cluster.js";

const authorization = "/apis/authorization.k8s.io/v1/subjectaccessreviews";

/** Applies what `trueup rbac` printed, and returns the account with its own token once the server enforces it all. */
export async function install(
  printed: string | Loose[],
  onTestFinished: (undo: () => Promise<void>) => void,
) {
  const objects: Loose[] = typeof printed === "string" ? loadAll(printed) : printed;
  for (const object of objects) await apply(object);
  onTestFinished(async () => {
    for (const object of objects.filter(({ kind }) => /^(Cluster|Validating)/.test(kind)))
      await remove(object);
  });
  const { namespace, name } = objects.find(({ kind }) => kind === "ServiceAccount").metadata;
  const user = `system:serviceaccount:${namespace}:${name}`;
  for (const { rules, metadata } of objects.filter((object) => object.rules)) {
    const [{ apiGroups, resources, verbs, resourceNames = [] }] = rules;
    const resourceAttributes = {
      ...{ namespace: metadata.namespace, name: resourceNames[0] },
      ...{ group: apiGroups[0], resource: resources[0], verb: verbs[0] },
    };
    await eventually(
      async () => (await api("POST", authorization, { spec: { user, resourceAttributes } })).status.allowed,
    );
  }
  if (objects[0].kind === "ValidatingAdmissionPolicy") {
    const probe = { metadata: { generateName: "probe-" } };
    const path = `/api/v1/namespaces/${namespace}/secrets`;
    await eventually(() =>
      api("POST", path, probe, { "Impersonate-User": user }).then(
        ({ metadata }) => api("DELETE", `${path}/${metadata.name}`).then(() => false),
        ({ message }) => message.includes("may only plan"),
      ),
    );
  }
  const { status } = await api("POST", `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`, {
    spec: {},
  });
  const access = { server: plane().server, ca: plane().ca, credentials: { token: status.token } };
  const kubeconfig = kubeconfigFor(access, namespace);
  return { ...access, name: user, kubeconfig, auditStart: auditPosition(plane()), objects };
}
