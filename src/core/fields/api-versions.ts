// To track a write, the server converts the object to the API version of each managedFields entry. That fails
// for a version that is gone, or whose schema lacks a field. An apply then answers 500, and a PUT loses entries.

import { type JsonObject, mergeMaps, stringifyJson } from "../objects/json.js";
import { entriesOf, renamedIn, sameEntry } from "../objects/managed-fields.js";
import { type KubeObject, type ManagedFieldsEntry, withMetadata } from "../objects/object.js";
import type { Path } from "../objects/path.js";
import type { Refusal } from "../rules/refusals.js";
import type { Proposal } from "./propose.js";

/** Whether a failed apply may be due to an entry at another API version, and not to the manifest. */
export function mayBeUnconvertible({ status, message }: Refusal, live: KubeObject): boolean {
  return (
    status === 500 &&
    !message.includes("typed patch object") &&
    entriesOf(live).some(({ apiVersion }) => apiVersion !== live.apiVersion)
  );
}

/** The field set of a path, down to the first list without keys. */
function fieldSetOf([segment, ...rest]: Path): JsonObject {
  if (segment === undefined || typeof segment === "number") return {};
  return { [typeof segment === "string" ? `f:${segment}` : `k:${stringifyJson(segment)}`]: fieldSetOf(rest) };
}

/**
 * The live object with the entries that the server could not convert moved to its own API version, if `after`
 * shows any. An entry whose fields have other names here is moved only if the server lost every entry even so.
 */
export function withConvertibleEntries(
  { live, liveOnly, isForeign }: Proposal,
  after: KubeObject,
): KubeObject | undefined {
  const { apiVersion } = live;
  const lost = entriesOf(live).filter(
    (entry) => entry.apiVersion !== apiVersion && !entriesOf(after).some((each) => sameEntry(each, entry)),
  );
  if (lost.length === 0) return undefined;
  const renamed = renamedIn(live);
  const sameNames = lost.filter((entry) => !renamed.includes(entry));
  const moving = sameNames.length > 0 || entriesOf(after).length > 0 ? sameNames : lost;
  if (moving.length === 0) return undefined;

  // These stay because they may be a renamed entry's fields, which nothing shows once it has moved.
  const underNewNames = liveOnly
    .filter(({ owners, decision }) => owners.length === 0 && (decision === "keep" || decision === "report"))
    .map(({ path }) => fieldSetOf(path));
  const managedFields: ManagedFieldsEntry[] = [];
  for (const given of entriesOf(live)) {
    const entry = moving.includes(given) ? { ...given, apiVersion } : given;
    const gained = entry !== given && renamed.includes(given) && isForeign(given) ? underNewNames : [];
    // A manager has one Update entry for each version.
    const twin = managedFields.findIndex((each) => sameEntry(each, entry));
    const [earlier] = twin < 0 ? [] : managedFields.splice(twin, 1);
    managedFields.push({
      ...entry,
      fieldsV1: [earlier?.fieldsV1 ?? {}, ...gained].reduce(mergeMaps, entry.fieldsV1 ?? {}),
    });
  }
  return withMetadata(live, { managedFields });
}

/** The proposal as a PUT that also stores the managedFields of its live object, which an apply cannot. */
export function storingEntries(proposal: Proposal): Proposal {
  const { managedFields } = proposal.live.metadata;
  const replacement: Proposal["replacement"] = (carried) => {
    const write = proposal.replacement(carried);
    return { ...write, body: withMetadata(write.body, { managedFields }) };
  };
  return { ...proposal, appliable: false, replacement };
}
