import { addressOf, type Client } from "../cluster/client.js";
import { type KubeObject, type Resource, withMetadata } from "../core/objects/object.js";
import type { Write } from "../core/plan/change.js";

/**
 * Sends a write that holds only for this version of the object, or only if there is none. The same
 * call previews and carries out: the client decides which.
 */
export function send(
  client: Client,
  resource: Resource,
  write: Omit<Write, "applied">,
  live: KubeObject | undefined,
): Promise<KubeObject> {
  // No object has resourceVersion 1, and an apply that finds no object ignores the field.
  const { uid, resourceVersion } = live?.metadata ?? { resourceVersion: "1" };
  const address = { ...addressOf(resource, write.body), subresource: resource.subresource };
  if (!live && write.method === "replace") return client.create(address, write.body);
  const body = withMetadata(write.body, { uid, resourceVersion });
  // Conflicts were judged in the plan, against the very version that the precondition names.
  return write.method === "apply" ? client.apply(address, body, true) : client.replace(address, body);
}
