import { describe, expect, test } from "vitest";
import { files, toYaml } from "../../support/cli.js";
import { create, eventually, freshNamespace, get, helm, list, patch } from "../../support/cluster.js";
import { startProxy } from "../../support/proxy.js";
import {
  amended,
  claim,
  configMap,
  contents,
  deployment,
  LAST_APPLIED,
  namesIn,
  object,
  PART_OF,
  secret,
  service,
  sideFor,
} from "./support.js";

const VALUE = "hunter2-hunter2";
const web = deployment("web", { env: [{ name: "A", value: "1" }] }, { replicas: 1 });
const password = secret("db", { stringData: { password: VALUE } });
const [a, b] = ["a", "b"].map((name) => configMap(name));
const app = [web, service("web"), password, a, b];
const ADOPT = "adopt --stack NS/s -y -o json";
const SET = "set --stack NS/s -y -o json";
const actions = ({ json }) =>
  json.changes.map(({ action, kind, name }) => `${action} ${kind}/${name}`).sort();
const ADOPTED = ["ConfigMap/a", "ConfigMap/b", "Deployment/web", "Secret/db", "Service/web"].map(
  (each) => `update ${each}`,
);

/** What a restart would change. It waits until the controllers have made their copies. */
function running(namespace) {
  return eventually(async () => {
    const [live, pods, endpoints] = await Promise.all([
      get({ kind: "Deployment", namespace, name: "web" }),
      list({ kind: "Pod", namespace }),
      get({ kind: "Endpoints", namespace, name: "web" }),
    ]);
    expect([live.status.observedGeneration, pods.length > 0, !!endpoints]).toEqual([
      live.metadata.generation,
      true,
      true,
    ]);
    const sets = await list({ kind: "ReplicaSet", namespace });
    return { spec: live.spec, uids: [live, ...sets, ...pods].map(({ metadata }) => metadata.uid) };
  });
}

/** Adopts, and then runs `set` with files that have lost the ConfigMap b. */
async function adoptThenSet(side, source, retired, wanted = app) {
  const before = await running(side.namespace);
  const adopted = await side.run(`${ADOPT} ${source}`);
  // Another test may delete its CRD between discovery and the list.
  const warnings = adopted.json.warnings.filter(
    ({ message }) => !/none of them is adopted: (\S+\.example\.com,? ?)+$/.test(message),
  );
  expect({ ...adopted.json, warnings }).toMatchObject({ outcome: "applied", errors: [], warnings: [] });
  expect(actions(adopted)).toEqual([...retired, ...ADOPTED]);
  expect(adopted.stdout).not.toContain(Buffer.from(VALUE).toString("base64"));
  expect(await running(side.namespace)).toEqual(before);

  const set = await side.run(SET, wanted.slice(0, -1));
  expect(actions(set).filter((each) => !each.startsWith("update"))).toEqual(["delete ConfigMap/b"]);
  expect(await namesIn(side.namespace)).toEqual(["a"]);
  expect(await running(side.namespace)).toEqual(before);
}

async function install(namespace, objects, revisions = 1) {
  const chart = files({
    "Chart.yaml": { apiVersion: "v2", name: "web", version: "1.0.0" },
    "templates/all.yaml": toYaml(objects),
  });
  for (let i = 0; i < revisions; i++) await helm(["upgrade", "--install", "web", chart, "-n", namespace]);
}

describe("adopt", () => {
  test.concurrent("takes a Helm release over, and Helm forgets it", async () => {
    const side = await sideFor("trueup");
    await install(side.namespace, app, 2);
    const { annotations, labels, namespace } = (
      await get({ kind: "Secret", namespace: side.namespace, name: "db" })
    ).metadata;
    const copy = await create(secret("copy", { metadata: { annotations, labels, namespace } }));
    const revisions = [1, 2].map((number) => `delete Secret/sh.helm.release.v1.web.v${number}`);
    await adoptThenSet(side, "--helm-release web", revisions);
    expect((await helm(["list", "-q", "-n", namespace])).stdout).toBe("");
    expect(await get(copy)).toEqual(copy);
    expect((await get({ kind: "ConfigMap", namespace, name: "a" })).metadata.annotations).not.toHaveProperty([
      "meta.helm.sh/release-name",
    ]);
  });

  test.concurrent.each(["--server-side=false", "--server-side"])(
    "takes a kubectl ApplySet over (%s)",
    async (how) => {
      const side = await sideFor("trueup");
      await side.kubectl(`apply -n NS --prune --applyset=old ${how}`, app);
      const { labels, namespace } = (await get({ kind: "ConfigMap", namespace: side.namespace, name: "a" }))
        .metadata;
      const copy = await create(secret("copy", { metadata: { labels, namespace } }), {
        manager: "kube-controller-manager",
      });
      await adoptThenSet(side, "--applyset old", ["delete Secret/old"]);
      expect(await get(copy)).toEqual(copy);
    },
  );

  test.concurrent("takes what a selector finds, but not the Pods and Endpoints that share its label", async () => {
    const side = await sideFor("trueup");
    const labelled = app.map((each) => amended(each, { labels: { app: "web" } }));
    await side.kubectl("apply -n NS", labelled);
    await adoptThenSet(side, "-l app=web", [], labelled);
  });

  test.concurrent("keeps hand edits, which the next set then removes", async () => {
    const side = await sideFor("trueup");
    await side.kubectl("apply -n NS", side.labelled(web, service("web")));
    await side.kubectl("set image -n NS deployment/web main=web:hotfix");
    const image = async () =>
      (await contents(side.namespace, ["Deployment"]))[0].spec.template.spec.containers[0].image;
    expect((await side.run(`${ADOPT} -l set=NS`)).code).toBe(0);
    expect(await image()).toBe("web:hotfix");
    await side.run(SET, [web]);
    expect(await image()).toBe("web:1");
  });

  test.concurrent("leaves what admission and controllers added to them, so that the same files change nothing", async () => {
    const side = await sideFor("trueup");
    const containers = [{ name: "main", image: "web:1", volumeMounts: [{ name: "v", mountPath: "/v" }] }];
    const spec = { restartPolicy: "Never", containers, volumes: [{ name: "v", emptyDir: {} }] };
    const objects = side.labelled(
      object("v1", "Pod", "pod", { spec }),
      object("batch/v1", "Job", "job", { spec: { template: { spec } } }),
      service("web", { type: "NodePort" }),
      claim("data"),
    );
    await eventually(async () =>
      expect(await namesIn(side.namespace, "ServiceAccount")).toEqual(["default"]),
    );
    await side.kubectl("apply -n NS", objects);
    expect((await side.run(`${ADOPT} -l set=NS`)).json.summary).toMatchObject({ update: 4 });
    expect((await side.run(SET, objects)).json.summary).toMatchObject({ unchanged: 4 });
  });

  test.concurrent("names what may be an operator's copy, and leaves other namespaces to -A", async () => {
    const side = await sideFor("trueup");
    const [{ namespace }, other] = [side, await freshNamespace()];
    await side.kubectl("apply", side.labelled(amended(a, { namespace }), amended(b, { namespace: other })));
    await create(configMap("copy", {}, { namespace, labels: { set: namespace } }), { manager: "operator" });
    const near = await side.run(`${ADOPT} -l set=NS`);
    expect(actions(near)).toEqual(["update ConfigMap/a"]);
    expect(near.stderr).toContain(`ConfigMap ${namespace}/copy is not adopted`);
    expect(actions(await side.run(`${ADOPT} -l set=NS -A`))).toEqual(["update ConfigMap/b"]);
    expect(actions(await side.run("delete --stack NS/s --dry-run -o json"))).toHaveLength(2);
  });

  test.concurrent("writes nothing without consent, or over another tool's claim", async () => {
    const side = await sideFor("trueup");
    await install(side.namespace, [amended(a, { labels: { app: "web" } })]);
    const before = await contents(side.namespace);
    const unasked = await side.run("adopt --stack NS/s --helm-release web");
    expect(unasked).toMatchObject({ code: 3, stdout: expect.stringContaining("sh.helm.release.v1.web.v1") });
    const claimed = await side.run(`${ADOPT} -l app=web`);
    expect([claimed.code, claimed.json.changes[0].blockedBy[0].guard]).toEqual([3, "takeover"]);
    for (const source of ["--helm-release none", "--applyset none", "-l app=none"])
      expect((await side.run(`${ADOPT} ${source}`)).json, source).toMatchObject({
        outcome: "failed",
        errors: [{ code: "input" }],
      });
    expect(await contents(side.namespace)).toEqual(before);
  });

  test("retires the old parent only once everything else has succeeded", async () => {
    const side = await sideFor("trueup");
    await side.kubectl("apply -n NS --prune --applyset=old", [a, service("web")]);
    const as = await startProxy(({ write, path }) =>
      write && path.includes("services") ? { status: 403 } : "pass",
    );
    expect((await side.run(`${ADOPT} --applyset old`, undefined, { as })).code).toBe(1);
    expect(await namesIn(side.namespace, "Secret")).toContain("old");
    expect(actions(await side.run(`${ADOPT} --applyset old`))).toEqual([
      "delete Secret/old",
      "update Service/web",
    ]);
  });
});

describe("eject", () => {
  test.concurrent.each(["--server-side=false", "--server-side"])(
    "lets kubectl change, remove and prune (%s)",
    async (how) => {
      const side = await sideFor("trueup");
      const { namespace } = side;
      const role = object("rbac.authorization.k8s.io/v1", "ClusterRole", "NS");
      const kept = configMap("kept", {}, { annotations: { "trueup/keep": "true" } });
      await side.run(SET, [
        web,
        service("web"),
        password,
        configMap("a", { a: "1", gone: "1" }),
        b,
        kept,
        role,
      ]);
      await patch(
        { kind: "ConfigMap", namespace, name: "a" },
        { data: { hand: "made" } },
        { manager: "kubectl-edit" },
      );
      const before = await running(namespace);

      const { json } = await side.run("eject --stack NS/s -y -o json");
      expect(json).toMatchObject({ outcome: "applied", summary: { create: 1, untrack: 7, delete: 0 } });
      expect(await namesIn(namespace, "Secret")).toEqual(["db", "s"]);
      expect(JSON.stringify((await contents(namespace)).map(({ metadata }) => metadata))).not.toContain(
        "trueup/member",
      );
      const { annotations } = (await get({ kind: "Secret", namespace, name: "db" })).metadata;
      expect(Object.keys(JSON.parse(annotations[LAST_APPLIED]))).toEqual(["apiVersion", "kind", "metadata"]);

      const { code, stdout, stderr } = await side.kubectl(`apply -n NS --prune --applyset=s ${how}`, [
        web,
        service("web"),
        password,
        configMap("a", { a: "2" }),
      ]);
      expect(code, stderr).toBe(0);
      expect(stdout.match(/^\S+(?= pruned)/gm).sort()).toEqual([
        `clusterrole.rbac.authorization.k8s.io/${namespace}`,
        "configmap/b",
      ]);
      expect((await get({ kind: "ConfigMap", namespace, name: "a" })).data).toEqual({ a: "2", hand: "made" });
      expect(await namesIn(namespace)).toEqual(["a", "kept"]);
      expect(await running(namespace)).toEqual(before);
    },
  );

  test.concurrent("refuses a parent's name that is taken, asks first, and can be undone by adopt", async () => {
    const side = await sideFor("trueup");
    const objects = [a, secret("s", {})];
    await side.run(SET, objects);
    const before = await contents(side.namespace);
    expect(await side.run("eject --stack NS/s -y")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("--applyset"),
    });
    expect((await side.run("eject --stack NS/s --applyset configmaps/set")).code).toBe(3);
    expect(await contents(side.namespace)).toEqual(before);

    await side.run("eject --stack NS/s --applyset configmaps/set -y");
    const [member, parent] = await Promise.all(
      ["a", "set"].map((name) => get({ kind: "ConfigMap", namespace: side.namespace, name })),
    );
    expect(member.metadata.labels[PART_OF]).toBe(parent.metadata.labels["applyset.kubernetes.io/id"]);
    await side.run(`${ADOPT} --applyset configmaps/set`);
    expect(actions(await side.run(SET, objects))).toEqual([]);
    expect(await namesIn(side.namespace)).toEqual(["a"]);
  });
});
