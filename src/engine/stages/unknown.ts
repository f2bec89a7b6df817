// Objects that can be neither read nor dry-run, because their kind is yet to come or its backend is down.

import { changesBetween, fieldChanges } from "../../core/fields/changes.js";
import { ownershipOf } from "../../core/fields/managers.js";
import { creation } from "../../core/fields/predict.js";
import { applyConfiguration } from "../../core/fields/propose.js";
import { normalize } from "../../core/objects/normalize.js";
import { describe } from "../../core/objects/object.js";
import { type Deferral, deferredBy, type Observed, type PlannedObject } from "../../core/plan/change.js";
import { manifestsByKey } from "../../core/record/content.js";
import { standingFailure } from "../../core/record/record.js";
import { backendAdvice, pastBackend, type RefusedRequest } from "../../core/stages/backends.js";
import type { Draft } from "../../core/stages/draft.js";
import { pastMissingKind } from "../../core/stages/unserved.js";
import { latestContent } from "../../inventory/history.js";
import type { Observing } from "../observe/observe.js";
import { withAdvice } from "../problems.js";

function requestFor(observed: Observed): RefusedRequest | undefined {
  const { unread, resource } = observed;
  return unread && { refusal: unread, resource, about: observed };
}

export function pastUnknown(observed: Observed, draft: Draft, { record }: Observing): Deferral | undefined {
  const request = requestFor(observed);
  if (request) return pastBackend(request, draft);
  const resumes =
    record !== undefined && (record.index.unfinished ?? standingFailure(record.index)) !== undefined;
  return pastMissingKind(observed, draft, resumes);
}

export function reportUnknown(observed: Observed, draft: Draft, { problems }: Observing): [] {
  const { ref, source, unserved, unread } = observed;
  const request = requestFor(observed);
  const problem = { message: `${describe(ref)}: ${unserved?.why ?? unread?.message}`, source };
  problems.add(unserved ? "input" : "server", [
    withAdvice(problem, request && backendAdvice(request, draft)),
  ]);
  return [];
}

/** The changes of the members that cannot be read, by key. They show how each differs from the last run's manifest. */
export async function unreadChanges(
  observed: readonly Observed[],
  deferrals: ReadonlyMap<string, Deferral>,
  { session, record, entries, policy }: Observing,
): Promise<Map<string, PlannedObject>> {
  const members = observed.filter(({ key, unread }) => unread && deferrals.has(key) && entries.has(key));
  const stored = manifestsByKey(
    record && members.length > 0 ? await latestContent(session.client, record) : undefined,
  );
  const changeFor = (desired: Observed, deferral: Deferral): PlannedObject => {
    const { key, ref, resource, manifest: after } = desired;
    const stated = applyConfiguration(desired, policy);
    const live = normalize(stored.get(key)?.object ?? after, resource, ref.namespace);
    const ownership = ownershipOf(desired, live, policy);
    const fields = fieldChanges(changesBetween(ownership, after), ownership, after);
    const known = stored.get(key);
    if (fields.length === 0 && known && !known.redacted && !known.withheld && !known.unknown) {
      session.warn(
        `${describe(ref)} cannot be read, so only its file was compared. The next run checks it for drift.`,
      );
      return { ...desired, action: "unchanged", verification: { by: "record" }, fields, kept: [] };
    }
    return {
      ...creation(desired, stated),
      action: "update",
      fields,
      verification: deferredBy(deferral),
      deferral,
    };
  };
  return new Map(
    members.flatMap((each) => {
      const deferral = deferrals.get(each.key);
      return deferral ? [[each.key, changeFor(each, deferral)] as const] : [];
    }),
  );
}
