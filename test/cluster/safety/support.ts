// Small objects, the engine in process, and the record as an outsider reads it.

import { gunzipSync, gzipSync } from "node:zlib";
import { connect } from "../../../src/cluster/connect.js";
import type { Connection } from "../../../src/cluster/transport.js";
import type { PlanOptions } from "../../../src/core/plan/options.js";
import type { Plan } from "../../../src/core/plan/plan.js";
import type { ExecuteOptions } from "../../../src/engine/events.js";
import { files } from "../../support/cli.js";
import { freshNamespace, get, type Loose, list, patch, plane, uniqueName } from "../../support/cluster.js";
import { execute, plan, planDelete } from "../../support/engine.js";

const object = (apiVersion: string, kind: string, name: string, body: Loose, metadata: Loose): Loose => ({
  apiVersion,
  kind,
  metadata: { name, ...metadata },
  ...body,
});

export const configMap = (name: string, value = "1", metadata = {}) =>
  object("v1", "ConfigMap", name, { data: { value } }, metadata);
export const frozen = (name: string, value: string, metadata = {}) => ({
  ...configMap(name, value, metadata),
  immutable: true,
});
export const secret = (name: string, stringData: object, metadata = {}) =>
  object("v1", "Secret", name, { stringData }, metadata);
export const namespaceNamed = (name: string, metadata = {}) => object("v1", "Namespace", name, {}, metadata);
export const claimSpec = {
  accessModes: ["ReadWriteOnce"],
  storageClassName: "",
  resources: { requests: { storage: "7Ti" } },
};
export const claim = (name: string, metadata = {}, spec = {}) =>
  object("v1", "PersistentVolumeClaim", name, { spec: { ...claimSpec, ...spec } }, metadata);
export const service = (name: string, metadata = {}, spec = {}) =>
  object(
    "v1",
    "Service",
    name,
    { spec: { selector: { app: name }, ports: [{ port: 80 }], ...spec } },
    metadata,
  );

export const selectorless = (name: string, spec = {}) => service(name, {}, { selector: undefined, ...spec });

export const endpoints = (name: string, metadata = {}) =>
  object(
    "v1",
    "Endpoints",
    name,
    { subsets: [{ addresses: [{ ip: "192.0.2.1" }], ports: [{ port: 80 }] }] },
    metadata,
  );

export function workload(kind: string, name: string, metadata = {}, spec = {}, container = {}) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name, image: "none", ...container }] } };
  return object(
    "apps/v1",
    kind,
    name,
    { spec: { selector: { matchLabels: labels }, template, ...spec } },
    metadata,
  );
}

/** A new kind's CRD, and what makes its objects. */
export function customKind() {
  const group = `${uniqueName("safety")}.example.com`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const spec = {
    group,
    scope: "Namespaced",
    names: { kind: "Gadget", plural: "gadgets" },
    versions: [{ name: "v1", served: true, storage: true, schema }],
  };
  return {
    crd: object("apiextensions.k8s.io/v1", "CustomResourceDefinition", `gadgets.${group}`, { spec }, {}),
    gadget: (name: string, metadata = {}) => object(`${group}/v1`, "Gadget", name, {}, metadata),
  };
}

export const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }: Loose, controller = false) => ({
  ownerReferences: [{ apiVersion, kind, name, uid, controller }],
});

export const manifestsOf = (objects: readonly Loose[]) =>
  objects.map((each, index) => ({ object: each, source: { file: "all.yaml", line: index + 1 } }));

export function connectAs({ kubeconfig }: { kubeconfig: string } = plane(), concurrency?: number) {
  return connect({ kubeconfig, concurrency }, { env: {}, cwd: files(), interactive: false });
}

/** One connection for each control plane. */
const admins = new Map<string, Promise<Connection>>();

/** One stack, driven without starting the command. */
export class Site {
  readonly namespace: string;
  readonly name: string;
  readonly stack: string;
  readonly #connection: Connection | undefined;

  constructor(namespace: string, name = "s", connection?: Connection) {
    this.namespace = namespace;
    this.name = name;
    this.stack = `${namespace}/${name}`;
    this.#connection = connection;
  }

  static async fresh(): Promise<Site> {
    return new Site(await freshNamespace("safety"));
  }

  over(connection: Connection): Site {
    return new Site(this.namespace, this.name, connection);
  }

  async connection(): Promise<Connection> {
    const admin = admins.get(plane().kubeconfig) ?? connectAs();
    admins.set(plane().kubeconfig, admin);
    return this.#connection ?? admin;
  }

  async plan(objects: readonly Loose[], options: PlanOptions = {}, lockTimeoutMs = 0): Promise<Plan> {
    return plan(
      await this.connection(),
      manifestsOf(objects),
      { stack: this.stack, ...options },
      { lockTimeoutMs },
    );
  }

  async run(objects: readonly Loose[], options: PlanOptions = {}, more: ExecuteOptions = {}): Promise<Plan> {
    return execute(await this.plan(objects, options), { unattended: true, ...more });
  }

  async delete(options: PlanOptions = {}): Promise<Plan> {
    const planned = await planDelete(
      await this.connection(),
      { stack: this.stack, ...options },
      { lockTimeoutMs: 0 },
    );
    return execute(planned, { unattended: true });
  }

  /** The arguments of the command that sets these objects. */
  args(objects: readonly Loose[], ...more: string[]): string[] {
    return ["set", "-f", files({ "all.yaml": objects }), "--stack", this.stack, "--yes", ...more];
  }

  at(name: string, kind = "ConfigMap") {
    return { kind, namespace: this.namespace, name };
  }

  get record() {
    return this.at(`trueup.${this.name}`, "Secret");
  }

  /** The value of each ConfigMap in the namespace, whoever made it. */
  async values(): Promise<Record<string, string>> {
    const all = await list({ kind: "ConfigMap", namespace: this.namespace });
    const made = all.filter(({ metadata }) => metadata.name !== "kube-root-ca.crt");
    return Object.fromEntries(made.map(({ metadata, data }) => [metadata.name, data?.value]));
  }

  secrets(): Promise<Loose[]> {
    return list({ kind: "Secret", namespace: this.namespace });
  }

  async index(): Promise<Loose> {
    return unpacked((await get(this.record)).data.index);
  }

  async members(): Promise<string[]> {
    return (await this.index()).members.map(({ name }: Loose) => name).sort();
  }

  async editIndex(edit: (index: Loose) => Loose): Promise<void> {
    await patch(this.record, { data: { index: packed(edit(await this.index())) } });
  }

  async lock(): Promise<Loose> {
    const text = (await get(this.record))?.metadata.annotations["trueup/lock"];
    return text && JSON.parse(text);
  }

  /** Stands in for the wait until a dead run's lock expires. */
  async ageLock(): Promise<void> {
    const lock = await this.lock();
    const aged = JSON.stringify({ ...lock, expires: "2000-01-01T00:00:00Z" });
    if (lock) await patch(this.record, { metadata: { annotations: { "trueup/lock": aged } } });
  }
}

export const packed = (value: unknown) => gzipSync(JSON.stringify(value)).toString("base64");
export const unpacked = (text: string): Loose =>
  JSON.parse(gunzipSync(Buffer.from(text, "base64")).toString());

/** `delete a`, sorted. */
export const actions = ({ changes }: Pick<Plan, "changes">) =>
  changes.map(({ action, name }) => `${action} ${name}`).sort();
/** `data-loss store`, sorted. */
export const blocks = ({ changes }: Pick<Plan, "changes">) =>
  changes.flatMap(({ name, blockedBy }) => blockedBy.map(({ guard }) => `${guard} ${name}`)).sort();
export const reasons = ({ changes }: Pick<Plan, "changes">) =>
  changes.flatMap(({ blockedBy }) => blockedBy.map(({ reason }) => reason)).join("\n");

export const isMarked = ({ metadata }: Loose) =>
  Boolean(metadata.labels?.["applyset.kubernetes.io/part-of"] || metadata.annotations?.["trueup/member"]);

export async function failure(work: Promise<unknown>): Promise<Loose> {
  return work.then(
    () => Promise.reject(new Error("It did not fail.")),
    (error) => error,
  );
}
