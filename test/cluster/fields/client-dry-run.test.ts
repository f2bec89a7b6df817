// Plans for a user who may only read.
import { describe, expect, test } from "vitest";
import { files } from "../../support/cli.js";
import { auditedRequests, kubectl, limitedUser, patch } from "../../support/cluster.js";
import { configMap, deployment, object, secret, service, workload } from "./shapes.js";
import { guardsIn, MODES, newStack, pathsIn } from "./stack.js";

const READ = [{ apiGroups: ["*"], resources: ["*"], verbs: ["get", "list"] }];

/** Spelled in ways that the server respells, drops or fills in. */
function version(labels, { container, pod } = {}) {
  const metadata = { labels };
  const env = [
    { name: "EMPTY", value: "" },
    { name: "POD", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
  ];
  const resources = { limits: { cpu: 1, memory: "1024Mi" }, requests: { cpu: 0.5, memory: "0.5Gi" } };
  const claims = [
    {
      metadata: { name: "data" },
      spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
    },
  ];
  const volumes = [{ name: "v", projected: { sources: [{ serviceAccountToken: { path: "token" } }] } }];
  return [
    deployment({
      metadata,
      paused: true,
      minReadySeconds: 0,
      container: { env, resources, args: [], volumeMounts: [], ports: [{ containerPort: 80 }], ...container },
      pod: { hostNetwork: false, nodeSelector: {}, volumes, ...pod },
    }),
    workload("StatefulSet", { metadata, replicas: 0, volumeClaimTemplates: claims }),
    { ...service({ type: "NodePort", clusterIP: "" }), metadata: { name: "web", labels, annotations: {} } },
    object("networking.k8s.io/v1", "NetworkPolicy", {
      metadata,
      spec: { podSelector: {}, ingress: [{ ports: [{ port: 80 }] }] },
    }),
    object("rbac.authorization.k8s.io/v1", "RoleBinding", {
      metadata,
      roleRef: { kind: "ClusterRole", name: "view" },
      subjects: [
        { kind: "User", name: "a" },
        { kind: "ServiceAccount", name: "b", apiGroup: "" },
      ],
    }),
    configMap({ empty: "" }, metadata),
    secret({ metadata, stringData: { a: "fake" } }),
  ];
}

describe.each(MODES)("%s", (mode) => {
  test("a client-side plan names the changes that the server's does, and only reads", async () => {
    const stack = await newStack({ mode });
    const as = await limitedUser(stack.namespace, READ);
    await stack.sync(version({ a: "1" }));
    await patch(
      stack.placed(configMap()),
      { data: { empty: "edited", more: "1" } },
      { manager: "kubectl-edit" },
    );
    const real = {
      container: { resources: { limits: { cpu: 2 } }, workingDir: "/" },
      pod: { automountServiceAccountToken: false },
    };
    for (const next of [version({ a: "1" }), version({ a: "2" }), version({}, real)]) {
      const [guessed, known] = await Promise.all([
        stack.plan(next, { as, dryRun: "client", refresh: true }),
        stack.plan(next),
      ]);
      expect([pathsIn(guessed).sort(), guardsIn(guessed)]).toEqual([pathsIn(known).sort(), guardsIn(known)]);
      expect(guessed.changes.filter(({ unverified }) => !unverified)).toEqual([]);
    }
    expect((await auditedRequests(as)).filter(({ verb }) => !["get", "list"].includes(verb))).toEqual([]);
  });

  test("a client-side plan for an adoption invents no change", async () => {
    const stack = await newStack({ mode });
    await kubectl(["apply", "-n", stack.namespace, "-f", files({ "a.yaml": version() })]);
    const [guessed, known] = await Promise.all([
      stack.plan(version(), { dryRun: "client" }),
      stack.plan(version()),
    ]);
    expect(pathsIn(guessed).filter((path) => !pathsIn(known).includes(path))).toEqual([]);
  });
});
