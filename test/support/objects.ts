// Reads and writes as the administrator, without any of the code under test.
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { send } from "../../tools/control-plane/access.js";
import { plane } from "./plane.js";

// biome-ignore lint/suspicious/noExplicitAny: tests reach into objects of every kind
export type Loose = any;

/** An object or manifest, or `{ kind, namespace, name }`. Without `apiVersion`, the kind's preferred one is meant. */
export interface Target {
  readonly apiVersion?: string;
  readonly kind: string;
  readonly namespace?: string;
  readonly name?: string;
  readonly metadata?: { readonly namespace?: string; readonly name?: string };
}

export interface WriteOptions {
  /** The field manager, by default `test`. */
  readonly manager?: string;
}

/** Sends a request and parses the answer. A refusal throws an error that has its `status`. */
export async function api(
  method: string,
  path: string,
  body?: unknown,
  headers?: Record<string, string>,
): Promise<Loose> {
  const { status, text } = await send(plane(), method, path, { body, headers });
  if (status >= 300) throw Object.assign(new Error(`${method} ${path}: ${status} ${text}`), { status });
  return JSON.parse(text);
}

interface Served {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
}

let served: readonly Served[] = [];
let servedIn = "";

async function discover(): Promise<Served[]> {
  const accept = ["v2", "v2beta1"]
    .map((v) => `application/json;g=apidiscovery.k8s.io;v=${v};as=APIGroupDiscoveryList`)
    .join();
  const lists = await Promise.all(["/api", "/apis"].map((path) => api("GET", path, undefined, { accept })));
  return lists
    .flatMap((list) => list.items)
    .flatMap((group) =>
      group.versions.flatMap(({ version, resources = [] }: Loose) =>
        resources.map((resource: Loose) => ({
          apiVersion: group.metadata.name ? `${group.metadata.name}/${version}` : version,
          kind: resource.responseKind?.kind,
          plural: resource.resource,
          namespaced: resource.scope === "Namespaced",
        })),
      ),
    );
}

async function resourceOf({ apiVersion, kind }: Target): Promise<Served> {
  // Other files' kinds may share a name with this file's, or have gone.
  const scope = `${plane().server} ${expect.getState().testPath}`;
  if (scope !== servedIn) [served, servedIn] = [[], scope];
  const matching = () =>
    served.filter((one) => one.kind === kind && (apiVersion ?? one.apiVersion) === one.apiVersion);
  // A CRD's kind is served a moment after the CRD is created.
  for (let attempt = 0; attempt < 30 && matching().length === 0; attempt++) {
    if (attempt > 0) await sleep(100);
    served = await discover();
  }
  const [first, ...others] = matching();
  if (!first)
    throw Object.assign(new Error(`The server has no kind ${kind} ${apiVersion ?? ""}`), { status: 404 });
  const group = (one: Served) => one.apiVersion.split("/")[0];
  if (first.apiVersion !== "v1" && others.some((one) => group(one) !== group(first))) {
    throw new Error(`Several groups have a kind ${kind}: give its apiVersion.`);
  }
  return first;
}

async function collectionPath(target: Target): Promise<string> {
  const { apiVersion, plural, namespaced } = await resourceOf(target);
  const namespace = namespaced && (target.namespace ?? target.metadata?.namespace);
  return `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}${namespace ? `/namespaces/${namespace}` : ""}/${plural}`;
}

async function objectPath(target: Target): Promise<string> {
  const name = target.name ?? target.metadata?.name;
  const { namespaced } = await resourceOf(target);
  // Otherwise a test's slip would read as "not there", or delete a whole collection.
  if (!name || (namespaced && !(target.namespace ?? target.metadata?.namespace))) {
    throw new Error(`This ${target.kind} lacks a name or a namespace.`);
  }
  return `${await collectionPath(target)}/${encodeURIComponent(name)}`;
}

function query({ manager = "test" }: WriteOptions): string {
  return `?${new URLSearchParams({ fieldManager: manager, fieldValidation: "Strict" })}`;
}

/** The live object, or undefined if there is none. */
export async function get(target: Target): Promise<Loose> {
  try {
    return await api("GET", await objectPath(target));
  } catch (error) {
    if ((error as { status?: number }).status === 404) return undefined;
    throw error;
  }
}

/** In every namespace if the target names none. */
export async function list(target: Target, labelSelector = ""): Promise<Loose[]> {
  const { apiVersion, items } = await api(
    "GET",
    `${await collectionPath(target)}?${new URLSearchParams({ labelSelector })}`,
  );
  return items.map((item: object) => ({ apiVersion, kind: target.kind, ...item }));
}

export async function create(object: Target, options: WriteOptions = {}): Promise<Loose> {
  return api("POST", (await collectionPath(object)) + query(options), object);
}

export async function replace(object: Target, options: WriteOptions = {}): Promise<Loose> {
  return api("PUT", (await objectPath(object)) + query(options), object);
}

/** Server-side apply. */
export async function apply(
  object: Target,
  options: WriteOptions & { force?: boolean } = {},
): Promise<Loose> {
  const path = `${await objectPath(object)}${query(options)}&force=${options.force ?? false}`;
  return api("PATCH", path, object, { "content-type": "application/apply-patch+yaml" });
}

export interface PatchOptions extends WriteOptions {
  /** By default `json` for a list and `merge` for an object. */
  readonly type?: "json" | "merge" | "strategic-merge";
  readonly subresource?: string;
}

export async function patch(target: Target, change: object, options: PatchOptions = {}): Promise<Loose> {
  const { type = Array.isArray(change) ? "json" : "merge", subresource } = options;
  const path = `${await objectPath(target)}${subresource ? `/${subresource}` : ""}${query(options)}`;
  return api("PATCH", path, change, { "content-type": `application/${type}-patch+json` });
}

export function patchStatus(target: Target, status: object, options: WriteOptions = {}): Promise<Loose> {
  return patch(target, { status }, { ...options, subresource: "status" });
}

/** Asks for the deletion, and does not wait for finalizers. */
export async function remove(target: Target): Promise<void> {
  await api("DELETE", await objectPath(target), { propagationPolicy: "Background" });
}
