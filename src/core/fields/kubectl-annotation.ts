import type { JsonObject } from "../objects/json.js";
import { entriesOf } from "../objects/managed-fields.js";
import { LAST_APPLIED, MEMBER, PART_OF } from "../objects/marks.js";
import { type KubeObject, type ManagedFieldsEntry, withMetadata } from "../objects/object.js";
import { secretsOf } from "../objects/secrecy.js";
import type { Desired } from "../plan/change.js";
import { DEFAULT_MANAGER, KUBECTL_MANAGER } from "../rules/managers.js";
import { isLastApplied, LAST_APPLIED_PATH, lastAppliedText } from "./last-applied.js";
import { clientSideEntries, hasSavedLastApplied } from "./managers.js";
import type { Policy } from "./policy.js";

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

/** The desired object with the last-applied annotation that the policy asks for. */
export function withLastApplied(
  desired: Desired,
  live: KubeObject | undefined,
  asWritten: KubeObject | undefined,
  policy: Policy,
): Desired {
  const { manifest } = desired;
  const existing = live?.metadata.annotations?.[LAST_APPLIED];
  if (policy.lastApplied === "take-over" && live) {
    const goes = clientSideEntries(live, policy).length > 0 && !hasSavedLastApplied(live);
    return goes ? desired : { ...desired, ignored: [...desired.ignored, LAST_APPLIED_PATH] };
  }
  if (policy.lastApplied !== "write" && !(policy.lastApplied === "renew" && existing)) return desired;

  const { namespace, annotations } = manifest.metadata;
  const stated = withMetadata(asWritten ?? manifest, { namespace });
  const host = withMetadata(manifest, { annotations: { ...live?.metadata.annotations, ...annotations } });
  const secrets = secretsOf([manifest, live]);
  const isSame = policy.keepsEqualLastApplied && live && isLastApplied(stated, secrets, live);
  const text = (isSame && existing) || lastAppliedText(stated, secrets, host, policy.lastApplied === "renew");
  return {
    ...desired,
    manifest: withMetadata(manifest, { annotations: { ...annotations, [LAST_APPLIED]: text } }),
  };
}
