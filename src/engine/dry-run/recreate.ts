import { ApiError, attempt, unless } from "../../cluster/api-error.js";
import { addressOf, type Client } from "../../cluster/client.js";
import { unique } from "../../core/collections.js";
import { changesBetween, fieldChanges } from "../../core/fields/changes.js";
import { carry } from "../../core/fields/live-only.js";
import { creation } from "../../core/fields/predict.js";
import type { Proposal } from "../../core/fields/propose.js";
import { entries, equal, own } from "../../core/objects/json.js";
import { probeName } from "../../core/objects/marks.js";
import { describe, type KubeObject, type Resource, refOf, withMetadata } from "../../core/objects/object.js";
import { pathText, valueAt } from "../../core/objects/path.js";
import { matchesPath, rewriteAt } from "../../core/objects/pattern.js";
import type { Observed, PlannedWrite } from "../../core/plan/change.js";
import {
  allocatedIn,
  allocationsOf,
  isPermanent,
  isScalable,
  replicasIn,
} from "../../core/rules/carry-over.js";
import { isContainer } from "../../core/rules/kinds.js";
import { classOf } from "../../core/rules/managers.js";
import { keepMarker } from "../../core/rules/markers.js";
import { isPolicyDenial } from "../../core/rules/refusals.js";
import { withoutSecrets } from "../problems.js";

/** Whether the server would create this object if the name were free. Throws why not. */
export async function checkCreatable(
  client: Client,
  observed: Observed,
  body: KubeObject,
  live: KubeObject | undefined,
): Promise<void> {
  // Validation and admission come before the name is found to be taken.
  const answer = await attempt(
    client.create(addressOf(observed.resource, body), withoutAllocated(body, live)),
  );
  if (answer instanceof ApiError && answer.reason !== "AlreadyExists") throw answer;
}

function invalid(field: string, why: string): ApiError {
  const body = { message: `${field}: ${why}`, reason: "Invalid", details: { causes: [{ field }] } };
  return new ApiError({ status: 422, body: JSON.stringify(body) });
}

/** The server can accept an update, and put back a value that the file has dropped. */
export function silentRefusal({ liveOnly }: Proposal, after: KubeObject): ApiError | undefined {
  const stuck = liveOnly.find(({ decision, path }) => decision === "drop" && isPermanent(after, path));
  return stuck && invalid(pathText(stuck.path), "field is immutable");
}

/** A dry-run hands out an address that is taken. The real create would fail, with the old object gone. */
async function checkAllocations(
  client: Client,
  resource: Resource,
  body: KubeObject,
  live: KubeObject,
): Promise<void> {
  const requested = allocationsOf(withoutAllocated(body, live));
  if (requested.length === 0) return;
  const list = (namespace = "") => unless([403], client.list({ resource, namespace }));
  for (const other of ((await list()) ?? (await list(live.metadata.namespace)))?.items ?? []) {
    const taken = allocationsOf(other).find((value) => requested.includes(value));
    if (taken) throw invalid("spec", `${taken} is already allocated to ${describe(refOf(other))}`);
  }
}

/** An update that the server refuses is a recreate only if the new object is valid. Otherwise this throws. */
export async function dryRunRecreate(
  client: Client,
  proposal: Proposal,
  stated: KubeObject,
  refusal: ApiError,
): Promise<PlannedWrite> {
  const { observed, live, policy } = proposal;
  // A policy that forbids a change does not mean to have the object deleted instead.
  if (isPolicyDenial(refusal)) throw refusal;
  const body = withLiveReplicas(proposal, stated);
  await checkCreatable(client, observed, body, live);
  await checkAllocations(client, observed.resource, body, live);
  const marker = keepMarker(live) ?? keepMarker(stated);
  if (isContainer(live) || marker) {
    refusal.message += `. ${marker ? `An object marked with ${marker}` : `A ${live.kind}`} is never recreated.`;
    throw refusal;
  }

  const unowned = proposal.liveOnly.filter(({ decision }) => decision === "ask-server");
  const after =
    (await freshCopy(client, observed.resource, body, live)) ?? proposal.replacement(unowned).body;
  // What the cluster generates differs in any new object, and is not what the reader changed.
  const meant = changesBetween(proposal, after).filter(
    ({ path, owners }) =>
      valueAt(body, path) !== undefined || owners.some((entry) => classOf(entry) !== "controller"),
  );
  const fixed = unique(refusal.fields).filter((field) => field && field !== "<nil>");
  const reason = `${withoutSecrets(fixed.join(", "), observed) || "a field"} cannot be changed`;
  return {
    ...creation(observed, body),
    action: "recreate",
    after,
    reason,
    // A new object takes no field from a manager, so nothing is a conflict.
    fields: fieldChanges(meant, { ...proposal, policy: { ...policy, mode: "set" } }, after),
  };
}

/** A new object starts at the file's count, or at 1. That would scale down what an autoscaler or a person has set. */
function withLiveReplicas({ observed, live, applied }: Proposal, stated: KubeObject): KubeObject {
  const count = replicasIn(live);
  if (!isScalable(observed.resource) || valueAt(applied, count) !== undefined) return stated;
  const without = rewriteAt(stated, [count], () => undefined);
  return carry(live, [], without, ({ path }) => matchesPath(count, path));
}

/** The manifest without the addresses that the live object holds, which no second object could get. */
export function withoutAllocated(object: KubeObject, live: KubeObject | undefined): KubeObject {
  if (!live) return object;
  const held = allocationsOf(live);
  return rewriteAt(object, allocatedIn(object), (value) =>
    [value].flat().some((each) => held.includes(each)) ? undefined : value,
  );
}

/**
 * What a fresh create of the manifest would be, defaults and admission included, or nothing if the
 * server will not say. It answers only for a name that is free.
 */
export async function freshCopy(
  client: Client,
  resource: Resource,
  object: KubeObject,
  live: KubeObject | undefined,
): Promise<KubeObject | undefined> {
  const { name } = object.metadata;
  const spare = live ? probeName(name) : name;
  const copy = withMetadata(withoutAllocated(object, live), { name: spare });
  const answer = await attempt(client.quiet().create(addressOf(resource, copy), copy));
  return answer instanceof ApiError ? undefined : withMetadata(answer, { name });
}

/**
 * The manifest without the empty maps that the server would not store, if it has any. Where such a map
 * is immutable, as a frozen ConfigMap's `data` is, the server takes stating it for a change.
 */
export async function withoutUnstored(
  client: Client,
  resource: Resource,
  object: KubeObject,
  live: KubeObject,
): Promise<KubeObject | undefined> {
  const empty = entries(object).filter(([key, value]) => equal(value, {}) && own(live, key) === undefined);
  const fresh = empty.length > 0 && (await freshCopy(client, resource, object, live));
  const unstored = empty.filter(([key]) => fresh && own(fresh, key) === undefined).map(([key]) => [key]);
  return unstored.length > 0 ? rewriteAt(object, unstored, () => undefined) : undefined;
}
