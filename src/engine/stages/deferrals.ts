import { ApiError, attempt } from "../../cluster/api-error.js";
import type { Client } from "../../cluster/client.js";
import { mapPool } from "../../core/collections.js";
import type { Policy } from "../../core/fields/policy.js";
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
import { exceedsQuota, isAllocated, isBackendDown, isPolicyDenial } from "../../core/rules/refusals.js";
import { backendAdvice, isOwnBackend, pastBackend, pastLeavingPolicy } from "../../core/stages/backends.js";
import { Draft, deferred, namesOf } from "../../core/stages/draft.js";
import {
  allocatingAmong,
  allocationOccupants,
  likelyOccupants,
  namedOccupants,
  type Occupant,
  pastBoth,
  pastOccupants,
  possibleOccupants,
  withoutCycles,
} from "../../core/stages/occupants.js";
import { QuotaRoom } from "../../core/stages/quota.js";
import { dryRunObject } from "../dry-run/object.js";
import { checkCreatable, withoutAllocated } from "../dry-run/recreate.js";
import type { Observing } from "../observe/observe.js";
import { refusalProblems } from "../problems.js";
import { workloadsWithoutPods } from "./backend-pods.js";
import { hiddenFault } from "./hidden-faults.js";
import { pastUnknown, reportUnknown, unreadChanges } from "./unknown.js";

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
  for (const key of await workloadsWithoutPods(draft, session)) draft.withoutPods.add(key);
  const occupants = possibleOccupants(draft);
  const search = { client: session.client, policy, occupants, room: new QuotaRoom() };
  const all = new Map(planned.map((change) => [change.key, change]));
  const found = new Map<string, Deferral>();
  const faults = new Map<string, ApiError>();

  // A dry-run hands out an address that is taken, and a plan without the server asks for none.
  const allocating = allocatingAmong(occupants, draft);
  for (const change of allocating.length > 0 ? planned.filter(isWrite) : []) {
    const held = refusals.has(change.key) ? [] : allocationOccupants(change, allocating);
    if (held.length > 0) found.set(change.key, pastOccupants(change, held, "a port or address"));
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
    const request = { refusal, resource: each.resource, about: each };
    const repair = pastBackend(request, draft);
    if (repair) {
      // The backend that is down may hide the refusal that the flag is for.
      const turn = repair.turn ?? (allowances.covers(unverified, each) ? "last" : inOrder(each)?.turn);
      return { ...repair, turn };
    }
    if (isAllocated(refusal))
      return pastAllocation(each, { ...search, occupants: allocating }, (next) => wayPast(each, next));
    // Where a prerequisite such as a larger quota excuses the refusal, nothing has to be deleted.
    const way =
      pastLeavingPolicy(request, draft) ??
      (all.has(each.key) ? undefined : await findOccupants(each, refusal, search));
    if (way || !isPolicyDenial(refusal) || isOwnBackend(request, draft)) return way;
    if (allowances.covers(unverified, each))
      return { reason: "admission refuses it now, so it is tried after the other writes", turn: "last" };
    const ordered = inOrder(each);
    return ordered && { ...ordered, advice: backendAdvice(request, draft) || offer(each) };
  };
  /** The server names one refusal. What stands behind it is looked for too. */
  const wayThrough = async (each: Observed, refusal: ApiError): Promise<Deferral | ApiError | undefined> => {
    const way = await wayPast(each, refusal);
    if (isAllocated(refusal) || way instanceof ApiError || (!way && !all.has(each.key))) return way;
    const fault = await hiddenFault(each, refusal, draft, context);
    const held = allocationOccupants(each, allocating);
    return fault ?? (held.length > 0 ? pastBoth(pastOccupants(each, held, "a port or address"), way) : way);
  };
  await mapPool(refused, session.width, async (each) => {
    const refusal = refusals.get(each.key);
    const way = refusal ? await wayThrough(each, refusal) : pastUnknown(each, draft, context);
    if (way instanceof ApiError) faults.set(each.key, way);
    else if (way) found.set(each.key, way);
  });

  const deferrals = withoutCycles(found, draft);
  const unread = await unreadChanges(observed, deferrals, context);
  const standing: { about: Observed; refusal: ApiError; advice: string }[] = [];
  const objects = observed.flatMap((each): PlannedObject | [] => {
    const { key, resource } = each;
    const [change, deferral, refusal] = [
      all.get(key),
      deferrals.get(key),
      faults.get(key) ?? refusals.get(key),
    ];
    if (deferral && change && isWrite(change) && !refusal)
      return { ...change, verification: deferredBy(deferral), deferral };
    if (deferral)
      return unread.get(key) ?? withAction(deferred(each, deferral, policy, change?.needs), refusal);
    if (change && !faults.has(key)) return change;
    if (!refusal) return reportUnknown(each, draft, context);
    const request = { refusal, resource, about: each };
    const denied = isPolicyDenial(refusal) && !isBackendDown(refusal);
    standing.push({ about: each, refusal, advice: denied ? offer(each) : backendAdvice(request, draft) });
    return [];
  });
  context.problems.add("server", refusalProblems(standing));
  return { objects, draft };
}

/** Only the check of a recreate names the Service that has an address. */
function withAction(change: PlannedObject, refusal: ApiError | undefined): PlannedObject {
  const recreates = change.action === "update" && refusal?.message.includes("already allocated to ");
  return recreates ? { ...change, action: "recreate", reason: "its address cannot be changed" } : change;
}

/** Each costs two dry-runs. */
const MAX_PROBED = 3;

interface OccupantSearch {
  readonly client: Client;
  readonly policy: Policy;
  readonly occupants: readonly Occupant[];
  readonly room: QuotaRoom;
}

/** The way past a port or address that is taken, or the refusal that the write would still meet with it free. */
async function pastAllocation(
  observed: Observed,
  { client, policy, occupants }: OccupantSearch,
  wayPast: (refusal: ApiError) => Promise<Deferral | ApiError | undefined>,
): Promise<Deferral | ApiError | undefined> {
  const found = allocationOccupants(observed, occupants);
  if (found.length === 0) return undefined;
  const deferral = pastOccupants(observed, found, "a port or address");
  // The server allocates before it validates, so the refusal says nothing about the rest of the object.
  const manifest = found.reduce((object, { live }) => withoutAllocated(object, live), observed.manifest);
  const answer = await attempt(dryRunObject(client.quiet(), policy, { ...observed, manifest }));
  if (!(answer instanceof ApiError) || exceedsQuota(answer)) return deferral;
  const other = isAllocated(answer) ? undefined : await wayPast(answer);
  if (!other || other instanceof ApiError) return other ?? answer;
  return pastBoth(deferral, other);
}

/** Finds the members that hold the room in a quota, or the value, that a write needs. */
async function findOccupants(
  observed: Observed,
  refusal: ApiError,
  search: OccupantSearch,
): Promise<Deferral | undefined> {
  const { occupants, room } = search;
  if (exceedsQuota(refusal)) {
    const found = room.takeFor(observed, refusal, occupants);
    return found.length > 0 ? pastOccupants(observed, found, "room in a quota") : undefined;
  }
  if (isBackendDown(refusal) || !(isPolicyDenial(refusal) || refusal.status === 403)) return undefined;
  const named = namedOccupants(observed, refusal, occupants);
  const found =
    named.length > 0 || !isPolicyDenial(refusal) ? named : await probedOccupants(observed, search);
  return found.length > 0 ? pastOccupants(observed, found, "a value") : undefined;
}

/**
 * Admission that names no occupant shows one by accepting the object under that member's name, and not under a like one.
 */
async function probedOccupants(
  observed: Observed,
  { client, policy, occupants }: OccupantSearch,
): Promise<Occupant[]> {
  const admits = async (name: string, namespace: string | undefined): Promise<boolean> => {
    const body = applyConfiguration(
      { ...observed, manifest: withMetadata(observed.manifest, { name, namespace }) },
      policy,
    );
    return !((await attempt(checkCreatable(client.quiet(), observed, body, undefined))) instanceof ApiError);
  };
  for (const occupant of likelyOccupants(observed, occupants).slice(0, MAX_PROBED)) {
    const { name, namespace } = occupant.live.metadata;
    if ((await admits(name, namespace)) && !(await admits(`${name.slice(0, 55)}x`, namespace)))
      return [occupant];
  }
  return [];
}
