import { ApiError, attempt, hasStatus } from "../../cluster/api-error.js";
import { addressOf, type Client } from "../../cluster/client.js";
import { hasMarks } from "../../core/objects/marks.js";
import { hasNulls } from "../../core/objects/normalize.js";
import { type KubeObject, withMetadata } from "../../core/objects/object.js";
import { changesBetween } from "../../core/planning/fields.js";
import { creation, type Outcome, updateOf } from "../../core/planning/predict.js";
import { propose, statement } from "../../core/planning/propose.js";
import { isUnstated } from "../../core/planning/stamps.js";
import type { Policy, Subject, WantedStep, WriteStep } from "../../core/planning/step.js";
import { send } from "../send.js";
import { freshCopy, withoutUnstored } from "./probe.js";
import { checkCreatable, previewRecreate, silentRefusal } from "./recreate.js";
import { findReplacement, type Update } from "./replace.js";

/** How often an object may change between our reading it and the server's judging our write. */
export const MOST_RACES = 10;

/** Whether a refusal may only mean that the object is no longer the version that we read. */
export function mayBeRace(error: unknown, { live }: Pick<Subject, "live">): boolean {
  return hasStatus(error, 409) || (live !== undefined && hasStatus(error, 404));
}

/** The subject with the object as it is now. */
export async function reread(client: Client, policy: Policy, subject: Subject): Promise<Subject> {
  const { wanted, autoscaler } = subject;
  const found = await client.get(addressOf(wanted.resource, wanted.manifest));
  if (found?.metadata.deletionTimestamp) return { wanted, live: undefined, joining: false, departing: found };
  return {
    wanted,
    autoscaler,
    live: found,
    joining: Boolean(found && policy.stack && !hasMarks(found, policy.stack)),
  };
}

/** Asks the server what a write would do, through a client that cannot write. Throws its refusal. */
export async function preview(client: Client, policy: Policy, first: Subject): Promise<WantedStep> {
  let subject = first;
  for (let races = 0; ; races++) {
    try {
      return await previewOnce(client, policy, subject);
    } catch (error) {
      if (races === MOST_RACES || !mayBeRace(error, subject)) throw error;
      const now = await reread(client, policy, subject);
      const same = now.live?.metadata.resourceVersion === subject.live?.metadata.resourceVersion;
      // A version that the cluster does not serve yet has no objects at all.
      if (
        (same && !now.departing) ||
        (subject.live && subject.live.apiVersion !== subject.wanted.resource.apiVersion)
      )
        throw error;
      subject = { ...now, joining: now.joining || (subject.joining && now.live !== undefined) };
    }
  }
}

/** Only the server knows which fields are free-form, and so keep a null. It is asked in `namespace`. */
export async function statedFor(
  client: Client,
  policy: Policy,
  { wanted, live, departing }: Subject,
  namespace = wanted.manifest.metadata.namespace,
): Promise<KubeObject> {
  const plain = statement(wanted, policy);
  const { metadata: _, ...content } = wanted.manifest;
  if (!hasNulls(content, "creationTimestamp")) return plain;
  const withNulls = withMetadata({ ...plain, ...content }, { namespace });
  return statement(
    wanted,
    policy,
    (await freshCopy(client, wanted.resource, withNulls, live ?? departing)) ?? live,
  );
}

/** Client-side apply accepts a list with a key twice and, if told to, an unknown field. Server-side apply does not. */
function onlyApplyRefuses({ message }: ApiError, { kubectl }: Policy): boolean {
  return kubectl === "client-side" && /duplicate entries for key|field not declared in schema/.test(message);
}

export async function previewCreate(client: Client, policy: Policy, step: WriteStep): Promise<WriteStep> {
  const after = await attempt(send(client, step.wanted.resource, step.write, undefined));
  if (!(after instanceof ApiError)) return { ...step, after };
  if (step.write.method === "replace" || !onlyApplyRefuses(after, policy)) throw after;
  return previewCreate(client, policy, { ...step, write: { ...step.write, method: "replace" } });
}

async function previewOnce(client: Client, policy: Policy, subject: Subject): Promise<WantedStep> {
  const { live, departing } = subject;
  const stated = await statedFor(client, policy, subject);
  if (!live) {
    const step = creation(subject, stated);
    if (!departing) return previewCreate(client, policy, step);
    await checkCreatable(client, subject, stated, departing);
    return step;
  }
  return previewChange(client, policy, subject, live, stated);
}

async function previewChange(
  client: Client,
  policy: Policy,
  subject: Subject,
  live: KubeObject,
  stated: KubeObject,
): Promise<WantedStep> {
  const { wanted } = subject;
  const { resource } = wanted;
  const proposal = propose(subject, live, stated, policy);
  const outcome = await previewUpdate(client, policy, { resource, live, proposal });
  if (outcome instanceof ApiError) {
    const lean = await withoutUnstored(client, resource, stated, live);
    return lean
      ? previewChange(client, policy, subject, live, lean)
      : previewRecreate(client, policy, { subject, live, stated, proposal, refusal: outcome });
  }
  const { write, after } = outcome;
  const surprising = changesBetween({ wanted, live, after }).some((each) => isUnstated(each, proposal.claim));
  const again = surprising ? await send(client, resource, write, live) : undefined;
  return updateOf(subject, policy, proposal, { ...outcome, again });
}

/** The write that updates the object in place, or the refusal that may mean a recreate. */
async function previewUpdate(client: Client, policy: Policy, update: Update): Promise<Outcome | ApiError> {
  const { resource, live, proposal } = update;
  const { claim } = proposal;
  if (resource.subresource || (policy.mode === "merge" && proposal.appliable)) {
    const write = { method: "apply", body: claim, claim } as const;
    const after = await attempt(send(client, resource, write, live));
    const carried = proposal.leftovers.filter(({ fate }) => fate === "report");
    if (!(after instanceof ApiError))
      return silentRefusal(proposal, after) ?? { live, write, after, carried };
    if (resource.subresource || (after.status !== 422 && !onlyApplyRefuses(after, policy))) throw after;
  }

  const found = await findReplacement({ client, ...update }, policy.mode);
  if (found instanceof ApiError) return found;
  const { body, after, carried } = found;
  return (
    silentRefusal(proposal, after) ?? { live, write: { method: "replace", body, claim }, after, carried }
  );
}
