import { ApiError, attempt } from "../../cluster/api-error.js";
import type { Client } from "../../cluster/client.js";
import type { Policy } from "../../core/fields/policy.js";
import { applyConfiguration } from "../../core/fields/propose.js";
import { withMetadata } from "../../core/objects/object.js";
import type { Deferral, Observed } from "../../core/plan/change.js";
import { exceedsQuota, isAllocated, isBackendDown, isPolicyDenial } from "../../core/rules/refusals.js";
import {
  allocationHolders,
  type Holder,
  likelyHolders,
  namedHolders,
  pastHolders,
  quotaHolders,
} from "../../core/stages/holders.js";
import { dryRunObject } from "../dry-run/object.js";
import { withoutHeld } from "../dry-run/probe.js";
import { checkCreatable } from "../dry-run/recreate.js";

/** Each costs two dry-runs. */
const MAX_PROBED = 3;

export interface HolderSearch {
  readonly client: Client;
  readonly policy: Policy;
  readonly holders: readonly Holder[];
  /** The holders whose room in a quota has been given away. */
  readonly taken: Set<string>;
}

/** The way past a port or address that is taken, or the refusal that the write would still meet with it free. */
export async function pastAllocation(
  observed: Observed,
  { client, policy, holders }: HolderSearch,
  wayPast: (refusal: ApiError) => Promise<Deferral | ApiError | undefined>,
): Promise<Deferral | ApiError | undefined> {
  const found = allocationHolders(observed, holders);
  if (found.length === 0) return undefined;
  const deferral = pastHolders(observed, found, "a port or address");
  // The server allocates before it validates, so the refusal says nothing about the rest of the object.
  const manifest = found.reduce((object, { live }) => withoutHeld(object, live), observed.manifest);
  const answer = await attempt(dryRunObject(client.quiet(), policy, { ...observed, manifest }));
  if (!(answer instanceof ApiError) || exceedsQuota(answer)) return deferral;
  const other = isAllocated(answer) ? undefined : await wayPast(answer);
  if (!other || other instanceof ApiError) return other ?? answer;
  const reason = `${deferral.reason}; ${other.reason}`;
  if (other.backend) return { ...deferral, reason, also: other };
  const { after = [], deletes = [] } = deferral;
  return {
    ...other,
    reason,
    after: [...after, ...(other.after ?? [])],
    deletes: [...deletes, ...(other.deletes ?? [])],
  };
}

/** Finds the members that hold the room in a quota, or the value, that a write needs. */
export async function findHolders(
  observed: Observed,
  refusal: ApiError,
  search: HolderSearch,
): Promise<Deferral | undefined> {
  const { holders, taken } = search;
  if (exceedsQuota(refusal)) {
    const found = quotaHolders(observed, refusal, holders, taken);
    return found.length > 0 ? pastHolders(observed, found, "room in a quota") : undefined;
  }
  if (isBackendDown(refusal) || !(isPolicyDenial(refusal) || refusal.status === 403)) return undefined;
  const named = namedHolders(observed, refusal, holders);
  const found = named.length > 0 || !isPolicyDenial(refusal) ? named : await probedHolders(observed, search);
  return found.length > 0 ? pastHolders(observed, found, "a value") : undefined;
}

/** Admission that names no holder shows one by accepting the object under that member's name, and not under a like one. */
async function probedHolders(
  observed: Observed,
  { client, policy, holders }: HolderSearch,
): Promise<Holder[]> {
  const admits = async (name: string, namespace: string | undefined): Promise<boolean> => {
    const body = applyConfiguration(
      { ...observed, manifest: withMetadata(observed.manifest, { name, namespace }) },
      policy,
    );
    return !((await attempt(checkCreatable(client.quiet(), observed, body, undefined))) instanceof ApiError);
  };
  for (const holder of likelyHolders(observed, holders).slice(0, MAX_PROBED)) {
    const { name, namespace } = holder.live.metadata;
    if ((await admits(name, namespace)) && !(await admits(`${name.slice(0, 55)}x`, namespace)))
      return [holder];
  }
  return [];
}
