import { discover } from "../cluster/discovery.js";
import { TrueupError } from "../core/errors.js";
import { describe, keyOf, kindOf, refOf } from "../core/objects/object.js";
import { matches, parseSelector } from "../core/objects/selector.js";
import type { StoredManifest } from "../core/record/content.js";
import { expires } from "../core/rules/kinds.js";
import { ObjectReader } from "../engine/observe/reader.js";
import type { Session } from "../engine/session.js";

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
  const targets = refs.flatMap((ref) => {
    const resource = discovery.preferred(ref);
    return resource ? { ref, resource } : [];
  });
  const found = await new ObjectReader(client, undefined).find(targets);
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
