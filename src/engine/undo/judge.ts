// Reads what the decisions of an undo rest on. The failure may have broken the very API that is read, so an answer
// that cannot be had leaves its objects alone, and the others are put back all the same.

import { ApiError, attempt } from "../../cluster/api-error.js";
import { discover } from "../../cluster/discovery.js";
import { mapPool } from "../../core/collections.js";
import type { GuardContext } from "../../core/guards/guard.js";
import { kindOf } from "../../core/objects/object.js";
import { deletedBy, isPrune } from "../../core/plan/change.js";
import { serviceKeyOf, withoutDeletedOwners } from "../../core/undo/deleted-owners.js";
import { withHeld } from "../../core/undo/held.js";
import { hasGeneratedValues } from "../../core/undo/input.js";
import { guardsForUndo, type Reversal, reversalOf, withProtected } from "../../core/undo/select.js";
import type { Run } from "../execute/run.js";
import { findImpact } from "../impact/impact.js";
import { fieldsPrunedBy } from "../impact/updates.js";
import { listUsers } from "../impact/users.js";
import { withoutSecrets } from "../problems.js";

interface Judged {
  readonly reversals: readonly Reversal[];
  readonly guardContext: GuardContext;
}

export async function judge(failed: Run): Promise<Judged> {
  const { prepared, session, results, sent } = failed;
  const hasBegun = (key = ""): boolean => results.has(key) && !results.get(key)?.putBack;
  const begun = prepared.changes.filter((change) => hasBegun(change.key) || hasBegun(serviceKeyOf(change)));
  const found = await mapPool(begun, session.width, async (change): Promise<Reversal> => {
    const now = await attempt(session.client.get({ resource: change.resource, ...change.ref }));
    if (now instanceof ApiError)
      return { change, left: `it could not be read: ${withoutSecrets(now.message, change)}` };
    // A webhook that was out of the way comes back by a create of its own, which is no ordinary write.
    const { object } = results.get(change.key) ?? {};
    const brought = change.first && object && { before: change.live, written: object, answered: true };
    return reversalOf({ change, sent: sent.get(change.key) ?? brought, now }, prepared);
  });
  const unguarded = withoutDeletedOwners(found);
  const judged = await attempt(guarded(failed, unguarded));
  if (!(judged instanceof ApiError)) return judged;
  const left = `what depends on it could not be read: ${judged.message}`;
  return {
    reversals: unguarded.map((each) =>
      each.undo && deletedBy(each.undo) ? { change: each.change, left } : each,
    ),
    guardContext: prepared.guardContext,
  };
}

async function guarded({ prepared, session }: Run, unguarded: readonly Reversal[]): Promise<Judged> {
  const { client } = session;
  const undos = unguarded.flatMap(({ undo }) => undo ?? []);
  const deleted = undos.flatMap((each) => deletedBy(each) ?? []);
  // The run may have brought kinds whose objects a delete would take along.
  const discovery = deleted.length > 0 ? await discover(client) : prepared.discovery;
  const [{ impact, kept }, prunedFields, surroundings] = await Promise.all([
    findImpact(deleted, { client, discovery, stack: prepared.policy.stack, deleted }),
    fieldsPrunedBy(undos, undos, client),
    listUsers(undos.filter(isPrune), session, discovery),
  ]);
  const guardContext = guardsForUndo(prepared.guardContext, {
    impact,
    updates: { prunedFields, lastManifests: new Map() },
  });
  const generating = new Set(
    (await prepared.request.manifests).filter(hasGeneratedValues).map(({ source }) => source),
  );
  const generated = new Set(
    prepared.objects
      .filter(({ source, manifest }) => generating.has(source) && kindOf(manifest) === "Secret")
      .map(({ key }) => key),
  );
  const reversals = withProtected(unguarded, { guardContext, kept, generated }, prepared);
  return { reversals: withHeld(reversals, surroundings, prepared), guardContext };
}
