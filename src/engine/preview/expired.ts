import { equal } from "../../core/objects/json.js";
import { describe } from "../../core/objects/object.js";
import { type Entry, manifestDigest } from "../../core/planning/fingerprint.js";
import type { Subject } from "../../core/planning/step.js";
import { expires } from "../../core/rules/kinds.js";
import { latestContent, manifestsByKey } from "../../stack/history.js";
import type { StackRecord } from "../../stack/record.js";
import { hasSecrets } from "../problems.js";
import type { Session } from "../session.js";

/** The Jobs that have run just as they are stated, and that their TTL has removed since. */
export async function expiredAmong(
  subjects: readonly Subject[],
  entries: ReadonlyMap<string, Entry>,
  record: StackRecord | undefined,
  session: Session,
): Promise<Set<Subject>> {
  const seen = ({ wanted }: Subject): Entry["seen"] => entries.get(wanted.key)?.seen;
  const expired = subjects.filter(
    (each) => !each.live && expires(each.wanted.manifest) && seen(each)?.manifest === manifestDigest(each),
  );
  if (!record || !expired.some(hasSecrets)) return new Set(expired);

  // A digest leaves secret values out, so those are compared with the last run's.
  const stored = manifestsByKey(await latestContent(session.client, record));
  const isSame = (subject: Subject): boolean => {
    const { key, ref, source, manifest } = subject.wanted;
    const last = stored.get(key);
    if (last && !last.withheld) return seen(subject)?.rules !== undefined && equal(last.object, manifest);
    const message = `${describe(ref)} has run and expired, and its secret values are not stored. If you changed one, change its name or a label too.`;
    session.warn({ message, source });
    return true;
  };
  return new Set(expired.filter((each) => !hasSecrets(each) || isSame(each)));
}
