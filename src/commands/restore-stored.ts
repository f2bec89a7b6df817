// Puts back into stored manifests, from the live objects, the sensitive values that history does not keep.

import { unless } from "../cluster/api-error.js";
import { addressOf } from "../cluster/client.js";
import { discover } from "../cluster/discovery.js";
import { SECRETS } from "../cluster/resources.js";
import { mapPool } from "../core/collections.js";
import { TrueupError } from "../core/errors.js";
import { refill, restoreHidden, withLiveFields } from "../core/objects/hide-values.js";
import { equal } from "../core/objects/json.js";
import { describe, type KubeObject, keyOf, kindOf, refOf } from "../core/objects/object.js";
import type { Pattern } from "../core/objects/pattern.js";
import { sensitiveFieldsOf } from "../core/objects/secrecy.js";
import { matches, parseSelector } from "../core/objects/selector.js";
import { type CopiedValue, isWrittenSince, type KnownSecret, withOrigins } from "../core/record/origins.js";
import type { StoredManifest } from "../core/record/record.js";
import { expires } from "../core/rules/kinds.js";
import { DEFAULT_MANAGER } from "../core/rules/managers.js";
import { ObjectReader, servedIds } from "../engine/observe/reader.js";
import type { Session } from "../engine/session.js";

async function withLive(
  manifests: readonly StoredManifest[],
  { client, width }: Session,
  needs: (stored: StoredManifest) => unknown,
  restore: (stored: StoredManifest, live: KubeObject | undefined) => StoredManifest,
): Promise<readonly StoredManifest[]> {
  if (!manifests.some(needs)) return manifests;
  const discovery = await discover(client);
  return mapPool(manifests, width, async (stored) => {
    const { object } = stored;
    const resource = needs(stored) ? discovery.exact(object.apiVersion, object.kind) : undefined;
    const live = resource && (await unless([403], client.get(addressOf(resource, object))));
    return resource ? restore(stored, live) : stored;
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
    (stored, live) => {
      if (!live) return stored;
      const { object, source, withheld = [], redacted } = stored;
      const restored = redacted ? restoreHidden(object, live) : undefined;
      const whole = refill(restored?.object ?? object, live, withheld, DEFAULT_MANAGER);
      return { object: whole, source, sensitiveValues: restored?.sensitiveValues };
    },
  );
}

/** Whether a stored manifest lacks only copies of values, or the fields that its own annotation names. */
function lacksOnlyCopies({ object, withheld, redacted }: StoredManifest): boolean {
  if (!withheld || (withheld.length === 0 && !redacted)) return false;
  const named = sensitiveFieldsOf([object]);
  // An annotation that may be a copy of the object is emptied too, and is then no longer known as one.
  const isCopy = (pattern: Pattern): boolean =>
    named.length > 0 && pattern.length === 3 && pattern[1] === "annotations";
  return withheld.every((pattern) => isCopy(pattern) || named.some((each) => equal(each, pattern)));
}

const nameOf = ({ namespace, name }: { namespace?: string; name: string }): string => `${namespace}/${name}`;

/** Finds the Secret that a copy came from: in the revision, or else live in the namespace of the copy. */
async function originSecrets(
  manifests: readonly StoredManifest[],
  time: string,
  { client, width }: Session,
): Promise<(origin: CopiedValue, copy: KubeObject) => KnownSecret | undefined> {
  const kept = new Map(
    manifests
      .filter(({ object, withheld, unknown }) => kindOf(object) === "Secret" && !withheld && !unknown)
      .map(({ object }) => [nameOf(object.metadata), { object, asItWas: true }]),
  );
  // History can be edited, and must not be able to carry a value into another namespace.
  const isBeside = (origin: CopiedValue, copy: KubeObject): boolean =>
    origin.namespace === copy.metadata.namespace;
  const needed = manifests.flatMap(({ object, copies = [] }) =>
    copies
      .flatMap(({ from }) => from)
      .filter((origin) => isBeside(origin, object) && !kept.has(nameOf(origin))),
  );
  const byName = new Map(needed.map((origin) => [nameOf(origin), origin]));
  const read = new Map(
    await mapPool([...byName], width, async ([key, { namespace, name }]) => {
      const object = await unless([403], client.get({ resource: SECRETS, namespace, name }));
      return [key, object && { object, asItWas: !isWrittenSince(object, time) }] as const;
    }),
  );
  return (origin, copy) =>
    kept.get(nameOf(origin)) ?? (isBeside(origin, copy) ? read.get(nameOf(origin)) : undefined);
}

/** For `rollback` to the revision of this `time`: a copy of a value goes back with today's, as its Secret keeps today's. */
export async function withLiveCopies(
  manifests: readonly StoredManifest[],
  time: string,
  session: Session,
): Promise<readonly StoredManifest[]> {
  const secretOf = await originSecrets(manifests, time, session);
  return withLive(manifests, session, lacksOnlyCopies, (stored, live) => {
    const { source, withheld = [], copies = [] } = stored;
    const filled = withOrigins(stored.object, copies, live, (origin) => secretOf(origin, stored.object));
    const { apiVersion, kind, metadata } = stored.object;
    const restored = restoreHidden(
      filled.object,
      live ?? { apiVersion, kind, metadata: { name: metadata.name } },
    );
    if (!restored.complete) return stored;
    const sensitiveValues = [...filled.sensitiveValues, ...restored.sensitiveValues];
    const object =
      withheld.length === 0 ? restored.object : live && withLiveFields(restored.object, live, withheld);
    if (!object) return stored;
    if (withheld.length > 0) {
      const why = "history keeps them only from the record's namespace";
      session.warn(`${describe(refOf(object))} keeps today's values in its sensitive fields: ${why}`);
    }
    return { object, source, sensitiveValues };
  });
}

/** Stops a rollback whose revision has an object that is gone, and whose secret values history does not hold. */
export async function checkRestorable(
  manifests: readonly StoredManifest[],
  selector: string | undefined,
  { client }: Session,
): Promise<void> {
  const picking = parseSelector(selector ?? "");
  const incomplete = manifests
    .filter(({ object, withheld, unknown }) => withheld || (unknown && kindOf(object) === "Secret"))
    .map(({ object }) => object)
    .filter((object) => !expires(object) && matches(picking, object.metadata.labels));
  if (incomplete.length === 0) return;
  const discovery = await discover(client);
  const refs = incomplete.map(refOf);
  const found = await new ObjectReader(client, undefined).find(servedIds(refs, discovery));
  const problems = refs.flatMap((ref) => {
    const live = found.get(keyOf(ref));
    if (live instanceof Error) {
      // Whoever may not read the object may still roll back the rest. A rollback that deletes reads it, and stops.
      if (live.status === 403) return [];
      const message = `${describe(ref)} cannot be restored from history, and could not be read to see that it exists: ${live.message}`;
      return { message };
    }
    if (live && !live.metadata.deletionTimestamp) return [];
    const message = `${describe(ref)} is missing, and history does not hold its secret values. Create it first, or run set with the old files.`;
    return { message };
  });
  if (problems.length > 0) throw new TrueupError("blocked", problems);
}
