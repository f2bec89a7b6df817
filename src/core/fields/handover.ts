import type { JsonObject } from "../objects/json.js";
import { entriesOf } from "../objects/managed-fields.js";
import { LAST_APPLIED, MEMBER, PART_OF } from "../objects/marks.js";
import type { KubeObject, ManagedFieldsEntry } from "../objects/object.js";
import { DEFAULT_MANAGER, KUBECTL_MANAGER } from "../rules/managers.js";
import { lastAppliedText } from "./last-applied.js";

/**
 * The merge patch after which an object looks as if kubectl had applied `stated`, so that kubectl
 * changes and removes those fields from either side. Without an `id` it joins no ApplySet.
 */
export function handoverPatch(
  live: KubeObject,
  stated: KubeObject,
  id: string | null,
): { metadata: JsonObject } {
  const isOurs = (entry: ManagedFieldsEntry): boolean =>
    entry.manager === DEFAULT_MANAGER && entry.operation === "Apply";
  const successor = { manager: KUBECTL_MANAGER.clientSide, operation: "Update" };
  const managedFields = entriesOf(live).some(isOurs)
    ? entriesOf(live)
        .filter((entry) => entry.manager !== successor.manager)
        .map((entry) => (isOurs(entry) ? { ...entry, ...successor } : entry))
    : undefined;
  const annotations = { [MEMBER]: null, [LAST_APPLIED]: lastAppliedText(stated, [], live) };
  return { metadata: { labels: { [PART_OF]: id }, annotations, managedFields } };
}
