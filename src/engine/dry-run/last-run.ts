import { ownershipOf } from "../../core/fields/managers.js";
import { changedByOthers } from "../../core/fields/one-way.js";
import type { Policy } from "../../core/fields/policy.js";
import { withoutYieldedFields } from "../../core/fields/propose.js";
import { restoreHidden } from "../../core/objects/hide-values.js";
import { equal } from "../../core/objects/json.js";
import { entriesOf, ownsAtomicValue } from "../../core/objects/managed-fields.js";
import { describe, type KubeObject } from "../../core/objects/object.js";
import { type Observed, unplanned } from "../../core/plan/change.js";
import { manifestsByKey } from "../../core/record/content.js";
import { type Entry, isDigestOf, manifestDigest } from "../../core/record/fingerprint.js";
import { expires } from "../../core/rules/kinds.js";
import { contentIn, latestContent } from "../../inventory/history.js";
import type { Observing } from "../observe/observe.js";

function hasForeignAtomicValue({ live }: Observed, { manager }: Policy): boolean {
  return (
    live !== undefined &&
    entriesOf(live).some(
      (entry) => entry.manager !== manager && entry.subresource !== "status" && ownsAtomicValue(entry, live),
    )
  );
}

function hasForeignValue(observed: Observed, policy: Policy): boolean {
  const { live, manifest } = observed;
  if (!live || entriesOf(live).every((entry) => entry.manager === policy.manager || entry.subresource))
    return false;
  const applied = withoutYieldedFields(manifest, observed, live);
  return changedByOthers(ownershipOf(observed, live, policy), applied, manifest).length > 0;
}

/**
 * The objects, each with the manifest that was last written to it where that matters: whoever adds to
 * an atomic map or list owns all of it, and whoever changes a value owns that, so managedFields no longer
 * say what the file had stated.
 */
export async function withPreviousManifests(
  observations: readonly Observed[],
  { session, policy, entries, record }: Pick<Observing, "session" | "policy" | "entries" | "record">,
): Promise<readonly Observed[]> {
  const written = ({ key }: Observed): string | undefined => entries.get(key)?.seen?.manifest;
  const missing = new Set(
    observations.filter(
      (each) => written(each) && (hasForeignAtomicValue(each, policy) || hasForeignValue(each, policy)),
    ),
  );
  if (!record || missing.size === 0) return observations;

  const found = new Map<Observed, KubeObject>();
  const offer = (observed: Observed, manifest: KubeObject | undefined): void => {
    if (!manifest) return;
    if (!isDigestOf(written(observed), manifestDigest(unplanned({ ...observed, manifest })), observed.live))
      return;
    found.set(observed, manifest);
    missing.delete(observed);
  };
  for (const observed of missing) offer(observed, observed.manifest);
  // A failed run stores manifests that it did not get to write, so the one that was written may be older.
  const { current, revisions } = record.index;
  const blobs = [current, ...revisions.map(({ content }) => content).reverse()];
  for (const blob of new Map(blobs.map((each) => [each?.id, each])).values()) {
    if (missing.size === 0) break;
    const stored = manifestsByKey(await contentIn(session.client, record, blob));
    for (const observed of missing) {
      const { object, redacted } = stored.get(observed.key) ?? {};
      offer(
        observed,
        object && redacted && observed.live ? restoreHidden(object, observed.live).object : object,
      );
    }
  }
  return observations.map((observed) => {
    const previous = found.get(observed);
    return previous ? { ...observed, previous } : observed;
  });
}

/** The Jobs that have run just as they are stated, and that their TTL has removed since. */
export async function expiredAmong(
  observations: readonly Observed[],
  { session, entries, record }: Pick<Observing, "session" | "entries" | "record">,
): Promise<Set<Observed>> {
  const seen = ({ key }: Observed): Entry["seen"] => entries.get(key)?.seen;
  const expired = observations.filter(
    (each) => !each.live && expires(each.manifest) && seen(each)?.manifest === manifestDigest(each),
  );
  if (!record || !expired.some((each) => each.sensitive.length > 0)) return new Set(expired);

  // A digest leaves secret values out, so those are compared with the last run's.
  const stored = manifestsByKey(await latestContent(session.client, record));
  const isSame = (observed: Observed): boolean => {
    const { key, ref, source, manifest } = observed;
    const last = stored.get(key);
    if (last && !last.withheld) return seen(observed)?.rules !== undefined && equal(last.object, manifest);
    const message = `${describe(ref)} has run and expired, and its secret values are not stored. If you changed one, change its name or a label too.`;
    session.warn({ message, source });
    return true;
  };
  return new Set(expired.filter((each) => each.sensitive.length === 0 || isSame(each)));
}
