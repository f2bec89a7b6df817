import { mapValues } from "./json.js";
import type { KubeObject, Metadata, Resource } from "./object.js";

const SERVER_METADATA = new Set([
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "managedFields",
  "selfLink",
]);

/** What a write to the object can set. Without a status subresource, `status` is a field like any other. */
export function contentOf(object: KubeObject, resource: Pick<Resource, "subresources">): KubeObject {
  const separateStatus = resource.subresources.includes("status");
  return mapValues(object, (value, key) => {
    if (key !== "metadata") return key === "status" && separateStatus ? undefined : value;
    return mapValues(object.metadata, (field, name) =>
      SERVER_METADATA.has(name) ? undefined : field,
    ) as Metadata;
  }) as KubeObject;
}
