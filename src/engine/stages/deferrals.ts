import { ApiError, attempt } from "../../cluster/api-error.js";
import { mapPool } from "../../core/collections.js";
import { applyConfiguration } from "../../core/fields/propose.js";
import { allowancesOf, parseAllowance } from "../../core/guards/allow.js";
import { unverified } from "../../core/guards/delete-first.js";
import { DEPENDS_ON } from "../../core/objects/marks.js";
import { withMetadata } from "../../core/objects/object.js";
import {
  type Deferral,
  deferredBy,
  isWrite,
  type Observed,
  type PlannedObject,
  type PlannedPrune,
} from "../../core/plan/change.js";
import { heldBy } from "../../core/rules/carry-over.js";
import { isBuiltInGroup } from "../../core/rules/kinds.js";
import { isAllocated, isBackendDown, isPolicyDenial, unreachableWebhook } from "../../core/rules/refusals.js";
import { hasWebhook } from "../../core/rules/webhooks.js";
import { backendAdvice, isOwnBackend, pastBackend, pastLeavingPolicy } from "../../core/stages/backends.js";
import { Draft, namesOf } from "../../core/stages/draft.js";
import { allocationHolders, pastHolders, possibleHolders, withoutCycles } from "../../core/stages/holders.js";
import { deferred } from "../../core/stages/marking.js";
import { checkCreatable } from "../dry-run/recreate.js";
import type { Observing } from "../observe/observe.js";
import { refusalProblems } from "../problems.js";
import { findHolders, pastAllocation } from "./holders.js";
import { pastUnknown, reportUnknown, unreadSteps } from "./unknown.js";

interface Deferred {
  readonly objects: readonly PlannedObject[];
  /** The plan as it was before anything was deferred. */
  readonly draft: Draft;
}

/**
 * Looks for a cause of each refusal that this very run removes, and defers the change until then. A refusal
 * without such a cause becomes a problem. `planned` lacks the objects that no prerequisite excuses.
 */
export async function deferRefused(
  observed: readonly Observed[],
  planned: readonly PlannedObject[],
  refusals: ReadonlyMap<string, ApiError>,
  prunes: readonly PlannedPrune[],
  context: Observing,
): Promise<Deferred> {
  const { session, policy, options, waves } = context;
  const draft = new Draft(observed, planned, prunes, refusals, waves.byKey);
  const holders = possibleHolders(draft);
  const search = { client: session.client, policy, holders, taken: new Set<string>() };
  const steps = new Map(planned.map((step) => [step.key, step]));
  const found = new Map<string, Deferral>();
  const faults = new Map<string, ApiError>();

  // A dry-run hands out an address that is taken, and a plan without the server asks for none.
  const allocating = holders.filter(({ live }) => heldBy(live).length > 0);
  for (const step of allocating.length > 0 ? planned.filter(isWrite) : []) {
    const held = refusals.has(step.key) ? [] : allocationHolders(step, allocating);
    if (held.length > 0) found.set(step.key, pastHolders(step, held, "a port or address"));
  }

  const refused = observed.filter(({ key, unserved, unread }) => refusals.has(key) || unserved || unread);
  if (refused.length === 0 && found.size === 0) return { objects: planned, draft };
  const changing = observed.filter(({ key }) => draft.changes(key));
  const allowed = (options.allow ?? []).filter((text) => parseAllowance(text).guard === unverified.name);
  const allowances = allowancesOf(allowed, changing);
  const inOrder = (each: Observed): Deferral | undefined => {
    const before = draft.before(each, ({ key }) => draft.changes(key));
    return before.length > 0
      ? { reason: `admission refuses it before ${namesOf(before)}`, turn: "own" }
      : undefined;
  };
  const offer = (each: Observed): string =>
    changing.length > 1
      ? `If admission wants another object of this run first, name that one in ${DEPENDS_ON}, or try this one after the other writes: ${allowances.flagFor(unverified, each)}`
      : "";

  const wayPast = async (each: Observed, refusal: ApiError): Promise<Deferral | ApiError | undefined> => {
    const request = { refusal, resource: each.resource, subject: each };
    const repair = pastBackend(request, draft);
    if (repair)
      return (
        (await hiddenFault(each, refusal, draft, context)) ?? {
          ...repair,
          turn: repair.turn ?? inOrder(each)?.turn,
        }
      );
    if (isAllocated(refusal)) return pastAllocation(each, search, (next) => wayPast(each, next));
    // Where a prerequisite such as a larger quota excuses the refusal, nothing has to be deleted.
    const way =
      pastLeavingPolicy(request, draft) ??
      (steps.has(each.key) ? undefined : await findHolders(each, refusal, search));
    if (way || !isPolicyDenial(refusal) || isOwnBackend(request, draft)) return way;
    if (allowances.covers(unverified, each))
      return { reason: "admission refuses it now, so it is tried after the other writes", turn: "last" };
    const ordered = inOrder(each);
    return ordered && { ...ordered, advice: offer(each) };
  };
  await mapPool(refused, session.width, async (each) => {
    const refusal = refusals.get(each.key);
    const way = refusal ? await wayPast(each, refusal) : pastUnknown(each, draft, context);
    if (way instanceof ApiError) faults.set(each.key, way);
    else if (way) found.set(each.key, way);
  });

  const deferrals = withoutCycles(found, draft);
  const unread = await unreadSteps(observed, deferrals, context);
  const standing: { subject: Observed; refusal: ApiError; advice: string }[] = [];
  const objects = observed.flatMap((each): PlannedObject | [] => {
    const { key, resource } = each;
    const [step, deferral, refusal] = [
      steps.get(key),
      deferrals.get(key),
      faults.get(key) ?? refusals.get(key),
    ];
    if (deferral && step && isWrite(step) && !refusal)
      return { ...step, verification: deferredBy(deferral), deferral };
    if (deferral)
      return unread.get(key) ?? withAction(deferred(each, deferral, policy, step?.needs), refusal);
    if (step && !faults.has(key)) return step;
    if (!refusal) return reportUnknown(each, draft, context);
    const request = { refusal, resource, subject: each };
    const denied = isPolicyDenial(refusal) && !isBackendDown(refusal);
    standing.push({ subject: each, refusal, advice: denied ? offer(each) : backendAdvice(request, draft) });
    return [];
  });
  context.problems.add("server", refusalProblems(standing));
  return { objects, draft };
}

/** Only the check of a recreate names the Service that has an address. */
function withAction(step: PlannedObject, refusal: ApiError | undefined): PlannedObject {
  const recreates = step.action === "update" && refusal?.message.includes("already allocated to ");
  return recreates ? { ...step, action: "recreate", reason: "its address cannot be changed" } : step;
}

/** Mutating webhooks come before validation, so one that is down hides a schema error. It may spare another namespace. */
async function hiddenFault(
  observed: Observed,
  refusal: ApiError,
  draft: Draft,
  { session, policy }: Observing,
): Promise<ApiError | undefined> {
  const { resource, ref } = observed;
  const isValidating = ({ ref, live }: Observed | PlannedPrune): boolean =>
    ref.kind.startsWith("Validating") && hasWebhook(live, unreachableWebhook(refusal));
  if (draft.callers.some(isValidating)) return undefined;
  // A custom resource may count on the webhook to fill in a required field.
  if (!unreachableWebhook(refusal) || !resource.namespaced || !isBuiltInGroup(ref.group)) return undefined;
  const namespace = ref.namespace === "default" ? "kube-system" : "default";
  const body = withMetadata(applyConfiguration(observed, policy), { namespace });
  const answer = await attempt(checkCreatable(session.client.quiet(), observed, body, observed.live));
  const invalid = answer instanceof ApiError && answer.status === 422;
  return invalid && !isPolicyDenial(answer) && !isAllocated(answer) ? answer : undefined;
}
