import { equal } from "../../core/objects/json.js";
import { describe } from "../../core/objects/object.js";
import type { Observed } from "../../core/plan/change.js";
import { manifestsByKey } from "../../core/record/content.js";
import { type Entry, manifestDigest } from "../../core/record/fingerprint.js";
import { expires } from "../../core/rules/kinds.js";
import { latestContent } from "../../inventory/history.js";
import type { Observing } from "../observe/observe.js";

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
