import { ApiError, attempt, retryOnConflict } from "../../cluster/api-error.js";
import { addressOf, type Client } from "../../cluster/client.js";
import {
  mayBeUnconvertible,
  storingEntries,
  withConvertibleEntries,
} from "../../core/fields/api-versions.js";
import { changesBetween } from "../../core/fields/changes.js";
import { changedByOthers, hasGrown } from "../../core/fields/one-way.js";
import type { Policy } from "../../core/fields/policy.js";
import { creation, isUnstated, type Outcome, updateOf } from "../../core/fields/predict.js";
import { applyConfiguration, mayApplyInstead, type Proposal, propose } from "../../core/fields/propose.js";
import { equal } from "../../core/objects/json.js";
import { hasMarks } from "../../core/objects/marks.js";
import { hasNulls } from "../../core/objects/normalize.js";
import { contentOf, type KubeObject, withMetadata } from "../../core/objects/object.js";
import type { Path } from "../../core/objects/path.js";
import { type Observed, type PlannedObject, type PlannedWrite, unplanned } from "../../core/plan/change.js";
import { isPolicyDenial } from "../../core/rules/refusals.js";
import { send } from "../send.js";
import { checkCreatable, dryRunRecreate, freshCopy, silentRefusal, withoutUnstored } from "./recreate.js";
import { findReplacement, isInvalid, isWebhookDenial } from "./replace.js";

/** The desired object beside the live one as it is now. */
export async function reread(client: Client, policy: Policy, observed: Observed): Promise<Observed> {
  const found = await client.get(addressOf(observed.resource, observed.manifest));
  const terminating = found?.metadata.deletionTimestamp ? found : undefined;
  const live = terminating ? undefined : found;
  const adopting = Boolean(live && policy.stack && !hasMarks(live, policy.stack));
  return { ...unplanned({ ...observed, live }), adopting, terminating };
}

/** Asks the server what a write would do, through a client that cannot write. Throws its refusal. */
export function dryRunObject(client: Client, policy: Policy, first: Observed): Promise<PlannedObject> {
  return retryOnConflict(
    first,
    (observed) => dryRunOnce(client, policy, observed),
    async (observed, refusal) => {
      const { live, resource } = observed;
      // A version that the cluster does not serve yet has no objects at all.
      if (live ? live.apiVersion !== resource.apiVersion : refusal.status === 404) throw refusal;
      const now = await reread(client, policy, observed);
      if (now.live?.metadata.resourceVersion === live?.metadata.resourceVersion && !now.terminating)
        throw refusal;
      return { ...now, adopting: now.adopting || (observed.adopting && now.live !== undefined) };
    },
  );
}

/** Only the server knows which fields are free-form, and so keep a null. It is asked in `namespace`. */
export async function statedFor(
  client: Client,
  policy: Policy,
  observed: Observed,
  namespace = observed.manifest.metadata.namespace,
): Promise<KubeObject> {
  const { live, terminating } = observed;
  const plain = applyConfiguration(observed, policy);
  const { metadata: _, ...content } = observed.manifest;
  if (!hasNulls(content, "creationTimestamp")) return plain;
  const withNulls = withMetadata({ ...plain, ...content }, { namespace });
  return applyConfiguration(
    observed,
    policy,
    (await freshCopy(client, observed.resource, withNulls, live ?? terminating)) ?? live,
  );
}

/** Client-side apply accepts a list with a key twice and, if told to, an unknown field. Server-side apply does not. */
function onlyApplyRefuses({ message }: ApiError, policy: Policy): boolean | undefined {
  return policy.threeWayMerge && /duplicate entries for key|field not declared in schema/.test(message);
}

export async function dryRunCreate(
  client: Client,
  policy: Policy,
  change: PlannedWrite,
): Promise<PlannedWrite> {
  const after = await attempt(send(client, change.resource, change.write, undefined));
  if (!(after instanceof ApiError)) return { ...change, after };
  if (change.write.method === "replace" || !onlyApplyRefuses(after, policy)) throw after;
  return dryRunCreate(client, policy, { ...change, write: { ...change.write, method: "replace" } });
}

async function dryRunOnce(client: Client, policy: Policy, observed: Observed): Promise<PlannedObject> {
  const { live, terminating } = observed;
  const stated = await statedFor(client, policy, observed);
  if (live) return dryRunChange(client, propose(observed, live, stated, policy), stated);
  const change = creation(observed, stated);
  if (!terminating) return dryRunCreate(client, policy, change);
  await checkCreatable(client, observed, stated, terminating);
  return change;
}

async function dryRunChange(client: Client, proposal: Proposal, stated: KubeObject): Promise<PlannedObject> {
  const { observed, live, policy } = proposal;
  const answer = await dryRunUpdate(client, proposal, stated).catch((error) => {
    if (error instanceof ApiError && isWebhookDenial(error)) return error;
    throw error;
  });
  if (!(answer instanceof ApiError)) return answer;
  const lean = answer.status === 422 && (await withoutUnstored(client, observed.resource, stated, live));
  if (lean) return dryRunChange(client, propose(observed, live, lean, policy), lean);
  return (
    (await keepingOneWayValues(client, proposal, stated, answer)) ??
    dryRunRecreate(client, proposal, stated, answer)
  );
}

/** The update that leaves the fewest of other managers' changes in place, if the refusal is for taking those back. */
async function keepingOneWayValues(
  client: Client,
  proposal: Proposal,
  stated: KubeObject,
  refusal: ApiError,
): Promise<PlannedObject | undefined> {
  const { observed, live, policy } = proposal;
  const keeping = async (oneWay: readonly Path[]): Promise<PlannedObject | undefined> => {
    if (oneWay.length === 0) return undefined;
    const answer = await attempt(
      dryRunUpdate(client, propose({ ...observed, oneWay }, live, stated, policy), stated),
    );
    return answer instanceof ApiError ? undefined : answer;
  };
  const changed = changedByOthers(proposal, proposal.applied, observed.previous)
    .filter((each) => !isPolicyDenial(refusal) || hasGrown(each))
    .map(({ path }) => path);
  let best = await keeping(changed);
  if (!best) return undefined;
  // A value that no new object could have either is a fault of the file.
  await checkCreatable(client, observed, stated, live);
  for (const path of changed)
    best = (await keeping(best.oneWay?.filter((each) => each !== path) ?? [])) ?? best;
  return best;
}

/** The change in place, or the refusal that may mean a recreate. */
async function dryRunUpdate(
  client: Client,
  proposal: Proposal,
  stated: KubeObject,
): Promise<PlannedObject | ApiError> {
  const { observed, live, policy } = proposal;
  const outcome = (await dryRunApply(client, proposal)) ?? (await dryRunReplace(client, proposal));
  if (outcome instanceof ApiError) return outcome;
  const refusal = silentRefusal(proposal, outcome.after);
  if (refusal) return refusal;
  const found = changesBetween(proposal, outcome.after);
  const converted = !observed.resource.subresource && withConvertibleEntries(proposal, outcome.after);
  if (converted)
    return dryRunUpdate(client, storingEntries(propose(observed, converted, stated, policy)), stated);
  const surprising = found.some((each) => isUnstated(each, proposal.applied));
  const again = surprising ? await send(client, observed.resource, outcome.write, live) : undefined;
  return updateOf(proposal, outcome, found, again);
}

/** A server-side apply, where that gives the right object and the server accepts it. */
async function dryRunApply(client: Client, proposal: Proposal): Promise<Outcome | undefined> {
  const { observed, live, policy, applied } = proposal;
  const { resource } = observed;
  if (!resource.subresource && !(policy.mode === "merge" && proposal.appliable)) return undefined;
  const write = { method: "apply", body: applied, applied } as const;
  const after = await attempt(send(client, resource, write, live));
  if (!(after instanceof ApiError))
    return { write, after, carried: proposal.liveOnly.filter(({ decision }) => decision === "report") };
  const putMayPass =
    isInvalid(after, proposal) || mayBeUnconvertible(after, live) || onlyApplyRefuses(after, policy);
  if (resource.subresource || !putMayPass) throw after;
  return undefined;
}

/**
 * A replacement, or a server-side apply that the server answers in the very same way. An apply is one write.
 * A replacement takes two more requests, one after the other, to put its managed fields right.
 */
async function dryRunReplace(client: Client, proposal: Proposal): Promise<Outcome | ApiError> {
  const { live, applied } = proposal;
  const { resource } = proposal.observed;
  const write = { method: "apply", body: applied, applied } as const;
  const [replaced, after] = await Promise.all([
    findReplacement(client, proposal),
    mayApplyInstead(proposal) && attempt(send(client.quiet(), resource, write, live)),
  ]);
  if (!after || after instanceof ApiError || replaced instanceof ApiError) return replaced;
  const isSame = equal(contentOf(after, resource), contentOf(replaced.after, resource));
  return isSame ? { ...replaced, write, after } : replaced;
}
