// Whose fields stay, and whose go.
import { describe, expect, test } from "vitest";
import { files, trueup } from "../../support/cli.js";
import { apply, create, eventually, kubectl, patch, uniqueName } from "../../support/cluster.js";
import { configMap, customKind, deployment, mainOf, object, secret, service, template } from "./shapes.js";
import { actionsIn, fieldsIn, guardsIn, MODES, newStack, pathsIn } from "./stack.js";

const labelled = (each, labels = { take: "2" }) => ({ ...each, metadata: { ...each.metadata, labels } });
const note = (stack, each, manager, key = manager) =>
  patch(stack.placed(each), { metadata: { annotations: { [key]: "x" } } }, { manager });

async function editedByHand(mode) {
  const stack = await newStack({ mode });
  const web = deployment({ paused: true });
  await stack.sync(web);
  for (const args of ["scale --replicas=3", "set env DEBUG=1", "annotate why=debugging", "label team=a"]) {
    const words = args.split(" ");
    await kubectl([...words.slice(0, -1), "-n", stack.namespace, "deploy/web", words.at(-1)]);
  }
  return { stack, next: deployment({ paused: true, container: { image: "web:2" } }) };
}

test("set removes hand edits and says whose they were", async () => {
  const { stack, next } = await editedByHand("set");
  const fields = fieldsIn(await stack.sync(next));
  expect(Object.fromEntries(fields.map(({ path, manager }) => [path, manager]))).toEqual({
    "metadata.annotations.why": "kubectl-annotate",
    "metadata.labels.team": "kubectl-label",
    "spec.template.spec.containers[main].env[DEBUG]": "kubectl-set",
    "spec.template.spec.containers[main].image": undefined,
  });
});

test("merge leaves kubectl scale, set env, annotate and label alone", async () => {
  const { stack, next } = await editedByHand("merge");
  expect(pathsIn(await stack.sync(next))).toEqual(["spec.template.spec.containers[main].image"]);
});

test("merge names a conflict's field, both values and owner, and takes it only when forced", async () => {
  const stack = await newStack({ mode: "merge" });
  const file = configMap({ size: "small" });
  await stack.sync(file);
  await patch(stack.placed(file), { data: { size: "large" } }, { manager: "kubectl-edit" });
  const { code, stdout, stderr } = await trueup([
    "merge",
    "-f",
    files({ "a.yaml": file }),
    "--stack",
    `${stack.namespace}/s`,
    "-y",
  ]);
  expect(code).toBe(3);
  expect(stdout).toMatch(/data\.size.*large → small.*kubectl-edit/);
  expect(stdout + stderr).toContain("--force-conflicts");
  expect((await stack.live(file)).data.size).toBe("large");
  await stack.sync(file, { forceConflicts: true });
  await stack.sync(configMap({}));
  expect((await stack.live(file)).data).toBeUndefined();
});

test("merge keeps a dropped field that another applier also states", async () => {
  const stack = await newStack({ mode: "merge" });
  await stack.sync(configMap({ shared: "1", ours: "1" }));
  await apply(stack.placed(configMap({ shared: "1" })), { manager: "other" });
  expect(pathsIn(await stack.sync(configMap({})))).toEqual(["data.ours"]);
});

test("set lists what it keeps of unknown managers, and exact removes that but not a controller's", async () => {
  const stack = await newStack();
  const file = configMap({});
  await stack.sync(file);
  for (const manager of ["some-operator", "kube-controller-manager"]) await note(stack, file, manager);
  const path = "metadata.annotations.some-operator";
  for (const next of [file, labelled(file), labelled(file)])
    expect((await stack.sync(next)).kept).toMatchObject([{ fields: [{ path, manager: "some-operator" }] }]);
  expect(pathsIn(await stack.sync(labelled(file), { exact: true }))).toEqual([path]);
});

test("a key of ours that another applier overwrote through stringData conflicts until it is taken", async () => {
  const stack = await newStack({ mode: "merge" });
  const login = (a) => secret({ stringData: { a } });
  await stack.sync(login("fake"));
  await apply(stack.placed(secret({ stringData: { a: "fake-2", b: "fake" } })), { manager: "rotator" });
  expect(guardsIn(await stack.plan(login("fake")))).toEqual(["conflict"]);
  await stack.sync(login("fake"), { forceConflicts: true });
  expect(pathsIn(await stack.sync(login("fake-3")))).toEqual(["data.a"]);
  expect(guardsIn(await stack.plan(secret({ stringData: { a: "fake-3", b: "fake-4" } })))).toEqual([
    "conflict",
  ]);
});

test("another's field that a Service's new type rules out is shown as theirs, and blocks nothing", async () => {
  const stack = await newStack({ mode: "merge" });
  const typed = (type) => service({ type, ports: [{ port: 80 }] });
  await stack.sync(typed("NodePort"));
  await patch(
    stack.placed(typed()),
    { spec: { externalTrafficPolicy: "Local" } },
    { manager: "some-operator" },
  );
  const made = await stack.sync(typed("ClusterIP"));
  expect(fieldsIn(made).filter(({ manager }) => manager)).toMatchObject([
    { path: "spec.externalTrafficPolicy", manager: "some-operator" },
  ]);
});

test("a stale default under another's empty map blocks nothing", async () => {
  const stack = await newStack({ mode: "merge" });
  await stack.sync(deployment());
  await apply(stack.placed({ ...deployment(), spec: { strategy: {} } }), { manager: "some-operator" });
  expect(guardsIn(await stack.plan(deployment({ strategy: { type: "Recreate" } })))).toEqual([]);
});

test("merge empties an atomic map, also where it has to replace the object", async () => {
  const [stack, widget] = await Promise.all([newStack({ mode: "merge" }), customKind()]);
  await stack.sync(widget({ choice: { a: "1" } }));
  await patch(stack.placed(widget({})), { spec: { steps: ["a"] } }, { manager: "trueup" });
  await stack.sync(widget({ choice: {} }));
  expect((await stack.live(widget({}))).spec.choice).toEqual({});
});

test("a field that merge adds to another's empty map is not called theirs", async () => {
  const [stack, widget] = await Promise.all([newStack({ mode: "merge" }), customKind()]);
  await stack.sync(widget(undefined));
  await apply(stack.placed(widget({})), { manager: "some-operator" });
  expect(fieldsIn(await stack.sync(widget({ steps: ["a"] })))).toEqual([
    { path: "spec.steps", segments: ["spec", "steps"], after: ["a"] },
  ]);
});

test("a Secret key that another applier sent as stringData is theirs", async () => {
  const stack = await newStack();
  await stack.sync(secret({ stringData: { ours: "fake" } }));
  await apply(stack.placed(secret({ stringData: { theirs: "fake" } })), { manager: "rotator" });
  const made = await stack.sync(secret({ stringData: { ours: "fake-2" } }));
  expect([pathsIn(made), made.kept[0].fields]).toMatchObject([
    ["data.ours"],
    [{ path: "data.theirs", manager: "rotator" }],
  ]);
  expect(guardsIn(await stack.plan(secret({ stringData: { theirs: "fake-2" } }), { mode: "merge" }))).toEqual(
    ["conflict"],
  );
});

test("the managers option makes a person or a controller of any manager", async () => {
  const stack = await newStack({ managers: { people: ["portal-*"], controllers: ["kubectl-robot"] } });
  const file = configMap({});
  await stack.sync(file, { managers: undefined });
  for (const manager of ["portal-web", "kubectl-robot"]) await note(stack, file, manager);
  const made = await stack.sync(file);
  expect([pathsIn(made), made.kept]).toEqual([["metadata.annotations.portal-web"], []]);
});

describe.each(MODES)("%s", (mode) => {
  const strictest = { mode, exact: mode === "set" };

  test("keeps everything that a bare PUT would wipe or fail on", async () => {
    const stack = await newStack({ ...strictest, allow: ["takeover"] });
    const name = uniqueName("bare");
    const rbac = (roleName, rest) => object("rbac.authorization.k8s.io/v1", "ClusterRole", rest, roleName);
    const space = { storage: "1Gi" };
    const disk = { accessModes: ["ReadWriteOnce"], storageClassName: name };
    const hook = {
      name: "a.example.com",
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      clientConfig: { url: "https://127.0.0.1:1/", caBundle: "Cg==" },
    };
    const balanced = (portName) =>
      service({
        type: "LoadBalancer",
        externalTrafficPolicy: "Local",
        ports: [{ name: portName, port: 80 }],
      });
    const all = {
      account: object("v1", "ServiceAccount"),
      token: secret({
        type: "kubernetes.io/service-account-token",
        metadata: { annotations: { "kubernetes.io/service-account.name": "web" } },
      }),
      role: rbac(name, {
        aggregationRule: { clusterRoleSelectors: [{ matchLabels: { [name]: "yes" } }] },
        rules: [],
      }),
      volume: object(
        "v1",
        "PersistentVolume",
        { spec: { ...disk, capacity: space, hostPath: { path: "/nonexistent" } } },
        name,
      ),
      claim: object("v1", "PersistentVolumeClaim", { spec: { ...disk, resources: { requests: space } } }),
      hooks: object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        { webhooks: [hook] },
        name,
      ),
      owned: configMap({}),
      service: balanced("http"),
      pod: object("v1", "Pod", { spec: template({}, { serviceAccountName: "web" }).spec }),
    };
    await create(
      rbac(`${name}-part`, {
        metadata: { labels: { [name]: "yes" } },
        rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }],
      }),
    );
    await stack.sync(Object.values(all));
    await eventually(async () => {
      const [token, role, claim] = await Promise.all([all.token, all.role, all.claim].map(stack.live));
      return Boolean(token.data?.token && role.rules?.length && claim.status.phase === "Bound");
    });
    const { uid } = (await stack.live(all.account)).metadata;
    const ownerReferences = [{ apiVersion: "v1", kind: "ServiceAccount", name: "web", uid }];
    const by = (manager, each, change) => patch(stack.placed(each), change, { manager });
    await by("kubectl-patch", all.owned, { metadata: { ownerReferences, finalizers: ["example.com/hold"] } });
    await by("cainjector", all.hooks, [
      { op: "add", path: "/webhooks/0/clientConfig/caBundle", value: btoa("bundle") },
    ]);
    await by("kube-controller-manager", all.account, {
      secrets: [{ name: "web" }],
      imagePullSecrets: [{ name: "pull" }],
    });

    const next = Object.values({ ...all, service: balanced("renamed") }).map((each) => labelled(each));
    const made = await stack.sync(next);
    expect(made.summary.update).toBe(next.length);
    expect(pathsIn(made).filter((path) => path !== "metadata.labels.take")).toEqual([
      "spec.ports[80/TCP].name",
    ]);
  });

  test("an ignored field is written on a create and left alone from then on", async () => {
    const ignore = [
      { kind: "Deployment", path: "spec.template.spec.containers[*].image" },
      { path: "data.tuned" },
      { path: "data.extra" },
    ];
    const stack = await newStack({ ...strictest, ignore });
    const version = (n) => [
      deployment({ paused: true, minReadySeconds: n, container: { image: `web:${n}` } }),
      configMap({ tuned: `${n}`, n: `${n}` }),
    ];
    await stack.sync(version(1));
    await patch(
      stack.placed(configMap()),
      { data: { tuned: "by hand", extra: "by hand" } },
      { manager: "kubectl-edit" },
    );
    expect(pathsIn(await stack.sync(version(2))).sort()).toEqual(["data.n", "spec.minReadySeconds"]);
    expect(mainOf(await stack.live(deployment())).image).toBe("web:1");
    const selector = { matchExpressions: [{ key: "app", operator: "Exists" }] };
    await stack.sync([deployment({ paused: true, selector, container: { image: "web:3" } }), configMap({})], {
      allow: ["recreate"],
    });
    expect((await stack.live(configMap())).data).toEqual({ tuned: "by hand", extra: "by hand" });
  });

  test("a finalizer that leaves the file goes, and another's stays", async () => {
    const stack = await newStack(strictest);
    await stack.sync(configMap({}, { finalizers: ["example.com/a", "example.com/b"] }));
    await patch(stack.placed(configMap()), [
      { op: "add", path: "/metadata/finalizers/-", value: "example.com/c" },
    ]);
    await stack.sync(configMap({}, { finalizers: ["example.com/b"] }));
    expect((await stack.live(configMap())).metadata.finalizers).toEqual(["example.com/b", "example.com/c"]);
  });

  test("a node port can move to another port of the Service", async () => {
    const stack = await newStack({ mode });
    const having = (nodePort) =>
      service({
        type: "NodePort",
        ports: [
          { name: "a", port: 80 },
          { name: "b", port: 81, nodePort },
        ],
      });
    await stack.sync(having());
    const { nodePort } = (await stack.live(service())).spec.ports[0];
    expect(actionsIn(await stack.sync(having(nodePort)))).toEqual(["update Service"]);
  });
});
