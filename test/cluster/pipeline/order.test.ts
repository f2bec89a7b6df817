import { once } from "node:events";
import { createServer } from "node:https";
import { json as readJson } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { auditedTrueup, startTrueup } from "../../support/cli.js";
import {
  create,
  eventually,
  get,
  limitedUser,
  list,
  patchStatus,
  plane,
  uniqueName,
} from "../../support/cluster.js";
import { actions, configMap, customKind, deployment, freshStack } from "../../support/samples.js";

const RBAC = "rbac.authorization.k8s.io";
const wave = (number: number) => ({ annotations: { "argocd.argoproj.io/sync-wave": String(number) } });
const after = (...references: string[]) => ({
  annotations: { "config.kubernetes.io/depends-on": references.join(",") },
});

function job(name: string, metadata: object) {
  const spec = { restartPolicy: "Never", containers: [{ name: "main", image: "example.invalid/migrate:1" }] };
  return {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name, ...metadata },
    spec: { backoffLimit: 0, template: { spec } },
  };
}

/** No kubelet runs, so the test ends the pod, and the real controller does the rest. */
async function endPodOf(namespace: string, label: string, phase: string) {
  const pod = await eventually(async () => (await list({ kind: "Pod", namespace }, label))[0] ?? false);
  const conditions = [{ type: "Ready", status: phase === "Running" ? "True" : "False" }];
  await patchStatus(pod, { phase, conditions });
}

describe.concurrent("what cannot be judged yet", () => {
  test("is judged once its CRD is written, before anything else is", async () => {
    const { run, names } = await freshStack();
    const { definition, instance } = customKind();
    const { code, json } = await run("set", [configMap("a"), instance("w", { size: "large" }), definition()]);
    expect([code, json.errors[0].message]).toEqual([1, expect.stringContaining("size")]);
    expect(json.changes.map(({ kind, state }) => `${kind} ${state}`)).toContain("ConfigMap skipped");
    expect(await names()).toEqual([]);
  });

  test.each(["set", "merge"])(
    "%s: an instance can use a field and a version that its CRD gains in the same run",
    async (verb) => {
      const { run, namespace } = await freshStack();
      const { definition, instance } = customKind();
      await run(verb, [definition(), instance("w")]);
      const target = { ...instance("w"), namespace, name: "w" };
      const { metadata } = await get(target);
      const wider = { size: { type: "integer" }, colour: { type: "string" } };
      const widened = await run(verb, [definition(wider), instance("w", { size: 1, colour: "red" })]);
      expect(widened.json).toMatchObject({
        outcome: "applied",
        changes: [{}, { unverified: "needs its CRD first", fields: [{ path: "spec.colour" }] }],
      });

      const moved = [definition(wider, ["v1", "v2"]), instance("w", { size: 2, colour: "red" }, "v2")];
      expect((await run(verb, moved)).json).toMatchObject({
        errors: [],
        summary: { update: 2, delete: 0 },
      });
      expect(await get(target)).toMatchObject({
        metadata: { uid: metadata.uid },
        spec: { size: 2, colour: "red" },
      });
      expect((await run("plan", moved, ["--refresh"])).json.changes).toEqual([]);
    },
  );

  test("a limited user can bind a Role that the same run creates", async () => {
    const { run, namespace } = await freshStack();
    const role = {
      apiVersion: `${RBAC}/v1`,
      kind: "Role",
      metadata: { name: "r" },
      rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }],
    };
    const binding = {
      apiVersion: `${RBAC}/v1`,
      kind: "RoleBinding",
      metadata: { name: "b" },
      roleRef: { apiGroup: RBAC, kind: "Role", name: "r" },
    };
    const { json } = await run("set", [binding, configMap("a"), role], [], {
      as: await limitedUser(namespace, "admin"),
    });
    expect(json).toMatchObject({
      outcome: "applied",
      changes: [{ name: "r" }, { name: "a" }, { name: "b", unverified: expect.stringContaining("Role") }],
    });
  });

  test("a Pod can use an account, and objects the room in a quota, that the same run brings", async () => {
    const { run, namespace } = await freshStack();
    const quota = (count: number) => ({
      apiVersion: "v1",
      kind: "ResourceQuota",
      metadata: { name: "q" },
      spec: { hard: { pods: String(count) } },
    });
    await run("set", [quota(0)]);
    await eventually(async () =>
      expect((await get({ kind: "ResourceQuota", namespace, name: "q" })).status.used).toBeDefined(),
    );
    const account = { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "bot" } };
    const spec = {
      serviceAccountName: "bot",
      containers: [{ name: "main", image: "example.invalid/web:1" }],
    };
    const { json } = await run("set", [
      { apiVersion: "v1", kind: "Pod", metadata: { name: "p" }, spec },
      account,
      quota(1),
    ]);
    expect(json).toMatchObject({ outcome: "applied", summary: { create: 2, update: 1 } });
    expect(await get({ kind: "Pod", namespace, name: "p" })).toBeDefined();
  });
});

describe.concurrent("waves and dependencies", () => {
  test.each([
    ["a sync-wave", () => wave(1)],
    ["depends-on", (namespace) => after(`batch/namespaces/${namespace}/Job/migrate`)],
  ])("with %s, a migration Job finishes before its Deployment changes", async (_, later) => {
    const { run, argsFor, namespace } = await freshStack();
    const image = async () =>
      (await get({ kind: "Deployment", namespace, name: "web" })).spec.template.spec.containers[0].image;
    await run("set", [deployment("web", "web:1")]);
    const running = startTrueup(
      argsFor("set", [deployment("web", "web:2", later(namespace)), job("migrate", {})]),
    );
    await eventually(() => running.output.stderr.includes("Job") && true);
    expect(await image()).toBe("web:1");
    await endPodOf(namespace, "job-name=migrate", "Succeeded");
    expect((await running.done).code).toBe(0);
    expect(await image()).toBe("web:2");
  });

  test("a Job that fails ends the run, and holds back the next wave on later runs too", async () => {
    const { run, namespace, names } = await freshStack();
    const objects = [configMap("later"), job("migrate", wave(-1))];
    const first = run("set", objects);
    await endPodOf(namespace, "job-name=migrate", "Failed");
    for (const { code, json } of [await first, await run("set", objects)]) {
      expect([code, json.errors[0].message]).toEqual([1, expect.stringMatching(/Job .*migrate failed/)]);
    }
    expect(await names()).toEqual([]);
  });

  test("a cycle is an error that shows the cycle", async () => {
    const { run, namespace } = await freshStack();
    const on = (name: string) => after(`/namespaces/${namespace}/ConfigMap/${name}`);
    const { code, json } = await run("plan", [
      configMap("tail", {}, on("a")),
      configMap("a", {}, on("b")),
      configMap("b", {}, on("a")),
    ]);
    const cycle = ["a", "b", "a"].map((name) => `ConfigMap ${namespace}/${name}`).join(" → ");
    expect([code, json.errors[0].message]).toEqual([1, expect.stringContaining(`cycle: ${cycle}`)]);
  });

  test("a dependency outside the input must exist, and malformed annotations are named", async () => {
    const { run, namespace } = await freshStack();
    const dependent = configMap("a", {}, after(`/namespaces/${namespace}/ConfigMap/theirs`));
    const { json } = await run("plan", [
      dependent,
      configMap("b", {}, after("web")),
      configMap("c", {}, wave(1.5)),
    ]);
    expect(json.errors.map(({ message }) => message).join("\n")).toMatch(
      /holds "web".*whole number.*neither in the input nor in the cluster/s,
    );
    await create(configMap("theirs", {}, { namespace }));
    expect((await run("set", [dependent])).code).toBe(0);
  });

  test("deletes come last, and in reverse", async () => {
    const { run, argsFor, namespace } = await freshStack();
    await run("set", [
      configMap("late", {}, after(`/namespaces/${namespace}/ConfigMap/early`)),
      configMap("early"),
      deployment("web"),
    ]);
    const { accepted } = await auditedTrueup([
      ...argsFor("set", [configMap("new")]),
      "--allow",
      "mass-delete",
    ]);
    const members = accepted.filter(({ resource }) => ["configmaps", "deployments"].includes(resource));
    expect(members.map(({ name }) => name)).toEqual(["new", "late", "web", "early"]);
  });
});

test("a stack that brings its own webhook waits for it before writing what it admits", async () => {
  const { argsFor, namespace } = await freshStack();
  const { group, definition, instance } = customKind();
  const patch = Buffer.from(JSON.stringify([{ op: "add", path: "/spec/size", value: 7 }])).toString("base64");
  const server = createServer(plane().serving, async (request, response) => {
    const {
      apiVersion,
      kind,
      request: { uid },
    } = await readJson(request);
    response.setHeader("content-type", "application/json");
    response.end(
      JSON.stringify({ apiVersion, kind, response: { uid, allowed: true, patchType: "JSONPatch", patch } }),
    );
  });
  // The port is held from the start, and only answers later.
  let up = false;
  let refused = 0;
  server.prependListener("connection", (socket) => up || (++refused && socket.destroy()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());

  const webhook = {
    name: `size.${group}`,
    clientConfig: {
      url: `https://127.0.0.1:${server.address().port}/`,
      caBundle: Buffer.from(plane().ca).toString("base64"),
    },
    rules: [
      { apiGroups: [group], apiVersions: ["v1"], resources: ["widgets"], operations: ["CREATE", "UPDATE"] },
    ],
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
  };
  const configuration = {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "MutatingWebhookConfiguration",
    metadata: { name: uniqueName() },
    webhooks: [webhook],
  };
  const running = startTrueup(
    argsFor("set", [instance("w", {}), configuration, definition(), deployment("operator")]),
  );
  await eventually(() => refused >= 2);
  up = true;
  const result = await running.done;
  expect(actions(result).map((line) => line.split(" ")[1])).toEqual([
    "CustomResourceDefinition",
    "Deployment",
    "MutatingWebhookConfiguration",
    "Widget",
  ]);
  expect((await get({ ...instance("w"), namespace, name: "w" })).spec).toEqual({ size: 7 });
});

test("the workload behind a webhook's Service is ready before what the webhook admits is written", async () => {
  const { argsFor, namespace } = await freshStack();
  const { group, definition, instance } = customKind();
  const service = {
    apiVersion: "v1",
    kind: "Service",
    metadata: { name: "hook" },
    spec: { selector: { app: "hook" }, ports: [{ port: 443 }] },
  };
  const webhook = {
    name: `check.${group}`,
    clientConfig: { service: { namespace, name: "hook" } },
    rules: [{ apiGroups: [group], apiVersions: ["*"], resources: ["*"], operations: ["CREATE"] }],
    failurePolicy: "Ignore",
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
  };
  const configuration = {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    metadata: { name: uniqueName() },
    webhooks: [webhook],
  };
  const running = startTrueup(
    argsFor("set", [instance("w"), configuration, definition(), service, deployment("hook")]),
  );
  await eventually(() => running.output.stderr.includes(`Deployment ${namespace}/hook (`));
  expect(await get({ ...instance("w"), namespace, name: "w" })).toBeUndefined();
  await endPodOf(namespace, "app=hook", "Running");
  expect((await running.done).json).toMatchObject({ outcome: "applied", summary: { create: 5 } });
});
