// Pairs of valid inputs. kubectl can get from any to any other, if only by deleting and creating, so trueup has to.

import fc from "fast-check";
import { expect, test } from "vitest";
import { Client } from "../../../src/cluster/client.js";
import { discover } from "../../../src/cluster/discovery.js";
import {
  create,
  eventually,
  get,
  grant,
  limitedUser,
  patch,
  patchStatus,
  remove,
} from "../../support/cluster.js";
import { execute } from "../../support/engine.js";
import { claim, configMap, connectAs, customKind, service, workload } from "../safety/support.js";
import { backend, binding, exposed, ingress, role, Stack, wave } from "./support.js";

const NAMES = ["a", "b", "c"];
const optional = (...values) => fc.constantFrom(undefined, ...values);
const input = fc.record({
  /** Who has the first and the second node port, and the first and the second host. */
  ports: fc.shuffledSubarray(NAMES, { minLength: 1, maxLength: 2 }),
  hosts: fc.shuffledSubarray(NAMES, { minLength: 1, maxLength: 2 }),
  webhook: optional("configmaps", "configmaps,secrets", "configmaps,secrets,deployments,services"),
  wanting: optional({}, wave(1)),
  lateKind: fc.boolean(),
  role: fc.constantFrom("one", "two"),
  usesRole: fc.boolean(),
  widget: fc.constantFrom("v1", "v2"),
  probe: fc.boolean(),
});
const pair = fc.record({
  mode: fc.constantFrom("set", "merge"),
  from: input,
  to: input,
  dies: fc.boolean(),
  grows: fc.boolean(),
});
const SEED = Number(process.env.SEED ?? 14);
const PAIRS = fc.sample(pair, { seed: SEED, numRuns: Number(process.env.PAIRS ?? 5) });

/** The Role in the stack is the runner's only right to PodTemplates. */
const OUTSIDE = [
  {
    apiGroups: [""],
    resources: ["secrets", "configmaps", "services", "persistentvolumeclaims"],
    verbs: ["*"],
  },
  {
    apiGroups: ["apps", "networking.k8s.io", "rbac.authorization.k8s.io", "admissionregistration.k8s.io"],
    resources: ["*"],
    verbs: ["*"],
  },
];

/** Runs with the flags that trueup asks for, and with no others. */
async function runAsAsked(site, objects, mode) {
  const options = { mode, allow: [], forceConflicts: false };
  for (let failures = 0; ; ) {
    const shown = await site.plan(objects, options).catch((error) => error);
    const { changes = [], message = "" } = shown;
    const blocks = changes.flatMap(({ blockedBy }) => blockedBy.map(({ allow }) => allow));
    const flags = [...blocks, ...(message.match(/--allow \S+/g) ?? [])].filter(
      (flag) => !options.allow.includes(flag),
    );
    if (flags.length === 0) {
      if (shown instanceof Error) throw shown;
      // Validating webhooks are called side by side, so a second plan could meet another one's refusal.
      const { outcome, plan } = await execute(shown, { unattended: true, timeoutMs: 60_000 }).catch(
        (error) => {
          // A webhook that is down can hide another one's refusal, which the next run then meets in its plan.
          if (
            failures++ > 0 ||
            error.code !== "server" ||
            !error.plan?.changes.some(({ unverified }) =>
              /does not answer|deleted first|out of the way/.test(unverified),
            )
          )
            throw error;
          return error;
        },
      );
      if (outcome && !plan) return;
    }
    options.forceConflicts ||= flags.includes("--force-conflicts");
    options.allow.push(...flags.filter((flag) => flag !== "--force-conflicts"));
  }
}

function widgets() {
  const { crd, gadget } = customKind();
  const version = (name, properties) => ({
    name,
    served: true,
    storage: name === "v2",
    schema: { openAPIV3Schema: { type: "object", properties: { spec: { type: "object", properties } } } },
  });
  const a = { type: "string" };
  crd.spec.versions = [version("v1", { a }), version("v2", { a, mode: { type: "string" } })];
  const widget = (name, a) => ({
    ...gadget("widget"),
    apiVersion: `${crd.spec.group}/${name}`,
    spec: name === "v2" ? { a, mode: "strict" } : { a },
  });
  return { crd, widget };
}

test.concurrent.for(PAIRS.map((each, index) => ({ ...each, index })))(
  `seed ${SEED}, pair $index: the second input is reached from the first`,
  async ({ mode, from, to, dies, grows, index }, { onTestFinished }) => {
    const stack = await Stack.fresh(mode, onTestFinished);
    const { namespace, site } = stack;
    const [late, versioned] = [customKind(), widgets()];
    const storageClass = {
      apiVersion: "storage.k8s.io/v1",
      kind: "StorageClass",
      metadata: { name: namespace },
      provisioner: "example.com/none",
      allowVolumeExpansion: true,
    };
    const user = await limitedUser(namespace, []);
    const [hook] = await Promise.all([
      stack.ownWebhook(["configmaps"]),
      grant(user, [
        ...OUTSIDE,
        { apiGroups: [late.crd.spec.group, versioned.crd.spec.group], resources: ["*"], verbs: ["*"] },
      ]),
      create(versioned.crd),
      create(storageClass),
      stack.uniqueHosts(),
      stack.foreignWebhook(
        ["configmaps"],
        async ({ metadata }) =>
          metadata.name === "wanting" && !(await stack.get("wanted", "Service")) && "no Service",
      ),
    ]);

    let running = from.lateKind || to.lateKind;
    const controllers = (async () => {
      while (running) {
        if (await stack.get("template", "ConfigMap")) return create(late.crd);
        await new Promise((resolve) => setTimeout(resolve, 200));
      }
    })();
    onTestFinished(async () => {
      running = false;
      await controllers;
      for (const each of [late.crd, versioned.crd, storageClass]) if (await get(each)) await remove(each);
    });

    const objectsOf = (given, tag) => {
      const rules = [{ ...hook.webhooks[0].rules[0], resources: given.webhook?.split(",") }];
      const livenessProbe = given.probe ? { httpGet: { port: 80 } } : undefined;
      const template = { spec: { containers: [{ name: "a", image: `a:${tag}` }] } };
      return [
        configMap("settings", `${tag}`),
        backend(tag),
        workload("Deployment", "web", {}, { replicas: 0 }, { livenessProbe }),
        claim("store", {}, { storageClassName: namespace }),
        versioned.widget(given.widget, `${tag}`),
        role(given.role, ["podtemplates"]),
        binding("own", given.role, user.name),
        ...given.ports.map((name, slot) => exposed(name, 30042 + 2 * (index % 22) + slot)),
        ...given.hosts.map((name, slot) => ingress(name, `${slot}.example.com`)),
        ...(given.webhook ? [{ ...hook, webhooks: [{ ...hook.webhooks[0], rules }] }] : []),
        ...(given.wanting ? [configMap("wanting", "1", given.wanting), service("wanted")] : []),
        ...(given.lateKind ? [configMap("template"), late.gadget("constraint", wave(1))] : []),
        ...(given.usesRole
          ? [{ apiVersion: "v1", kind: "PodTemplate", metadata: { name: "t" }, template }]
          : []),
      ].map((each) => JSON.parse(JSON.stringify(each)));
    };

    // A new kind is served a moment before discovery has all its versions.
    const client = new Client(await site.connection());
    await eventually(async () => {
      const discovery = await discover(client);
      return ["v1", "v2"].every((name) => discovery.exact(`${versioned.crd.spec.group}/${name}`, "Gadget"));
    });
    await runAsAsked(site, objectsOf(from, 0), mode);
    const container = "/spec/template/spec/containers/0";
    if (from.probe)
      await patch(
        site.at("web", "Deployment"),
        [{ op: "add", path: `${container}/livenessProbe/initialDelaySeconds`, value: 9 }],
        { manager: "injector" },
      );
    if (grows) {
      const store = site.at("store", "PersistentVolumeClaim");
      await patchStatus(store, { phase: "Bound", capacity: { storage: "8Ti" } });
      await patch(store, { spec: { resources: { requests: { storage: "8Ti" } } } }, { manager: "resizer" });
    }
    if (dies) await stack.breakBackend();

    const { uid } = (await stack.get("store", "PersistentVolumeClaim")).metadata;
    const wanted = objectsOf(to, 2);
    await runAsAsked(site.over(await connectAs(user)), wanted, mode);
    expect((await stack.plan(wanted, { refresh: true })).changes).toEqual([]);
    expect(await stack.names("Ingress")).toEqual(to.hosts.toSorted());
    expect([await stack.names("Role"), await stack.names("RoleBinding")]).toEqual([[to.role], ["own"]]);
    expect((await stack.get("store", "PersistentVolumeClaim")).metadata.uid).toBe(uid);
  },
);
