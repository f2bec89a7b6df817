// A stack with webhooks on loopback, each for the stack's namespace alone.

import { once } from "node:events";
import { createServer } from "node:https";
import { json } from "node:stream/consumers";
import {
  api,
  create,
  eventually,
  get,
  list,
  patch,
  patchStatus,
  plane,
  remove,
  uniqueName,
} from "../../support/cluster.js";
import { configMap, Site, service, workload } from "../safety/support.js";

export const MODES = ["set", "merge"];
export const wave = (number) => ({ annotations: { "argocd.argoproj.io/sync-wave": `${number}` } });
export const order = ({ changes }) => changes.map(({ action, name }) => `${action} ${name}`);
export const unverified = ({ changes }) => changes.filter((each) => each.unverified).map(({ name }) => name);

export const exposed = (name, nodePort, more = {}) =>
  service(name, {}, { type: "NodePort", ports: [{ port: 80, nodePort }], ...more });

export const ingress = (name, hosts, metadata = {}) => ({
  apiVersion: "networking.k8s.io/v1",
  kind: "Ingress",
  metadata: { name, ...metadata },
  spec: { rules: [hosts].flat().map((host) => ({ host })) },
});

/** Without replicas it is ready as soon as its controller has seen it. */
export const backend = (tag, metadata = {}, replicas = 0) =>
  workload("Deployment", "backend", metadata, { replicas }, { image: `backend:${tag}` });

const RBAC = "rbac.authorization.k8s.io";
export const role = (name, resources) => ({
  apiVersion: `${RBAC}/v1`,
  kind: "Role",
  metadata: { name },
  rules: [{ apiGroups: ["*"], resources, verbs: ["*"] }],
});
export const binding = (name, roleName, user) => ({
  apiVersion: `${RBAC}/v1`,
  kind: "RoleBinding",
  metadata: { name },
  roleRef: { apiGroup: RBAC, kind: "Role", name: roleName },
  subjects: [{ apiGroup: RBAC, kind: "User", name: user }],
});

export class Stack {
  static async fresh(mode, onTestFinished) {
    const stack = Object.assign(new Stack(), { mode, site: await Site.fresh(), onTestFinished });
    // Node ports are cluster-wide.
    onTestFinished(async () => {
      for (const { metadata } of await list({ kind: "Service", namespace: stack.namespace }))
        await remove(stack.site.at(metadata.name, "Service"));
    });
    return stack;
  }

  get namespace() {
    return this.site.namespace;
  }

  plan(objects, options = {}) {
    return this.site.plan(objects, { mode: this.mode, ...options });
  }

  run(objects, options = {}, more = {}) {
    return this.site.run(objects, { mode: this.mode, ...options }, { timeoutMs: 60_000, ...more });
  }

  get(name, kind) {
    return get(this.site.at(name, kind));
  }

  async names(kind) {
    return (await list({ kind, namespace: this.namespace })).map(({ metadata }) => metadata.name).sort();
  }

  /** A configuration whose server denies with the text that `judge` returns, and hangs up if that is "down". */
  async webhook(
    resources,
    judge,
    { kind = "Validating", operations = ["CREATE", "UPDATE"], serving = plane().serving } = {},
  ) {
    const server = createServer(serving, async (request, response) => {
      const { request: review, ...type } = await json(request);
      const isJudged = review.resource.resource !== "podtemplates";
      const message =
        review.name === "loaded"
          ? "loaded"
          : isJudged && (await judge(review.object ?? review.oldObject, review));
      if (message === "down") return response.writeHead(500).end();
      const answer = { uid: review.uid, allowed: !message, status: message ? { message } : undefined };
      response
        .setHeader("content-type", "application/json")
        .end(JSON.stringify({ ...type, response: answer }));
    });
    // The API server does not repeat a call whose idle connection was closed under it.
    server.keepAliveTimeout = 0;
    await once(server.listen(0, "127.0.0.1"), "listening");
    const name = uniqueName("hook");
    const configuration = {
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: `${kind}WebhookConfiguration`,
      metadata: { name },
      webhooks: [
        {
          name: `${name}.example.com`,
          admissionReviewVersions: ["v1"],
          sideEffects: "None",
          clientConfig: { url: `https://127.0.0.1:${server.address().port}`, caBundle: btoa(plane().ca) },
          namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": this.namespace } },
          rules: [
            // A namespaceSelector does not spare cluster-scoped objects.
            { apiGroups: ["*"], apiVersions: ["*"], resources, operations, scope: "Namespaced" },
            { apiGroups: [""], apiVersions: ["v1"], resources: ["podtemplates"], operations: ["CREATE"] },
          ].filter((_, index) => index === 0 || !resources.includes("*")),
        },
      ],
    };
    this.onTestFinished(async () => {
      if (await get(configuration)) await remove(configuration);
      server.close().closeAllConnections();
    });
    return configuration;
  }

  /** A webhook of the stack. It answers unless the Deployment `backend` has the tag 1. */
  ownWebhook(resources, options) {
    const image = async () =>
      (await this.get("backend", "Deployment"))?.spec.template.spec.containers[0].image;
    return this.webhook(
      resources,
      async () => ((await image()) === "backend:1" ? "down" : undefined),
      options,
    );
  }

  async foreignWebhook(resources, judge) {
    await create(await this.webhook(resources, judge));
    await this.loaded();
  }

  /** Waits until the server calls a webhook of this namespace, or with `false` until it calls none. */
  loaded(wanted = true) {
    const template = { spec: { containers: [{ name: "a", image: "a" }] } };
    const path = `/api/v1/namespaces/${this.namespace}/podtemplates?dryRun=All`;
    return eventually(() =>
      api("POST", path, { metadata: { name: "loaded" }, template }).then(
        () => !wanted,
        () => wanted,
      ),
    );
  }

  /** Admission that lets only one Ingress have a host. */
  uniqueHosts(words = (host, holder) => `host "${host}" is already defined in ingress ${holder}`) {
    return this.foreignWebhook(["ingresses"], async ({ metadata, spec }, { dryRun }) => {
      if (metadata.labels?.refuse === "always" || (metadata.labels?.refuse && !dryRun))
        return "the label is not allowed";
      for (const other of await list({ kind: "Ingress", namespace: this.namespace })) {
        const rule = spec.rules.find(({ host }) => other.spec.rules.some((each) => each.host === host));
        if (rule && other.metadata.name !== metadata.name)
          return words(rule.host, `${this.namespace}/${other.metadata.name}`);
      }
    });
  }

  /** Makes the backend's webhook stop answering. */
  breakBackend() {
    return patch(this.site.at("backend", "Deployment"), [
      { op: "replace", path: "/spec/template/spec/containers/0/image", value: "backend:1" },
    ]);
  }

  /** Stands in for the kubelet, and says whether there is a pod. */
  async podsStart() {
    const pods = await list({ kind: "Pod", namespace: this.namespace });
    const running = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
    // A rollout may have deleted the pod, and a dead webhook may refuse the write.
    for (const { metadata } of pods.filter(({ status }) => status.phase !== "Running"))
      await patchStatus(this.site.at(metadata.name, "Pod"), running).catch(() => {});
    return pods.length > 0;
  }

  backendComes() {
    return eventually(() => this.podsStart());
  }
}

export const FORCE = { forceConflicts: true };

/** A stack whose webhook has answered once, and is down now. */
export async function withDeadWebhook(mode, onTestFinished, resources, more = [], options = {}) {
  const stack = await Stack.fresh(mode, onTestFinished);
  const hook = await stack.ownWebhook(resources, options);
  await stack.run([backend(0), configMap("settings"), hook, ...more]);
  await stack.loaded();
  await stack.breakBackend();
  return { stack, hook };
}
