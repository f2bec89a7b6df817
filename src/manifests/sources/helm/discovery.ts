// Discovery as Helm reads it from the endpoint.

import { groupBy, unique } from "../../../core/collections.js";
import type { Json } from "../../../core/objects/json.js";
import { groupOf } from "../../../core/objects/object.js";
import type { ServedApis, ServedKind } from "./cluster.js";

export function withKinds(apis: ServedApis, added: readonly ServedKind[]): ServedApis {
  return {
    apiVersions: unique([...apis.apiVersions, ...added.map(({ apiVersion }) => apiVersion)]),
    kinds: [...apis.kinds, ...added],
  };
}

/** The answer to `/api`, which has the core group, or to `/apis`, which has the rest. */
export function aggregated(apis: ServedApis, path: string, discoveryVersion: string): Json {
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
export function resourceList(apis: ServedApis, apiVersion: string): Json | undefined {
  const resources = apis.kinds
    .filter((each) => each.apiVersion === apiVersion)
    .map(({ kind, plural, namespaced }) => ({ name: plural, kind, namespaced }));
  if (resources.length === 0) return undefined;
  return { apiVersion: "v1", kind: "APIResourceList", groupVersion: apiVersion, resources };
}
