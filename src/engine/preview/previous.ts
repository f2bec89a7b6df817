import { restoreHidden } from "../../core/objects/hide-values.js";
import type { KubeObject } from "../../core/objects/object.js";
import { entriesOf, ownsAtomicValue } from "../../core/objects/ownership.js";
import { type Entry, manifestDigest } from "../../core/planning/fingerprint.js";
import type { Policy, Subject } from "../../core/planning/step.js";
import { latestContent, manifestsByKey } from "../../stack/history.js";
import type { StackRecord } from "../../stack/record.js";
import type { Session } from "../session.js";

interface History {
  readonly session: Session;
  readonly policy: Policy;
  readonly entries: ReadonlyMap<string, Entry>;
  readonly record: StackRecord | undefined;
}

function hasForeignAtomicValue({ live }: Subject, { manager }: Policy): boolean {
  return (
    live !== undefined &&
    entriesOf(live).some(
      (entry) => entry.manager !== manager && entry.subresource !== "status" && ownsAtomicValue(entry, live),
    )
  );
}

/**
 * The subjects, each with the manifest that was last written to it where that matters: whoever adds to
 * an atomic map or list owns all of it, so managedFields no longer say which part was the file's.
 */
export async function withPreviousManifests(
  subjects: readonly Subject[],
  { session, policy, entries, record }: History,
): Promise<readonly Subject[]> {
  const written = ({ wanted }: Subject): string | undefined => entries.get(wanted.key)?.seen?.manifest;
  const missing = new Set(subjects.filter((each) => written(each) && hasForeignAtomicValue(each, policy)));
  if (!record || missing.size === 0) return subjects;

  const found = new Map<Subject, KubeObject>();
  const offer = (subject: Subject, manifest: KubeObject | undefined): void => {
    if (
      !manifest ||
      manifestDigest({ ...subject, wanted: { ...subject.wanted, manifest } }) !== written(subject)
    )
      return;
    found.set(subject, manifest);
    missing.delete(subject);
  };
  for (const subject of missing) offer(subject, subject.wanted.manifest);
  // A failed run stores manifests that it did not get to write, so the one that was written may be older.
  const { current, revisions } = record.index;
  const blobs = [current, ...revisions.map(({ content }) => content).reverse()];
  for (const blob of new Map(blobs.map((each) => [each?.id, each])).values()) {
    if (missing.size === 0) break;
    const stored = manifestsByKey(
      await latestContent(session.client, { ...record, index: { ...record.index, current: blob } }),
    );
    for (const subject of missing) {
      const { object, redacted } = stored.get(subject.wanted.key) ?? {};
      offer(
        subject,
        object && redacted && subject.live ? restoreHidden(object, subject.live).object : object,
      );
    }
  }
  return subjects.map((subject) => {
    const previous = found.get(subject);
    return previous ? { ...subject, wanted: { ...subject.wanted, previous } } : subject;
  });
}
