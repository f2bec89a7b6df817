import { equal } from "../objects/json.js";
import { entriesOf } from "../objects/managed-fields.js";
import { type KubeObject, type ManagedFieldsEntry, withMetadata } from "../objects/object.js";
import {
  BY_SERVER,
  type Observed,
  type PlannedObject,
  type PlannedWrite,
  type Unchanged,
  type Verification,
  type Write,
} from "../plan/change.js";
import { classOf } from "../rules/managers.js";
import { atomicValuesOfOthers } from "./atomic.js";
import { changesBetween, fieldChanges } from "./changes.js";
import { isOurApply } from "./managers.js";
import type { Policy } from "./policy.js";
import { applyConfiguration, type DecidedField, keptFields, type Proposal, propose } from "./propose.js";
import { respellingsIn } from "./respelling.js";
import { isVolatile } from "./volatile.js";

export function creation(observed: Observed, stated: KubeObject): PlannedWrite {
  const reason = observed.terminating && "once the one that is being deleted is gone";
  const write = { method: "apply", body: stated, applied: stated } as const;
  return {
    ...observed,
    action: "create",
    write,
    after: stated,
    reason,
    verification: BY_SERVER,
    fields: [],
    kept: [],
  };
}

export interface Outcome {
  readonly live: KubeObject;
  readonly write: Write;
  readonly after: KubeObject;
  readonly carried: readonly DecidedField[];
  /** The server's answer to the same dry-run once more. */
  readonly again?: KubeObject;
  /** `after` is our guess, and not the server's answer. */
  readonly guessed?: true;
}

/** The step that takes the live object to `after`. A change of ownership or of a stamp alone is none. */
export function updateOf(
  observed: Observed,
  policy: Policy,
  { ourManagers, applied }: Proposal,
  outcome: Outcome,
): PlannedObject {
  const { live, write, after, carried, again, guessed } = outcome;
  const comparison = { desired: observed, live, after, ourManagers, policy };
  const isRespelling = guessed && respellingsIn(live);
  const found = changesBetween(comparison).filter((each) => !isRespelling?.(each));
  const volatileFields = found.filter((each) => again && isVolatile(each, applied, again));
  const kept = keptFields(carried, ourManagers, policy);
  const ours = (object: KubeObject) => entriesOf(object).find((entry) => isOurApply(entry, policy))?.fieldsV1;
  // Scripts rely on a server-side apply of an equal value to make it shared, and to end client-side apply.
  const claims =
    ourManagers.clientSide.length > 0 ||
    (policy.kubectl === "server-side" && write.method === "apply" && !equal(ours(live), ours(after)));
  if (found.length === volatileFields.length && !observed.adopting && !claims)
    return { ...observed, action: "unchanged", verification: BY_SERVER, fields: [], kept };
  return {
    ...observed,
    action: "update",
    verification: BY_SERVER,
    write: { ...write, leftToOthers: atomicValuesOfOthers(carried, ourManagers) },
    after,
    fields: fieldChanges(found, comparison, volatileFields),
    kept,
  };
}

/** The step as far as it can be told without the server, which would add defaults and normalise values. */
export function predict(observed: Observed, policy: Policy, verification: Verification): PlannedObject {
  const { live } = observed;
  const stated = applyConfiguration(observed, policy, live);
  if (!live) return { ...creation(observed, stated), verification };
  const proposal = propose(observed, live, stated, policy);
  const carried = proposal.liveOnlyFields.filter(({ decision }) => decision !== "drop");
  const body = proposal.bodyWith(carried);
  const write = { method: "replace", body, applied: proposal.applied } as const;
  const step = updateOf(observed, policy, proposal, {
    live,
    write,
    after: withMetadata(body, { managedFields: [] }),
    carried,
    guessed: true,
  });
  return { ...step, verification };
}

/** The step for an object that the record shows to be unchanged. The plan still lists what is kept in it. */
export function unchangedByRecord(observed: Observed, policy: Policy): Unchanged {
  const { live } = observed;
  const mayKeep = (entry: ManagedFieldsEntry): boolean =>
    entry.manager !== policy.manager &&
    (policy.mode === "merge" ? !entry.subresource : classOf(entry, policy.managers) === "unknown");
  const proposal =
    live &&
    entriesOf(live).some(mayKeep) &&
    propose(observed, live, applyConfiguration(observed, policy, live), policy);
  const kept = proposal ? keptFields(proposal.liveOnlyFields, proposal.ourManagers, policy) : [];
  return { ...observed, action: "unchanged", verification: { by: "record" }, fields: [], kept };
}
