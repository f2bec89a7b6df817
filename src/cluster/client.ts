import { inputError, orNothing, TrueupError } from "../core/errors.js";
import { type Json, listAt, parseJson, stringifyJson, textAt, unicodeEscape } from "../core/objects/json.js";
import type { KubeObject, Resource } from "../core/objects/object.js";
import { DEFAULT_MANAGER } from "../core/rules/managers.js";
import { isDeleteAnswer, isListAnswer, isObjectAnswer, isWatchAnswer, isWriteAnswer } from "./answers.js";
import { ApiError, hasStatus, unless } from "./api-error.js";
import type { Connection, HttpRequest, HttpResponse } from "./transport.js";

/** Where an object or a collection lives. A namespace of "" means all of them, or none. */
export interface Address {
  readonly resource: Pick<Resource, "apiVersion" | "kind" | "plural" | "namespaced">;
  readonly namespace: string;
  readonly name?: string;
  readonly subresource?: string;
}

export interface ListOptions {
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
  readonly metadataOnly?: boolean;
  /** Drops items page by page, so that a long list is never in memory as a whole. */
  readonly keep?: (item: KubeObject) => boolean;
}

export interface Page {
  readonly items: readonly KubeObject[];
  readonly resourceVersion: string;
  /** Present while more pages follow. */
  readonly next: string | undefined;
}

interface WatchEvent {
  readonly type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  readonly object: KubeObject;
}

export interface DeleteOptions {
  readonly uid: string;
  readonly resourceVersion?: string;
  readonly propagation?: "Background" | "Foreground" | "Orphan";
  readonly gracePeriodSeconds?: number;
}

interface ClientOptions {
  /** Unless the client is writable, every write and delete is a dry-run. */
  readonly writable?: boolean;
  readonly manager?: string;
  readonly validation?: "Strict" | "Warn" | "Ignore";
  readonly signal?: AbortSignal;
  readonly urgent?: boolean;
  /** Runs right before each write leaves. Throwing stops it. */
  readonly beforeWrite?: () => void;
  /** Hears every answer, with the object that was sent and, for a write or delete, where to. */
  readonly onResponse?: (response: HttpResponse, sent: Json | undefined, to?: Address) => void;
}

type Expected = (answer: Json) => boolean;

const PAGE_SIZE = 500;
const LIST_RESTARTS = 3;
const METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

function segment(text: string): string {
  // Escaping leaves dots alone, and a server or proxy would resolve them.
  if (text === "" || text === "." || text === "..") {
    throw inputError(`"${text}" is not a valid name`);
  }
  return encodeURIComponent(text);
}

export function versionPath(apiVersion: string): string {
  return `${apiVersion.includes("/") ? "/apis" : "/api"}/${apiVersion.split("/").map(segment).join("/")}`;
}

export function addressOf(resource: Address["resource"], { metadata }: KubeObject): Address {
  return { resource, namespace: metadata.namespace ?? "", name: metadata.name };
}

function pathOf({ resource, namespace, name, subresource }: Address): string {
  const scope = resource.namespaced && namespace ? ["namespaces", namespace] : [];
  const rest = [name, subresource].filter((part) => part !== undefined);
  return `${versionPath(resource.apiVersion)}/${[...scope, resource.plural, ...rest].map(segment).join("/")}`;
}

/** The API's verbs on any kind. Whether it can change the cluster is fixed when it is made. */
export class Client {
  readonly connection: Connection;
  readonly #options: ClientOptions;

  constructor(connection: Connection, options: ClientOptions = {}) {
    this.connection = connection;
    this.#options = options;
  }

  get signal(): AbortSignal | undefined {
    return this.#options.signal;
  }

  with(options: ClientOptions): Client {
    return new Client(this.connection, { ...this.#options, ...options });
  }

  /** For kinds that nobody named, whose warnings (that one is deprecated, say) are news to nobody. */
  quiet(): Client {
    return this.with({ onResponse: undefined });
  }

  /** Throws if the answer is not of the `expected` shape. */
  read(path: string, expected: Expected, more: Pick<HttpRequest, "accept" | "query"> = {}): Promise<Json> {
    return this.#send({ method: "GET", path, ...more }, expected);
  }

  /** Resolves to `undefined` when there is no such object. */
  async get(address: Address): Promise<KubeObject | undefined> {
    return (await unless([404], this.read(pathOf(address), isObjectAnswer))) as KubeObject | undefined;
  }

  async page(address: Address, options: ListOptions & { limit: number; from?: string }): Promise<Page> {
    const { labelSelector, fieldSelector, limit, from } = options;
    const answer = await this.read(pathOf(address), isListAnswer, {
      accept: options.metadataOnly ? METADATA_ONLY : undefined,
      query: { labelSelector, fieldSelector, limit: String(limit), continue: from },
    });
    // The items of a built-in list carry no kind, and those of a metadata list carry the wrong one.
    const { apiVersion, kind } = address.resource;
    const items = listAt(answer, "items").map((item) =>
      Object.assign(item as KubeObject, { apiVersion, kind }),
    );
    return {
      items: options.keep ? items.filter(options.keep) : items,
      resourceVersion: textAt(answer, "metadata", "resourceVersion") ?? "",
      next: textAt(answer, "metadata", "continue") || undefined,
    };
  }

  /** Every page. An expired page token starts the list again, so that the result is one snapshot. */
  async list(address: Address, options: ListOptions = {}): Promise<Omit<Page, "next">> {
    for (let restarts = 0; ; restarts++) {
      try {
        let page = await this.page(address, { ...options, limit: PAGE_SIZE });
        const items = [...page.items];
        while (page.next) {
          page = await this.page(address, { ...options, limit: PAGE_SIZE, from: page.next });
          for (const item of page.items) items.push(item);
        }
        return { items, resourceVersion: page.resourceVersion };
      } catch (error) {
        if (!hasStatus(error, 410) || restarts === LIST_RESTARTS) throw error;
      }
    }
  }

  /** Changes after `resourceVersion`, until the server ends the stream or the client's signal fires. */
  async *watch(
    address: Address,
    resourceVersion: string,
    options: ListOptions = {},
  ): AsyncIterable<WatchEvent> {
    const { labelSelector, fieldSelector } = options;
    const query = { watch: "true", resourceVersion, labelSelector, fieldSelector };
    const request = { method: "GET", path: pathOf(address), query, signal: this.signal } as const;
    for await (const line of this.connection.lines(request)) {
      const event = parseJson(line) as { type: WatchEvent["type"] | "ERROR"; object: KubeObject };
      if (event.type === "ERROR") {
        throw new ApiError({ status: Number(event.object.code), body: stringifyJson(event.object) });
      }
      if (!isWatchAnswer(event)) throw this.#unexpected(request);
      yield { type: event.type, object: event.object };
    }
  }

  /** The lines of a pod's log, without the empty ones. */
  log(pod: Address, query: HttpRequest["query"]): AsyncIterable<string> {
    const path = pathOf({ ...pod, subresource: "log" });
    return this.connection.lines({ method: "GET", path, query, signal: this.signal });
  }

  create(address: Address, object: Json): Promise<KubeObject> {
    return this.#write("POST", { ...address, name: undefined }, "application/json", object);
  }

  replace(address: Address, object: KubeObject): Promise<KubeObject> {
    return this.#write("PUT", address, "application/json", object);
  }

  apply(address: Address, object: KubeObject, force: boolean): Promise<KubeObject> {
    // An apply refuses unknown fields in any case. Validation would only parse the body again for duplicate keys.
    const query = { fieldValidation: "Ignore", force: force ? "true" : undefined };
    return this.#write("PATCH", address, "application/apply-patch+yaml", object, query);
  }

  mergePatch(address: Address, patch: Json): Promise<KubeObject> {
    return this.#write("PATCH", address, "application/merge-patch+json", patch);
  }

  /** Resolves to the object while it lingers, and to `undefined` once it is gone. */
  async delete(address: Address, options: DeleteOptions): Promise<KubeObject | undefined> {
    const dryRun = this.#dryRun();
    const request: HttpRequest = {
      method: "DELETE",
      path: pathOf(address),
      // With a body, the server ignores the query's dryRun and really deletes. It is sent for audit logs.
      query: { dryRun },
      contentType: "application/json",
      body: stringifyJson({
        apiVersion: "v1",
        kind: "DeleteOptions",
        dryRun: dryRun && [dryRun],
        preconditions: { uid: options.uid, resourceVersion: options.resourceVersion },
        propagationPolicy: options.propagation ?? "Background",
        gracePeriodSeconds: options.gracePeriodSeconds,
      }),
      beforeSend: this.#options.beforeWrite,
    };
    const answer = await this.#send(request, isDeleteAnswer, undefined, address);
    return textAt(answer, "metadata", "deletionTimestamp") ? (answer as KubeObject) : undefined;
  }

  #dryRun(): "All" | undefined {
    return this.#options.writable ? undefined : "All";
  }

  async #write(
    method: HttpRequest["method"],
    address: Address,
    contentType: string,
    sent: Json,
    more?: HttpRequest["query"],
  ): Promise<KubeObject> {
    const { manager = DEFAULT_MANAGER, validation = "Strict", beforeWrite } = this.#options;
    const query = { dryRun: this.#dryRun(), fieldManager: manager, fieldValidation: validation, ...more };
    const body = asYamlSafeJson(stringifyJson(sent));
    const request = { method, path: pathOf(address), query, contentType, body, beforeSend: beforeWrite };
    return (await this.#send(request, (answer) => isWriteAnswer(answer, sent), sent, address)) as KubeObject;
  }

  async #send(request: HttpRequest, expected: Expected, sent?: Json, to?: Address): Promise<Json> {
    const response = await this.connection.send({
      ...request,
      signal: this.signal,
      urgent: this.#options.urgent,
    });
    this.#options.onResponse?.(response, sent, to);
    if (response.status < 200 || response.status > 299) throw new ApiError(response);
    const answer = orNothing(() => parseJson(response.body));
    if (answer === undefined) {
      const { server } = this.connection;
      throw new TrueupError(
        "connection",
        `${server} did not answer with JSON. Is it a Kubernetes API server?`,
      );
    }
    if (!expected(answer)) throw this.#unexpected(request);
    return answer;
  }

  #unexpected({ method, path }: HttpRequest): TrueupError {
    return new TrueupError(
      "connection",
      `${this.connection.server} did not answer ${method} ${path} as a Kubernetes API server does. Does a gateway or proxy answer in its place?`,
    );
  }
}

/** The server reads an apply body as YAML, which refuses or folds these characters unless they are escaped. */
function asYamlSafeJson(json: string): string {
  return json.replace(/[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g, unicodeEscape);
}

export const byName = (name: string): ListOptions => ({
  fieldSelector: `metadata.name=${name.replace(/[\\,=]/g, "\\$&")}`,
});
