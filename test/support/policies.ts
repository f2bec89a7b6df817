import { uniqueName } from "./names.js";
import { create, remove } from "./objects.js";

interface Checked {
  readonly namespace: string;
  /** The core group by default. */
  readonly group?: string;
  readonly resource: string;
  readonly operations: readonly string[];
}

/** Binds a ValidatingAdmissionPolicy, which the server takes a moment to enforce. Returns what removes it. */
export async function admissionPolicy(
  { namespace, group = "", resource, operations }: Checked,
  validations: readonly object[],
): Promise<() => Promise<void>> {
  const name = uniqueName();
  const named = (kind: string, spec: object) => ({
    apiVersion: "admissionregistration.k8s.io/v1",
    kind,
    metadata: { name },
    spec,
  });
  const matchConstraints = {
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
    resourceRules: [{ apiGroups: [group], apiVersions: ["v1"], operations, resources: [resource] }],
  };
  const objects = [
    named("ValidatingAdmissionPolicy", { matchConstraints, validations }),
    named("ValidatingAdmissionPolicyBinding", { policyName: name, validationActions: ["Deny"] }),
  ];
  for (const each of objects) await create(each);
  return async () => {
    await Promise.all(objects.splice(0).map((each) => remove(each)));
  };
}
