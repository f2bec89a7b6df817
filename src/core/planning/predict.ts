import { equal } from "../objects/json.js";
import { type KubeObject, type ManagedFieldsEntry, withMetadata } from "../objects/object.js";
import { entriesOf } from "../objects/ownership.js";
import { classOf } from "../rules/managers.js";
import { atomicValuesOfOthers } from "./atomic.js";
import { changesBetween, fieldChanges } from "./fields.js";
import { type JudgedLeftover, keptFields, type Proposal, propose, statement } from "./propose.js";
import { respellingsIn } from "./respelling.js";
import { isStamp } from "./stamps.js";
import type { Policy, Subject, UnchangedStep, WantedStep, Write, WriteStep } from "./step.js";
import { isOurApply } from "./stewardship.js";

export function creation(subject: Subject, stated: KubeObject): WriteStep {
  const reason = subject.departing && "once the one that is being deleted is gone";
  const write = { method: "apply", body: stated, claim: stated } as const;
  return { ...subject, action: "create", write, after: stated, reason, fields: [], kept: [] };
}

export interface Outcome {
  readonly live: KubeObject;
  readonly write: Write;
  readonly after: KubeObject;
  readonly carried: readonly JudgedLeftover[];
  /** The server's answer to the same dry-run once more. */
  readonly again?: KubeObject;
  /** `after` is our guess, and not the server's answer. */
  readonly guessed?: true;
}

/** The step that takes the live object to `after`. A change of ownership or of a stamp alone is none. */
export function updateOf(
  subject: Subject,
  policy: Policy,
  { steward, claim }: Proposal,
  outcome: Outcome,
): WantedStep {
  const { live, write, after, carried, again, guessed } = outcome;
  const comparison = { wanted: subject.wanted, live, after, steward, policy };
  const isRespelling = guessed && respellingsIn(live);
  const found = changesBetween(comparison).filter((each) => !isRespelling?.(each));
  const stamps = found.filter((each) => again && isStamp(each, claim, again));
  const kept = keptFields(carried, steward, policy);
  const ours = (object: KubeObject) => entriesOf(object).find((entry) => isOurApply(entry, policy))?.fieldsV1;
  // Scripts rely on a server-side apply of an equal value to make it shared, and to end client-side apply.
  const claims =
    steward.clientSide.length > 0 ||
    (policy.kubectl === "server-side" && write.method === "apply" && !equal(ours(live), ours(after)));
  if (found.length === stamps.length && !subject.joining && !claims)
    return { ...subject, action: "unchanged", fields: [], kept };
  return {
    ...subject,
    action: "update",
    write: { ...write, leftToOthers: atomicValuesOfOthers(carried, steward) },
    after,
    fields: fieldChanges(found, comparison, stamps),
    kept,
  };
}

/** The step as far as it can be told without the server, which would add defaults and normalise values. */
export function predict(subject: Subject, policy: Policy, unverified: string): WantedStep {
  const { live, wanted } = subject;
  const stated = statement(wanted, policy, live);
  if (!live) return { ...creation(subject, stated), unverified };
  const proposal = propose(subject, live, stated, policy);
  const carried = proposal.leftovers.filter(({ fate }) => fate !== "drop");
  const body = proposal.bodyWith(carried);
  const write = { method: "replace", body, claim: proposal.claim } as const;
  const step = updateOf(subject, policy, proposal, {
    live,
    write,
    after: withMetadata(body, { managedFields: [] }),
    carried,
    guessed: true,
  });
  return step.action === "unchanged" ? step : { ...step, unverified };
}

/** The step for an object that the record shows to be unchanged. The plan still lists what is kept in it. */
export function skipped(subject: Subject, policy: Policy): UnchangedStep {
  const { live, wanted } = subject;
  const mayKeep = (entry: ManagedFieldsEntry): boolean =>
    entry.manager !== policy.manager &&
    (policy.mode === "merge" ? !entry.subresource : classOf(entry, policy.managers) === "unknown");
  const proposal =
    live && entriesOf(live).some(mayKeep) && propose(subject, live, statement(wanted, policy, live), policy);
  const kept = proposal ? keptFields(proposal.leftovers, proposal.steward, policy) : [];
  return { ...subject, action: "unchanged", skipped: true, fields: [], kept };
}
