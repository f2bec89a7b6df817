import { LAST_APPLIED } from "../objects/marks.js";
import { type KubeObject, withMetadata } from "../objects/object.js";
import { secretsOf } from "../objects/secrecy.js";
import type { Desired } from "../plan/change.js";
import { isLastApplied, LAST_APPLIED_PATH, lastAppliedText } from "./last-applied.js";
import { clientSideEntries, hasSavedLastApplied } from "./managers.js";
import type { Policy } from "./policy.js";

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
