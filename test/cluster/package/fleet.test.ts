import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { loadAll } from "js-yaml";
import { expect, onTestFinished, test } from "vitest";
import { isBuiltInGroup } from "../../../src/core/rules/kinds.js";
import { connect, execute, plan } from "../../../src/index.js";
import { auditPosition } from "../../../tools/control-plane/audit.js";
import { fromRoot } from "../../../tools/paths.js";
import { files, trueup } from "../../support/cli.js";
import {
  api,
  auditedRequests,
  eventually,
  freshNamespace,
  get,
  kubeconfigFor,
  kubectl,
  list,
  patch,
  plane,
} from "../../support/cluster.js";
import type { Loose } from "../../support/objects.js";
import { commitAll, configMap } from "./support.js";

/** Other tests bring custom kinds that the example cannot know. For any other kind, the audit log shows a refused list. */
const CLEAN = { code: 0, stderr: expect.not.stringMatching(/warning(?!.*could not list)/) };

const builtInRules = ({ rules }: Loose) =>
  rules.filter(({ apiGroups }: Loose) => isBuiltInGroup(apiGroups[0]));
const rightsIn = (rules: Loose[]): string[] =>
  rules.flatMap(({ verbs, resources }) =>
    verbs.flatMap((verb: string) => resources.map((resource: string) => `${verb} ${resource}`)),
  );

/** With no kubelet, it is ready without replicas, and misses its deadline at once with any. */
function deployment(name: string, image: string, replicas = 0) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name, image }] } };
  const deadline = replicas > 0 ? { progressDeadlineSeconds: 1 } : {};
  const spec = { replicas, ...deadline, selector: { matchLabels: labels }, template };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name }, spec };
}

function service(name: string, port: number) {
  const spec = { selector: { app: name }, ports: [{ port }] };
  return { apiVersion: "v1", kind: "Service", metadata: { name }, spec };
}

/** Three of each kind and more than twenty in all, from which size trueup lists instead of getting. */
function shop(version: number, names = ["a", "b", "c"]) {
  return [
    ...Array.from({ length: 15 }, (_, index) => configMap(`fixed-${index}`)),
    ...names.flatMap((name) => [
      configMap(name, { version: String(version) }),
      service(name, 80 + version),
      deployment(name, `web:${version}`),
    ]),
  ];
}

/** From here on, each run has an old revision to drop. */
async function fillHistory(stack: string) {
  const connection = await connect({ kubeconfig: plane().kubeconfig, env: {} });
  onTestFinished(() => connection.close());
  for (let revision = 2; revision <= 10; revision++) {
    const planned = await plan(connection, [configMap("a", { revision: String(revision) })], { stack });
    await execute(planned, { unattended: true });
  }
}

/** Installs the example in a new namespace, and returns its pod's account. */
async function installExample() {
  const namespace = await freshNamespace();
  await patch(
    { kind: "Namespace", name: namespace },
    { metadata: { labels: { "pod-security.kubernetes.io/warn": "restricted" } } },
  );
  const example = readFileSync(fromRoot("examples/fleet/cronjob.yaml"), "utf8");
  const stdin = example.replaceAll("namespace: shop", `namespace: ${namespace}`);
  // A pod that is less than restricted draws a warning. No kubelet runs, so the CronJob starts nothing.
  await kubectl(["apply", "--warnings-as-errors", "-f", "-"], { stdin });
  await patch({ kind: "Namespace", name: namespace }, { metadata: { labels: null } });

  const byKind = Object.fromEntries(loadAll(stdin).map((object: Loose) => [object.kind, object]));
  const pod = byKind.CronJob.spec.jobTemplate.spec.template.spec;
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${pod.serviceAccountName}/token`;
  const { token } = (await api("POST", path, { spec: {} })).status;
  const access = { server: plane().server, ca: plane().ca, credentials: { token } };
  const name = `system:serviceaccount:${namespace}:${pod.serviceAccountName}`;
  await eventually(() => kubectl(["auth", "can-i", "get", "secrets", "-n", namespace, "--as", name]));
  const kubeconfig = kubeconfigFor(access, namespace);
  const account = { ...access, name, kubeconfig, auditStart: auditPosition(plane()) };
  return { namespace, account, byKind, command: pod.containers[0].command };
}

test("the CronJob's command follows a git repository with its Role, which has no right to spare", async () => {
  const { namespace, account, byKind, command } = await installExample();
  const [program, ...args] = command;
  expect(program).toBe("trueup");

  // git itself turns the example's address into the local one, and may use no other protocol.
  const repository = files();
  const env = {
    GIT_ALLOW_PROTOCOL: "file",
    GIT_CONFIG_COUNT: "1",
    GIT_CONFIG_KEY_0: `url.${pathToFileURL(repository)}.insteadOf`,
    GIT_CONFIG_VALUE_0: /https:\S+?\.git/.exec(args.join(" "))?.[0],
  };
  const tick = async () => ({ ...(await trueup(args, { as: account, env })) });
  const push = (objects: object[]) => {
    rmSync(join(repository, "k8s"), { recursive: true, force: true });
    return commitAll(files({ "k8s/web/all.yaml": objects }, repository));
  };
  const names = async (kind: string) =>
    (await list({ kind, namespace })).map(({ metadata }) => metadata.name);

  await push([configMap("a")]);
  expect(await tick()).toMatchObject(CLEAN);
  expect(await names("ConfigMap")).toContain("a");
  await fillHistory(`${namespace}/web`);

  await push(shop(1));
  expect(await tick()).toMatchObject(CLEAN);
  expect(await names("Deployment")).toEqual(["a", "b", "c"]);
  const printed = await trueup(
    ["rbac", "--name", "trueup", "-R", "-f", "k8s", "--stack", `${namespace}/web`],
    { cwd: repository },
  );
  const [serviceAccount, role, ...bindings] = loadAll(printed.stdout) as Loose[];
  expect([serviceAccount, role.metadata, builtInRules(role), ...bindings]).toEqual([
    byKind.ServiceAccount,
    byKind.Role.metadata,
    builtInRules(byKind.Role),
    byKind.RoleBinding,
  ]);
  expect(rightsIn(role.rules)).toEqual(expect.arrayContaining(rightsIn(byKind.Role.rules)));

  const commit = await push(shop(2));
  expect(await tick()).toMatchObject(CLEAN);
  expect((await get({ kind: "Service", namespace, name: "a" })).spec.ports[0].port).toBe(82);
  const history = await trueup(["history", "--stack", `${namespace}/web`, "-o", "json"]);
  expect(history.json.revisions).toContainEqual(expect.objectContaining({ commit, user: account.name }));

  await patch(
    { kind: "ConfigMap", namespace, name: "a" },
    { data: { by: "hand" } },
    { manager: "kubectl-edit" },
  );
  await push(shop(2, ["a", "b"]));
  expect(await tick()).toMatchObject(CLEAN);
  expect((await get({ kind: "ConfigMap", namespace, name: "a" })).data).toEqual({ version: "2" });
  expect(await names("Service")).toEqual(["a", "b"]);
  await eventually(async () => expect(await names("Deployment")).toEqual(["a", "b"]));

  const before = (await auditedRequests(account)).length;
  expect(await tick()).toMatchObject(CLEAN);
  expect((await auditedRequests(account)).slice(before).filter(({ write }) => write)).toEqual([]);

  // Two replicas, since quotas are listed only for more than one pod.
  await push([...shop(2, ["a"]), deployment("stuck", "web:3", 2)]);
  const stuck = await tick();
  expect(stuck).toMatchObject({ code: 1, stderr: expect.stringContaining("progress deadline") });
  expect(await names("Service")).toEqual(["a", "b"]);

  // trueup works around some refusals, so the log and not the exit code shows that the Role is enough.
  const requests = await auditedRequests(account);
  const refused = requests.filter(({ code }) => code === 403);
  expect
    .soft(refused.filter(({ uri }) => isBuiltInGroup(/^\/apis\/([^/]+)/.exec(uri)?.[1] ?? "")))
    .toEqual([]);
  // A server-side apply that creates is logged as a patch, and takes both rights.
  const used = new Set(
    requests.flatMap(({ verb, code, resource }) => [
      `${verb} ${resource}`,
      code === 201 && `create ${resource}`,
    ]),
  );
  expect(rightsIn(builtInRules(byKind.Role)).filter((right) => !used.has(right))).toEqual([]);
});
