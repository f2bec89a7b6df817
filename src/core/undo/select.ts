// Decides, for each change that a failed run began, what takes it back.

import { MARKS } from "../fields/decide.js";
import { FROM_CLUSTER } from "../fields/owned-fields.js";
import type { Policy } from "../fields/policy.js";
import { allowancesOf, GUARDS } from "../guards/allow.js";
import { blocksOn } from "../guards/blocks.js";
import { cascade } from "../guards/cascade.js";
import { dataLoss } from "../guards/data-loss.js";
import type { Guard, GuardContext } from "../guards/guard.js";
import { equal } from "../objects/json.js";
import { entriesOf } from "../objects/managed-fields.js";
import { hasMarks } from "../objects/marks.js";
import { contentOf, describe, type KubeObject, refOf } from "../objects/object.js";
import { type Pattern, rewriteAt } from "../objects/pattern.js";
import { secretsOf } from "../objects/secrecy.js";
import {
  BY_SERVER,
  isPrune,
  type PlannedChange,
  type PlannedPrune,
  type PlannedWrite,
} from "../plan/change.js";
import type { PlannedRun } from "../plan/planned-run.js";
import type { Planning } from "../plan/request.js";
import { prunedNow, sparingOwners } from "../plan/select-prunes.js";
import { isHalfRecreated } from "../rules/claim-templates.js";
import { bringsStorage, irreversibleDelete, irreversibleUpdate } from "../rules/irreversible.js";
import { retainingClaims } from "../rules/storage.js";
import { reverted, type Written } from "./revert.js";

/** What a run last sent for an object. */
export interface Sent {
  /** The version that the write replaced. */
  readonly before: KubeObject | undefined;
  /** The server's answer or, if none came, that of the dry-run. */
  readonly written: KubeObject;
  readonly answered: boolean;
}

/** A change that may have had an effect, beside the object as it is after the failure. */
interface Begun {
  readonly change: PlannedChange;
  readonly sent: Sent | undefined;
  readonly now: KubeObject | undefined;
}

/** Puts an object back as it was: in place, or as a new one. */
export interface PlannedRestore extends PlannedWrite, Written {
  readonly stays: readonly Pattern[];
}

/** What becomes of one change of the failed run. */
export interface Reversal {
  readonly change: PlannedChange;
  readonly undo?: PlannedRestore | PlannedPrune;
  /** Why the change stays, in whole or in part. */
  readonly left?: string;
}

const REASON = "undo";

function restore(
  { change, now }: Begun,
  action: PlannedWrite["action"],
  versions: Written,
  stays: readonly Pattern[] = [],
): PlannedRestore {
  const { key, ref, masked = [] } = change;
  const { before } = versions;
  const resource = { ...change.resource, apiVersion: before.apiVersion };
  const body = contentOf(before, resource);
  return {
    ...{ key, ref, resource, masked, action, stays, ...versions },
    ...{ source: FROM_CLUSTER, manifest: body, ignored: [], adopting: false, live: now, after: before },
    sensitive: secretsOf([before, now], masked),
    ...{ write: { method: "replace", body, applied: body }, verification: BY_SERVER, fields: [], kept: [] },
    reason: REASON,
  };
}

/** A create that got no answer may have lost to somebody else's. */
function isOurs({ written, answered }: Sent, now: KubeObject, { stack, manager }: Policy): boolean {
  if (answered) return written.metadata.uid === now.metadata.uid;
  return stack ? hasMarks(now, stack) : entriesOf(now).some((entry) => entry.manager === manager);
}

function removal({ key, ref, resource, masked }: PlannedChange, live: KubeObject): PlannedPrune {
  return { action: "delete", key, ref, resource, live, masked, reason: REASON };
}

function undoCreate({ change, sent, now }: Begun, planning: Planning): Reversal {
  if (!sent || !now || !isOurs(sent, now, planning.policy)) return { change };
  const undo = prunedNow(removal(change, now), now, planning);
  return undo.spared ? { change, left: undo.reason } : { change, undo };
}

function undoUpdate(begun: Begun, versions: Written): Reversal {
  const { change, now } = begun;
  const { before, written } = versions;
  if (!now || now.metadata.deletionTimestamp || now.metadata.uid !== before.metadata.uid)
    return { change, left: "somebody else has deleted it since" };
  if (equal(contentOf(now, change.resource), contentOf(before, change.resource))) return { change };
  const refused =
    begun.sent?.answered === false &&
    equal(reverted(versions, now, change.resource).object, contentOf(now, change.resource));
  if (refused) return { change };
  const { reason, stays } = irreversibleUpdate(before, written) ?? {};
  const { object, overwritten } = reverted(versions, now, change.resource, stays);
  const left =
    reason ?? (overwritten ? "a field that somebody else has changed since keeps its value" : undefined);
  if (equal(object, contentOf(now, change.resource))) return { change, left };
  return { change, undo: restore(begun, "update", versions, stays), left };
}

function undoDelete(begun: Begun, before: KubeObject, policy: Policy): Reversal {
  const { change, sent, now } = begun;
  const isOld = now?.metadata.uid === before.metadata.uid;
  if (before.metadata.deletionTimestamp || (isOld && !now?.metadata.deletionTimestamp)) return { change };
  if (now && !isOld && !(sent && isOurs(sent, now, policy)))
    return { change, left: "somebody else has created it since" };
  const { reason, stays } = irreversibleDelete(before) ?? {};
  if (reason && !stays) return { change, left: reason };
  const undo = restore(begun, now && !isOld ? "recreate" : "create", { before, written: before });
  return { change, undo, left: reason };
}

/** The old StatefulSet comes back as the new one came: around the pods. */
function undoGrowth(begun: Begun, before: KubeObject): Reversal {
  const { change, sent, now } = begun;
  const live = now?.metadata.deletionTimestamp ? undefined : now;
  if (!sent) return { change };
  if (live && live.metadata.uid === before.metadata.uid)
    return isHalfRecreated(live)
      ? undoUpdate(begun, { before, written: retainingClaims(before) })
      : { change };
  const versions = { before, written: sent.written };
  const { reason, stays } = irreversibleUpdate(before, sent.written) ?? {};
  const body = reverted(versions, live ?? sent.written, change.resource, stays).object;
  const undo = restore({ ...begun, now: live }, live ? "recreate" : "create", versions);
  const terminating = live ? undefined : now;
  return {
    change,
    undo: { ...undo, terminating, aroundPods: before, write: { ...undo.write, body } },
    left: reason,
  };
}

export function reversalOf(begun: Begun, planning: Planning): Reversal {
  const { change, sent } = begun;
  if (isPrune(change)) {
    if (change.action === "delete") return undoDelete(begun, change.live, planning.policy);
    if (!change.patch) return { change };
    return undoUpdate(begun, {
      before: change.live,
      written: rewriteAt(change.live, MARKS, () => undefined),
    });
  }
  if (change.aroundPods) return undoGrowth(begun, change.aroundPods);
  if (!change.live) return undoCreate(begun, planning);
  if (change.action === "recreate" || change.first)
    return undoDelete(begun, sent?.before ?? change.live, planning.policy);
  return sent?.before ? undoUpdate(begun, { before: sent.before, written: sent.written }) : { change };
}

/** An undo deletes nothing that needs consent. The run's own `--allow` was given for other changes. */
export function guardsForUndo(
  context: GuardContext,
  found: Pick<GuardContext, "impact" | "updates">,
): GuardContext {
  const heeded: readonly Guard[] = [dataLoss, cascade];
  const guards = new Map(GUARDS.map((guard) => [guard, heeded.includes(guard) ? "block" : "off"] as const));
  return {
    ...context,
    ...found,
    request: { after: "keep-record", guards },
    allowances: allowancesOf([], []),
  };
}

interface Protection {
  readonly guardContext: GuardContext;
  /** What must stay and would go with an object, by that object's UID. */
  readonly kept: ReadonlyMap<string, readonly KubeObject[]>;
  /** The keys of the objects whose secret values a chart generated. */
  readonly generated: ReadonlySet<string>;
}

/** The reversals without the deletes that a guard would block, or that would take along what stays. */
export function withProtected(
  reversals: readonly Reversal[],
  { guardContext, kept, generated }: Protection,
  planned: PlannedRun,
): Reversal[] {
  const store = reversals.find(
    ({ change }) => !isPrune(change) && !change.live && bringsStorage(change.after),
  );
  const guarded = reversals.map((reversal): Reversal => {
    const { change, undo } = reversal;
    if (!undo) return reversal;
    const { lost = [], unlisted = false } = guardContext.updates.prunedFields.get(undo.key) ?? {};
    if (!isPrune(undo) && (lost.length > 0 || unlisted))
      return {
        change,
        undo: { ...undo, stays: [["spec"]] },
        left: "its old schema would drop stored fields",
      };
    const [survivor] = (undo.action === "recreate" && kept.get(undo.live?.metadata.uid ?? "")) || [];
    // A database that has set itself up with a generated password does not accept the next one.
    const unlocks = store && undo.action === "delete" && generated.has(undo.key);
    const left =
      blocksOn(undo, guardContext)[0]?.reason ??
      (survivor && `it owns ${describe(refOf(survivor))}`) ??
      (unlocks ? `the data of ${describe(store.change.ref)} may need its generated values` : undefined);
    return left ? { change, left } : reversal;
  });

  const deletes = guarded.flatMap(({ undo }) => (undo && isPrune(undo) ? undo : []));
  const staying = [
    ...planned.objects.flatMap(({ live }) => live ?? []),
    ...guarded.flatMap(({ change, left }) => (left && !isPrune(change) ? change.after : [])),
  ];
  const judged = new Map(sparingOwners(deletes, staying, planned, kept).map((each) => [each.key, each]));
  return guarded.map((reversal) => {
    const prune = judged.get(reversal.change.key);
    return prune?.spared ? { change: reversal.change, left: prune.reason } : reversal;
  });
}
