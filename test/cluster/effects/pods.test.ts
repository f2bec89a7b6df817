import { expect, test } from "vitest";
import {
  adminUser,
  auditedRequests,
  create,
  eventually,
  freshNamespace,
  get,
  limitedUser,
  list,
  uniqueName,
} from "../../support/cluster.js";
import { admissionPolicy } from "../../support/policies.js";
import { helmHook, job } from "../hooks/support.js";
import { connectAs, namespaceNamed, Site, secret } from "../safety/support.js";
import { app, effects, inNamespace, MODES, object, reasonOf } from "./support.js";

const ENFORCE = "pod-security.kubernetes.io/enforce";
const privileged = { securityContext: { privileged: true } };

/** Admission reads namespaces from a cache, so the label is there from the start. */
async function siteAt(level?: string): Promise<Site> {
  return new Site(await freshNamespace("pods", { [ENFORCE]: level }));
}

async function podPolicy({ namespace }: Site, onTestFinished, validations: object[]) {
  onTestFinished(await admissionPolicy({ namespace, resource: "pods", operations: ["CREATE"] }, validations));
}

test.concurrent.for(MODES)(
  "Pod Security refuses the pods of a workload that is accepted: %s",
  async (mode) => {
    const site = await siteAt("baseline");
    const template = app("x", { container: privileged, pod: { restartPolicy: "Never" } }).spec.template;
    const claims = {
      volumeClaimTemplates: [
        {
          metadata: { name: "data" },
          spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
        },
      ],
    };
    const all = [
      object("v1", "ServiceAccount", "new"),
      app("root", { container: privileged, pod: { serviceAccountName: "new" } }),
      object("batch/v1", "CronJob", "nightly", {
        spec: { schedule: "@daily", jobTemplate: { spec: { template } } },
      }),
      // The near misses.
      app("plain", { pod: { serviceAccountName: "new" } }),
      app("idle", { container: privileged, spec: { replicas: 0 } }),
      app("db", {
        kind: "StatefulSet",
        spec: claims,
        container: { volumeMounts: [{ name: "data", mountPath: "/d" }] },
      }),
    ];
    const plan = await site.plan(all, { mode });
    expect(effects(plan)).toEqual(["pod-refused CronJob/nightly", "pod-refused Deployment/root"]);
    expect(reasonOf(plan, "pod-refused", "root")).toMatch(
      /^its pods would be refused: violates PodSecurity "baseline/,
    );
    expect(await list({ kind: "Pod", namespace: site.namespace })).toEqual([]);

    const relaxed = namespaceNamed(site.namespace, { labels: { [ENFORCE]: "privileged" } });
    expect((await site.plan([relaxed, ...all], { mode, forceConflicts: true })).effects).toEqual([]);
  },
);

test.concurrent.for(MODES)("a full quota refuses pods, unless the plan makes room: %s", async (mode) => {
  const site = await siteAt();
  const quota = (pods: number) => object("v1", "ResourceQuota", "q", { spec: { hard: { pods: `${pods}` } } });
  const web = (image: string, spec = {}) => app("web", { container: { image }, spec });
  await site.run([quota(1)], { mode });
  await eventually(async () => Boolean((await get(site.at("q", "ResourceQuota"))).status.used));
  await site.run([quota(1), web("old")], { mode });
  await eventually(async () => (await get(site.at("q", "ResourceQuota"))).status.used?.pods === "1");
  const refused = async (...all: object[]) =>
    effects(await site.plan(all, { mode, allow: ["mass-delete"] }), "pod-refused");

  expect(await refused(quota(1), web("new"))).toEqual(["Deployment/web"]);
  expect(await refused(quota(1), web("old", { replicas: 2 }))).toEqual(["Deployment/web"]);
  expect(await refused(quota(1), web("old"), app("second"))).toEqual(["Deployment/second"]);
  expect(await refused(quota(2), web("new"))).toEqual([]);
  expect(await refused(quota(1), web("new", { strategy: { type: "Recreate" } }))).toEqual([]);
  expect(await refused(quota(1), app("renamed"))).toEqual([]);
});

test.concurrent("a policy's refusal is shown without the sensitive value that it quotes", async ({
  onTestFinished,
}) => {
  const site = await siteAt();
  await podPolicy(site, onTestFinished, [
    { expression: "has(object.metadata.ownerReferences)" },
    {
      expression: "!has(object.spec.containers[0].env)",
      messageExpression: "'no literal such as ' + object.spec.containers[0].env[0].value",
    },
  ]);

  const withValue = (name: string, value: string) =>
    app(name, { container: { env: [{ name: "P", value }] } });
  const all = [
    secret("db", { password: "hunter2-correct-horse" }),
    withValue("copy", "hunter2-correct-horse"),
    withValue("masked", "swordfish"),
    app("plain"),
  ];
  const mask = [{ name: "masked", path: "spec.template.spec.containers[*].env[*].value" }];
  await eventually(async () => {
    const plan = await site.plan(all, { mask });
    expect(effects(plan)).toEqual(["pod-refused Deployment/copy", "pod-refused Deployment/masked"]);
    for (const { reason } of plan.effects) expect(reason).toMatch(/no literal such as \(hidden\)$/);
  });
});

test.concurrent("many workloads share one dry-run for each kind of pod, and each refused one has its own", async () => {
  const site = await siteAt("baseline");
  const user = await adminUser();
  const all = Array.from({ length: 20 }, (_, index) =>
    app(`web-${index}`, { container: index < 2 ? privileged : {} }),
  );
  const plan = await site.over(await connectAs(user)).plan(all);
  expect(effects(plan, "pod-refused")).toEqual(["Deployment/web-0", "Deployment/web-1"]);
  const pods = (await auditedRequests(user)).filter(({ resource }) => resource === "pods");
  expect(pods.every(({ dryRun }) => dryRun)).toBe(true);
  // A refusal of the predicted template is confirmed with the server's.
  expect(pods).toHaveLength(1 + 2 * 2);
});

test.concurrent("without the right to create pods nothing is reported, and failOn says so", async () => {
  const site = await siteAt("baseline");
  const rules = [
    {
      apiGroups: ["", "apps", "autoscaling"],
      resources: ["secrets", "deployments", "horizontalpodautoscalers"],
      verbs: ["*"],
    },
  ];
  const limited = site.over(await connectAs(await limitedUser(site.namespace, rules)));
  const all = [inNamespace(site.namespace, app("root", { container: privileged }))];
  const about = ({ warnings }) => warnings.filter(({ message }) => /--fail-on/.test(message));
  const plan = await limited.plan(all);
  expect([plan.effects, about(plan)]).toEqual([[], []]);
  expect(about(await limited.plan(all, { failOn: ["pod-refused"] }))).toEqual([
    { message: expect.stringMatching(/^--fail-on pod-refused may miss an effect: a pod cannot be dry-run/) },
  ]);
});

test.concurrent("a policy that lets only controllers create pods is no alarm, unless another rule of it fails", async ({
  onTestFinished,
}) => {
  const site = await siteAt();
  await podPolicy(site, onTestFinished, [
    { expression: "has(object.metadata.generateName) && 'pod-template-hash' in object.metadata.labels" },
    { expression: "object.spec.containers[0].image != 'banned'", message: "a banned image" },
    {
      expression: "request.userInfo.username.startsWith('system:serviceaccount:kube-system:')",
      message: "no",
    },
  ]);
  const all = [app("web"), app("bad", { container: { image: "banned" } })];
  await eventually(async () => {
    const plan = await site.plan(all, { failOn: ["pod-refused"] });
    expect(effects(plan)).toEqual(["pod-refused Deployment/bad"]);
    expect(plan.warnings).toEqual([{ message: expect.stringMatching(/may miss an effect.*: no$/) }]);
  });
});

test.concurrent("a quota must have room for every replica, with the defaults that admission gives it", async () => {
  const site = await siteAt();
  const limits = [{ type: "Container", defaultRequest: { cpu: "100m" } }];
  await create(inNamespace(site.namespace, object("v1", "LimitRange", "l", { spec: { limits } })));
  await create(
    inNamespace(site.namespace, object("v1", "ResourceQuota", "q", { spec: { hard: { cpu: "300m" } } })),
  );
  await eventually(async () => Boolean((await get(site.at("q", "ResourceQuota"))).status.used));
  const plan = (replicas: number) => site.plan([app("web", { spec: { replicas } })]);
  await eventually(async () =>
    expect(reasonOf(await plan(4), "pod-refused", "web")).toBe("quota q has no room in cpu for its 4 pods"),
  );
  expect((await plan(3)).effects).toEqual([]);
});

test.concurrent("the level of a namespace that the plan creates is judged as the server would", async () => {
  const safe = {
    allowPrivilegeEscalation: false,
    capabilities: { drop: ["ALL"] },
    runAsNonRoot: true,
    seccompProfile: { type: "RuntimeDefault" },
  };
  const variant = (name: string, context: object, pod = {}, container = {}) =>
    app(name, { pod, container: { ...container, securityContext: { ...safe, ...context } } });
  const all = [
    app("plain"),
    variant("safe", { capabilities: { drop: ["ALL"], add: ["NET_BIND_SERVICE"] } }),
    variant("inherits", { runAsNonRoot: undefined }, { securityContext: { runAsNonRoot: true } }),
    variant("privileged", { privileged: true, allowPrivilegeEscalation: true }),
    variant("chown", { capabilities: { drop: ["ALL"], add: ["CHOWN"] } }),
    variant("admin", { capabilities: { drop: ["ALL"], add: ["SYS_ADMIN"] } }),
    variant("root", { runAsUser: 0 }),
    variant("seccomp", { seccompProfile: { type: "Unconfined" } }),
    variant("apparmor", { appArmorProfile: { type: "Unconfined" } }),
    variant("selinux", { seLinuxOptions: { type: "spc_t" } }),
    variant("network", {}, { hostNetwork: true }),
    variant("port", {}, {}, { ports: [{ containerPort: 80, hostPort: 80 }] }),
    variant("path", {}, { volumes: [{ name: "v", hostPath: { path: "/" } }] }),
    variant("nfs", {}, { volumes: [{ name: "v", nfs: { server: "s", path: "/" } }] }),
    variant("sysctl", {}, { securityContext: { sysctls: [{ name: "kernel.msgmax", value: "1" }] } }),
  ];
  const refusedAt = async (level: string) => {
    const site = await siteAt(level);
    const name = uniqueName("later");
    const inNew = [
      namespaceNamed(name, { labels: { [ENFORCE]: level } }),
      ...all.map((each) => inNamespace(name, each)),
    ];
    const [byServer, ahead] = await Promise.all([site.plan(all), site.plan(inNew)]);
    expect(effects(ahead)).toEqual(effects(byServer));
    return ahead.effects.length;
  };
  expect(await Promise.all(["baseline", "restricted"].map(refusedAt))).toEqual([9, 13]);
});

test.concurrent("a hook that starts and could not run has effects, and one that does not start has none", async () => {
  const site = await siteAt("baseline");
  const hook = (name: string, event: string, container: object) => {
    const made = job(name, helmHook(event));
    Object.assign(made.spec.template.spec.containers[0], container);
    return made;
  };
  const reading = (name: string) => ({ envFrom: [{ secretRef: { name } }] });
  const plan = await site.plan([
    secret("db", { a: "b" }),
    secret("early", { a: "b" }, helmHook("pre-install", { weight: "-1" })),
    hook("root", "pre-install", privileged),
    hook("lost", "post-install", reading("absent")),
    // The near misses.
    hook("first", "pre-install", reading("early")),
    hook("last", "post-install", reading("db")),
    hook("later", "pre-upgrade", { ...privileged, ...reading("absent") }),
  ]);
  expect(effects(plan)).toEqual(["missing-reference Job/lost", "pod-refused Job/root"]);
});
