// Helm reaches the cluster only through this loopback server, which lasts for one run of helm. It passes
// GETs to the run's own client, so Helm gets no credential and cannot write.

import { randomUUID, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { devNull } from "node:os";
import { join } from "node:path";
import { groupBy, unique } from "../../../core/collections.js";
import { type Json, stringifyJson } from "../../../core/objects/json.js";
import { groupOf } from "../../../core/objects/object.js";
import type { Env } from "../../source.js";
import type { ChartCluster, ServedApis, ServedKind } from "./cluster.js";

export interface Endpoint {
  readonly url: string;
  /** The objects and lists that `lookup` found. */
  readonly found: readonly Json[];
  /** The paths at which `lookup` found nothing. */
  readonly missed: readonly string[];
  /** Why reads failed, other than with a 404. */
  readonly failures: readonly unknown[];
  close(): void;
}

interface Serving {
  readonly cluster: ChartCluster;
  /** What the templates see. */
  readonly apis: ServedApis;
  /** Kinds that only Helm's check of the rendered objects sees. trueup judges those objects itself. */
  readonly excused: readonly ServedKind[];
}

interface Answer {
  readonly status: number;
  readonly body: Json;
  readonly contentType?: string;
}

const API_PATH = /^\/(?:api\/([^/]+)|apis\/([^/]+\/[^/]+))((?:\/namespaces\/[^/]+)?(?:\/[^/]+){1,2})?$/;

function refusal(status: number, reason: string): Answer {
  return { status, body: { apiVersion: "v1", kind: "Status", status: "Failure", reason, code: status } };
}

function orNotFound(body: Json | undefined): Answer {
  return body === undefined ? refusal(404, "NotFound") : { status: 200, body };
}

/**
 * Helm lists the APIs for `.Capabilities`, renders, lists them again to map the rendered objects, and on an
 * install asks whether each of those exists. Every `lookup` starts by reading its own API version.
 */
function answering({ cluster, apis, excused }: Serving, found: Json[], missed: string[]) {
  const listed = new Set<string>();
  let rendered = false;
  return async (path: string, accept: string): Promise<Answer> => {
    if (path === "/version") return orNotFound(await cluster.read(path));
    if (path === "/api" || path === "/apis") {
      rendered = listed.has(path);
      listed.add(path);
      const version = /;v=v2;/.test(accept) ? "v2" : "v2beta1";
      const body = aggregated(rendered ? withKinds(apis, excused) : apis, path, version);
      const contentType = `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`;
      return { status: 200, body, contentType };
    }
    const [, core, grouped, resource] = API_PATH.exec(path) ?? [];
    const apiVersion = core ?? grouped;
    if (apiVersion === undefined) return refusal(403, "Forbidden");
    if (resource === undefined) {
      rendered = false;
      return orNotFound(resourceList(apis, apiVersion) ?? (await cluster.read(path)));
    }
    // Helm would refuse an object that exists and is not its own. The plan decides whose the object is.
    if (rendered) return orNotFound(undefined);
    const body = await cluster.read(path);
    if (body === undefined) missed.push(path);
    else found.push(body);
    return orNotFound(body);
  };
}

export async function openEndpoint(serving: Serving): Promise<Endpoint> {
  // Helm sends a bearer token only over TLS, so what keeps other local users out is a random path.
  const prefix = Buffer.from(`/${randomUUID()}`);
  const found: Json[] = [];
  const missed: string[] = [];
  const failures: unknown[] = [];
  const answer = answering(serving, found, missed);
  const handle = async ({ method, url = "", headers }: IncomingMessage): Promise<Answer> => {
    const { pathname } = new URL(`http://127.0.0.1${url.startsWith("/") ? url : ""}`);
    const given = Buffer.from(pathname.slice(0, prefix.length).padEnd(prefix.length));
    if (!timingSafeEqual(given, prefix)) return refusal(401, "Unauthorized");
    if (method !== "GET") return refusal(405, "MethodNotAllowed");
    return answer(pathname.slice(prefix.length), headers.accept ?? "");
  };
  const server = createServer(async (request, response) => {
    const { status, body, contentType } = await handle(request).catch((error): Answer => {
      failures.push(error);
      return refusal(403, "Forbidden");
    });
    response
      .writeHead(status, { "content-type": contentType ?? "application/json" })
      .end(stringifyJson(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}`;
  return { url, found, missed, failures, close: () => server.close().closeAllConnections() };
}

/** The user's environment, with the endpoint as the only cluster that Helm knows. */
export function environmentFor({ url }: Endpoint, env: Env): Env {
  return {
    ...Object.fromEntries(Object.entries(env).filter(([name]) => !/^HELM_KUBE/i.test(name))),
    HELM_KUBEAPISERVER: url,
    KUBECONFIG: devNull,
    // No cache can be written here, so Helm leaves no files behind and lists the APIs again after rendering.
    KUBECACHEDIR: join(devNull, "none"),
    // A render reads no stored release, but the SQL driver would connect all the same.
    HELM_DRIVER: "secret",
    // The run's own client limits the requests.
    HELM_QPS: "10000",
    HELM_BURST_LIMIT: "10000",
  };
}

// Discovery as Helm reads it from the endpoint.

export function withKinds(apis: ServedApis, added: readonly ServedKind[]): ServedApis {
  return {
    apiVersions: unique([...apis.apiVersions, ...added.map(({ apiVersion }) => apiVersion)]),
    kinds: [...apis.kinds, ...added],
  };
}

/** The answer to `/api`, which has the core group, or to `/apis`, which has the rest. */
function aggregated(apis: ServedApis, path: string, discoveryVersion: string): Json {
  const kinds = groupBy(apis.kinds, ({ apiVersion }) => apiVersion);
  const groups = [...groupBy(apis.apiVersions, groupOf)].filter(
    ([name]) => (name === "") === (path === "/api"),
  );
  const items = groups.map(([group, apiVersions]) => ({
    metadata: { name: group },
    versions: apiVersions.map((apiVersion) => {
      const version = apiVersion.slice(apiVersion.indexOf("/") + 1);
      const resources = (kinds.get(apiVersion) ?? []).map(({ kind, plural, namespaced }) => ({
        resource: plural,
        responseKind: { group, version, kind },
        scope: namespaced ? "Namespaced" : "Cluster",
      }));
      return { version, resources };
    }),
  }));
  return { apiVersion: `apidiscovery.k8s.io/${discoveryVersion}`, kind: "APIGroupDiscoveryList", items };
}

/** The answer to a path such as `/apis/apps/v1`, from which `lookup` learns a kind's plural. */
function resourceList(apis: ServedApis, apiVersion: string): Json | undefined {
  const resources = apis.kinds
    .filter((each) => each.apiVersion === apiVersion)
    .map(({ kind, plural, namespaced }) => ({ name: plural, kind, namespaced }));
  if (resources.length === 0) return undefined;
  return { apiVersion: "v1", kind: "APIResourceList", groupVersion: apiVersion, resources };
}
