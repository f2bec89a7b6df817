// Puts back into stored manifests, from the live objects, the sensitive values that history does not keep.

import { unless } from "../cluster/api-error.js";
import { addressOf } from "../cluster/client.js";
import { discover } from "../cluster/discovery.js";
import { mapPool } from "../core/collections.js";
import { restoreHidden } from "../core/objects/hide-values.js";
import { equal } from "../core/objects/json.js";
import { describe, type KubeObject, refOf } from "../core/objects/object.js";
import type { Pattern } from "../core/objects/pattern.js";
import { refill, withLiveFields } from "../core/objects/refill.js";
import { sensitiveFieldsOf } from "../core/objects/sensitive-fields.js";
import type { StoredManifest } from "../core/record/content.js";
import { DEFAULT_MANAGER } from "../core/rules/managers.js";
import type { Session } from "../engine/session.js";

async function withLive(
  manifests: readonly StoredManifest[],
  { client, width }: Session,
  needs: (stored: StoredManifest) => unknown,
  restore: (stored: StoredManifest, live: KubeObject) => StoredManifest,
): Promise<readonly StoredManifest[]> {
  if (!manifests.some(needs)) return manifests;
  const discovery = await discover(client);
  return mapPool(manifests, width, async (stored) => {
    const { object } = stored;
    const resource = needs(stored) ? discovery.exact(object.apiVersion, object.kind) : undefined;
    const live = resource && (await unless([403], client.get(addressOf(resource, object))));
    return live ? restore(stored, live) : stored;
  });
}

/** For `status`: each sensitive value is taken to be as the last run left it, unless someone else wrote it since. */
export function withLiveValues(
  manifests: readonly StoredManifest[],
  session: Session,
): Promise<readonly StoredManifest[]> {
  return withLive(
    manifests,
    session,
    ({ withheld }) => withheld,
    ({ object, source, withheld = [], redacted }, live) => {
      const restored = redacted ? restoreHidden(object, live) : undefined;
      const whole = refill(restored?.object ?? object, live, withheld, DEFAULT_MANAGER);
      return { object: whole, source, sensitiveValues: restored?.sensitiveValues };
    },
  );
}

/** Whether it lacks only copies of values, or the fields that its own annotation names. */
function lacksOnlyCopies({ object, withheld, redacted }: StoredManifest): boolean {
  if (!withheld || (withheld.length === 0 && !redacted)) return false;
  const named = sensitiveFieldsOf([object]);
  // An annotation that may be a copy of the object is emptied too, and is then no longer known as one.
  const isCopy = (pattern: Pattern): boolean =>
    named.length > 0 && pattern.length === 3 && pattern[1] === "annotations";
  return withheld.every((pattern) => isCopy(pattern) || named.some((each) => equal(each, pattern)));
}

/** For `rollback`: an object that only holds a copy of a value goes back with today's, as its Secret keeps today's. */
export function withLiveCopies(
  manifests: readonly StoredManifest[],
  session: Session,
): Promise<readonly StoredManifest[]> {
  return withLive(manifests, session, lacksOnlyCopies, (stored, live) => {
    const { source, withheld = [] } = stored;
    const { object: restored, complete, sensitiveValues } = restoreHidden(stored.object, live);
    const object = complete && withLiveFields(restored, live, withheld);
    if (!object) return stored;
    if (withheld.length > 0) {
      const why = "history keeps them only from the record's namespace";
      session.warn({
        message: `${describe(refOf(object))} keeps today's values in its sensitive fields: ${why}`,
      });
    }
    return { object, source, sensitiveValues };
  });
}
