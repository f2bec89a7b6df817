import { loadAll } from "js-yaml";
import { test } from "vitest";
import { openPlan } from "../../../src/commands/plan-file.js";
import { rbac } from "../../../src/commands/rbac.js";
import { send } from "../../../tools/control-plane/access.js";
import { files, trueup } from "../../support/cli.js";
import {
  api,
  auditedRequests,
  create,
  eventually,
  get,
  type Loose,
  limitedUser,
  remove,
  uniqueName,
} from "../../support/cluster.js";
import { execute, resumePlan, savePlan } from "../../support/engine.js";
import { startProxy } from "../../support/proxy.js";
import { argoHook, generated, helmHook, job, runJobs } from "../hooks/support.js";
import { claimsOf, database, runningDatabase } from "../safety/databases.js";
import {
  actions,
  claim,
  configMap,
  connectAs,
  customKind,
  failure,
  manifestsOf,
  ownedBy,
  Site,
  secret,
  service,
  workload,
} from "../safety/support.js";
import { install } from "./support.js";

const HIDDEN = "$".concat("{HIDDEN}");
const RBAC = "rbac.authorization.k8s.io";
const role = (name: string, resources: string[], verbs = ["get"]) => ({
  apiVersion: `${RBAC}/v1`,
  kind: "Role",
  metadata: { name },
  rules: [{ apiGroups: [""], resources, verbs }],
});
const binding = (name: string, kind: string, to: string) => ({
  apiVersion: `${RBAC}/v1`,
  kind: "RoleBinding",
  metadata: { name },
  roleRef: { apiGroup: RBAC, kind, name: to },
  subjects: [{ kind: "User", name: "somebody" }],
});
const policyBinding = (name: string, action: string) => ({
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: "ValidatingAdmissionPolicyBinding",
  metadata: { name },
  spec: { policyName: name, validationActions: [action] },
});

async function printed(
  site: Site,
  objects: Loose[],
  name: string,
  planOnly = name.endsWith("plan"),
): Promise<Loose[]> {
  const manifests = Promise.resolve(manifestsOf(objects));
  return rbac(
    await site.connection(),
    manifests,
    { stack: site.stack },
    { name, planOnly, lookups: new Set() },
  );
}

const granted = (objects: Loose[]): string[] =>
  objects
    .flatMap(({ rules = [] }) => rules)
    .flatMap(({ verbs, resources }) =>
      verbs.flatMap((verb: string) => resources.map((each: string) => `${verb} ${each}`)),
    );

test.concurrent("a plan-only account plans everything and writes nothing, and the deploying account runs its plan", async ({
  expect,
  onTestFinished,
}) => {
  const site = await Site.fresh();
  const [policy, { crd, gadget }] = [uniqueName("unused"), customKind()];
  onTestFinished(async () => void (await Promise.all([remove(crd), remove(policyBinding(policy, "Warn"))])));
  const same = [crd, role("spare", ["endpoints"])];
  await site.run([
    ...same,
    ...[
      configMap("a"),
      service("leaving"),
      gadget("g"),
      policyBinding(policy, "Warn"),
      role("old", ["pods"]),
    ],
    ...[role("app", ["pods"]), binding("app", "Role", "app"), binding("moved", "Role", "app")],
  ]);
  const next = [
    ...same,
    ...[
      configMap("a", "2"),
      secret("new", { key: "value" }),
      { ...gadget("g"), size: 2 },
      policyBinding(policy, "Audit"),
    ],
    ...[role("app", ["pods", "pods/exec"]), binding("app", "Role", "app"), binding("moved", "Role", "spare")],
    binding("viewer", "ClusterRole", "view"),
  ];
  const [planner, deployer] = await Promise.all(
    ["plan", "deploy"].map(async (name) => install(await printed(site, next, name), onTestFinished)),
  );
  expect(
    granted(planner.objects)
      .filter((right) => /role|admission|\/|bind|escalate/.test(right))
      .sort(),
  ).toEqual([
    "get rolebindings",
    "get roles",
    "get validatingadmissionpolicies",
    "get validatingadmissionpolicybindings",
    "list clusterroles",
    "list rolebindings",
    "list roles",
    "list validatingadmissionpolicies",
    "list validatingadmissionpolicybindings",
  ]);
  const [planning, deploying] = await Promise.all([connectAs(planner), connectAs(deployer)]);
  onTestFinished(() => [planning, deploying].forEach((connection) => void connection.close()));

  const options = { allow: ["recreate"] };
  const plan = await site.over(planning).plan(next, options);
  const changes = (unverified: boolean) =>
    actions({ changes: plan.changes.filter((each) => Boolean(each.unverified) === unverified) });
  expect(changes(false)).toEqual(["create new", "delete leaving", "update a", "update g"]);
  expect(changes(true)).toEqual([
    "create viewer",
    "delete old",
    "recreate moved",
    "update app",
    `update ${policy}`,
  ]);
  expect((await failure(execute(plan, { unattended: true }))).message).toContain("may only plan");

  const maps = `/api/v1/namespaces/${site.namespace}/configmaps`;
  const gadgets = `/apis/${crd.spec.group}/v1/namespaces/${site.namespace}/gadgets`;
  const definition = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${crd.metadata.name}`;
  const merge = { "Content-Type": "application/merge-patch+json" };
  const label = { metadata: { labels: { a: "b" } } };
  for (const [method, path, body, headers] of [
    ["POST", maps, configMap("b")],
    ["PUT", `${maps}/a`, configMap("a", "3")],
    ["PATCH", `${maps}/a`, label, merge],
    [
      "PATCH",
      `${maps}/b?fieldManager=test`,
      configMap("b"),
      { "Content-Type": "application/apply-patch+yaml" },
    ],
    ["DELETE", `${maps}/a`],
    // The server takes this for a real delete.
    ["DELETE", `${maps}/a?dryRun=All`, { apiVersion: "v1", kind: "DeleteOptions" }],
    ["POST", gadgets, gadget("h")],
    ["DELETE", `${gadgets}/g`],
    ["PATCH", definition, label, merge],
    ["DELETE", definition],
  ] as Loose[]) {
    expect(await send(planner, method, path, { body, headers }), `${method} ${path}`).toMatchObject({
      status: 403,
      text: expect.stringContaining("may only plan"),
    });
  }
  expect(await site.values()).toEqual({ a: "1" });

  const saved = openPlan(await savePlan(plan, { sources: [] }), "plan");
  const resumed = await resumePlan(deploying, saved, async () => manifestsOf(next));
  expect(await execute(resumed, { unattended: true, wait: true })).toMatchObject({ outcome: "applied" });
  expect(actions(await site.plan(next, { refresh: true }))).toEqual([]);
  expect(await get(site.at("leaving", "Service"))).toBeUndefined();
  const refused = (await auditedRequests(deployer)).filter(({ code, write }) => code === 403 && write);
  expect(refused).toEqual([]);
  expect(granted(await printed(site, next, "deploy"))).not.toContain("delete services");
});

test.concurrent("the deploying account prunes a workload beside another's claim", async ({
  expect,
  onTestFinished,
}) => {
  const site = await Site.fresh();
  const { namespace } = site;
  const owner = await create(workload("StatefulSet", "db", { namespace }, { replicas: 0 }));
  await create(claim("data", { namespace, ...ownedBy(owner) }));
  await site.run([configMap("a"), workload("Deployment", "web", {}, { replicas: 0 })]);
  const connection = await connectAs(
    await install(await printed(site, [configMap("a")], "deploy"), onTestFinished),
  );
  onTestFinished(() => connection.close());
  expect(actions(await site.over(connection).run([configMap("a")]))).toEqual(["delete web"]);
});

test.concurrent("the accounts plan and run the growth of a StatefulSet's volumes", async ({
  expect,
  onTestFinished,
}) => {
  const { site, className } = await runningDatabase();
  const next = [database(className, "2Gi")];
  for (const name of ["plan", "deploy"] as const) {
    const connection = await connectAs(await install(await printed(site, next, name), onTestFinished));
    onTestFinished(() => connection.close());
    const plan = await site.over(connection)[name === "plan" ? "plan" : "run"](next);
    expect(plan.summary).toMatchObject({ update: 2, recreate: 1 });
    expect(plan.changes.filter(({ unverified }) => unverified)).toEqual([]);
  }
  expect((await claimsOf(site)).map(({ size }) => size)).toEqual(["2Gi", "2Gi"]);
});

test.concurrent("the accounts plan and run hooks, also those that only the stack still has", async ({
  expect,
  onTestFinished,
}) => {
  const site = await Site.fresh();
  const jobs = runJobs(site.namespace, onTestFinished);
  await site.run([configMap("a"), service("farewell", helmHook("pre-delete"))]);
  const early = { name: "migrate", ...helmHook("pre-install,pre-upgrade") };
  const next = [
    configMap("a", "2"),
    generated(job("migrate-", helmHook("pre-upgrade"))),
    { ...role("migrate", ["endpoints"]), metadata: early },
  ];
  const accounts = await Promise.all(
    ["plan", "deploy"].map(async (name) => install(await printed(site, next, name), onTestFinished)),
  );
  expect(accounts.map(({ objects }) => granted(objects).includes("get pods/log"))).toEqual([false, true]);
  expect(granted(accounts[1].objects)).toContain("create services");
  const [planning, deploying] = await Promise.all(accounts.map((account) => connectAs(account)));
  onTestFinished(() => [planning, deploying].forEach((connection) => void connection.close()));
  const saved = openPlan(await savePlan(await site.over(planning).plan(next), { sources: [] }), "plan");
  await execute(await resumePlan(deploying, saved), { unattended: true, logs: true });
  expect(jobs.take()).toEqual([expect.stringContaining("migrate-")]);
  expect(await get({ ...site.at("migrate", "Role"), apiVersion: `${RBAC}/v1` })).toBeDefined();
  expect(
    (await auditedRequests(accounts[1])).filter(
      ({ code, resource }) => code === 403 && resource !== "namespaces",
    ),
  ).toEqual([]);
});

test.concurrent("a plan-only account gets no right to write where no policy would stop it", async ({
  expect,
  onTestFinished,
}) => {
  const [site, { crd, gadget }] = [await Site.fresh(), customKind()];
  onTestFinished(async () => void (await remove(crd)));
  await new Site(site.namespace, "kinds").run([crd]);
  const writes = async (through: Site) =>
    granted(await printed(through, [gadget("g")], "plan")).includes("patch gadgets");
  await eventually(() => writes(site));

  const proxy = await startProxy(undefined, { onTestFinished });
  const connection = await connectAs(proxy);
  onTestFinished(() => connection.close());
  const apiService = await get({ kind: "APIService", name: `v1.${crd.spec.group}` });
  const aggregated = { ...apiService, spec: { ...apiService.spec, service: { namespace: "a", name: "a" } } };
  proxy.hook = ({ path }) => (path.includes("/apiservices/") ? { status: 200, body: aggregated } : "pass");
  expect(await writes(site.over(connection))).toBe(false);

  proxy.hook = async ({ path, headers }) => {
    if (path !== "/apis") return "pass";
    const all = await api("GET", path, undefined, { accept: String(headers.accept) });
    const items = all.items.filter(({ metadata }: Loose) => !metadata.name.startsWith("admission"));
    return { status: 200, body: { ...all, items } };
  };
  expect((await failure(writes(site.over(connection)))).message).toContain(
    "Without it the account could write",
  );
});

test.concurrent("a sensitive name in a reference or a rule is not printed", async ({ expect }) => {
  const { stack } = await Site.fresh();
  const pod = workload("Deployment", "web", {}, {}, { envFrom: [{ configMapRef: { name: HIDDEN } }] });
  pod.spec.template.spec.priorityClassName = HIDDEN;
  const reader = role("reader", ["endpoints"]);
  const target = { stack, sources: ["all.yaml"], variables: { HIDDEN: { sensitive: true } } };
  const cwd = files({
    "trueup.yaml": JSON.stringify({ version: 1, targets: { web: target } }),
    "all.yaml": [pod, { ...reader, rules: [{ ...reader.rules[0], resourceNames: [HIDDEN] }] }],
  });
  const { code, stdout, stderr } = await trueup(["rbac", "--name", "deploy"], {
    cwd,
    env: { TRUEUP_VAR_HIDDEN: "canary-name" },
  });
  expect([code, stderr.match(/are left out/g)?.length], stderr).toEqual([0, 2]);
  expect(stdout + stderr).not.toContain("canary");
});

test.concurrent("any other user who may not write a kind is told so by the plan", async ({
  expect,
  onTestFinished,
}) => {
  const site = await Site.fresh();
  const user = await limitedUser(site.namespace, [
    { apiGroups: [""], resources: ["secrets"], verbs: ["*"] },
    { apiGroups: [RBAC], resources: ["roles"], verbs: ["get"] },
  ]);
  const connection = await connectAs(user);
  onTestFinished(() => connection.close());
  expect((await failure(site.over(connection).plan([role("app", ["secrets"])]))).message).toContain(
    "cannot patch",
  );
});

test.concurrent("no account is printed that could read another's token, or that is in its own stack", async ({
  expect,
}) => {
  const site = await Site.fresh();
  const refusal = async (objects: Loose[], name: string) =>
    (await failure(printed(site, objects, name))).message;
  const { namespace } = site;
  const tokenOf = async (name: string) => {
    await create({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace } });
    const annotations = { "kubernetes.io/service-account.name": name };
    await create({
      ...secret(name, {}, { namespace, annotations }),
      type: "kubernetes.io/service-account-token",
    });
  };
  await tokenOf("plan");
  expect(granted(await printed(site, [configMap("a")], "plan"))).toContain("get secrets");
  await tokenOf("deploy");
  expect(await refusal([configMap("a")], "plan")).toContain(
    `${namespace}/deploy holds another account's token`,
  );
  expect(await refusal([role("deploy", ["pods"])], "deploy")).toContain("is in the stack");
  expect(await refusal([configMap("a")], "default")).toContain("choose another --name");
  expect(await refusal([configMap("a")], "a' || true || '")).toContain("--name takes");
});

test.concurrent("what a chart looks up, and a pin, can be read", async ({ expect }) => {
  const { namespace } = await Site.fresh();
  const cluster = (await get({ kind: "Namespace", name: "kube-system" })).metadata.uid;
  const lookup = '{{ len (lookup "v1" "ConfigMap" "default" "settings") | quote }}';
  const target = { stack: `${namespace}/web`, cluster, sources: [{ helm: "chart", release: "web" }] };
  const cwd = files({
    "trueup.yaml": JSON.stringify({ version: 1, targets: { web: target } }),
    "chart/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
    "chart/templates/a.yaml": `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  found: ${lookup}\n`,
  });
  const { stdout, stderr } = await trueup(["rbac", "--name", "deploy"], { cwd });
  const roles = loadAll(stdout)
    .filter(({ rules }: Loose) => rules)
    .map(({ metadata, rules }: Loose) => [metadata.namespace, rules]);
  const only = (resource: string, name: string) => [
    { apiGroups: [""], resources: [resource], resourceNames: [name], verbs: ["get"] },
  ];
  expect(roles, stderr).toEqual([
    [undefined, only("namespaces", "kube-system")],
    ["default", only("configmaps", "settings")],
    [namespace, expect.anything()],
  ]);
});

test.concurrent("an account gets the rights for the hooks of every event", async ({ expect }) => {
  const hooks = [generated(job("migrate-", argoHook("PreSync"))), service("drain", argoHook("PreDelete"))];
  expect(granted(await printed(await Site.fresh(), hooks, "deploy"))).toEqual(
    expect.arrayContaining(["create jobs", "watch jobs", "get pods/log", "delete services"]),
  );
});
