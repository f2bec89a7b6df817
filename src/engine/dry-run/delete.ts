import { ApiError, attempt, unless } from "../../cluster/api-error.js";
import { addressOf, type Client } from "../../cluster/client.js";
import { reviewAccess } from "../../cluster/identity.js";
import { API_SERVICES } from "../../cluster/resources.js";
import { dig } from "../../core/objects/json.js";
import type { KubeObject, Resource } from "../../core/objects/object.js";
import { isBuiltInGroup } from "../../core/rules/kinds.js";

/**
 * Returns what throws the server's refusal to delete an object. Some aggregated APIs ignore `dryRun`
 * and really delete, so only kube-apiserver's own kinds and CRDs get a dry-run. For the rest, the right is checked.
 */
export function deleteChecker(client: Client): (resource: Resource, live: KubeObject) => Promise<void> {
  const local = new Map<string, Promise<boolean>>();
  return async (resource, live) => {
    const known = local.get(resource.apiVersion) ?? isServedLocally(client, resource);
    local.set(resource.apiVersion, known);
    if (!(await known)) return checkRight(client, resource, live);
    // An object that has gone or changed meanwhile is dealt with when its turn comes.
    await unless([404, 409], client.delete(addressOf(resource, live), { uid: live.metadata.uid ?? "" }));
  };
}

/** An APIService that cannot be read may be an aggregated API's. */
export async function isServedLocally(client: Client, { group, apiVersion }: Resource): Promise<boolean> {
  if (isBuiltInGroup(group)) return true;
  const name = apiVersion.split("/").reverse().join(".");
  const found = await attempt(client.get({ resource: API_SERVICES, namespace: "", name }));
  return found !== undefined && !(found instanceof ApiError) && !dig(found, "spec", "service");
}

async function checkRight(client: Client, { group, plural }: Resource, live: KubeObject): Promise<void> {
  const { namespace, name } = live.metadata;
  const verdict = await reviewAccess(client, { verb: "delete", group, resource: plural, namespace, name });
  // A review that is refused says nothing about the delete.
  if (dig(verdict, "allowed") !== false) return;
  const message = `it is forbidden: this user cannot delete resource "${plural}" in API group "${group}"`;
  throw new ApiError({ status: 403, body: JSON.stringify({ reason: "Forbidden", message }) });
}
