import type { ApiError } from "../../cluster/api-error.js";
import { namespaceMetadata } from "../../cluster/identity.js";
import { SECRETS } from "../../cluster/resources.js";
import type { Problem } from "../../core/errors.js";
import { own } from "../../core/objects/json.js";
import { APPLYSET_ID } from "../../core/objects/marks.js";
import { type KubeObject, keyOf, refOf, type StringMap } from "../../core/objects/object.js";
import { labelSelector, matches } from "../../core/objects/selector.js";
import {
  type Deferral,
  deferredBy,
  isWrite,
  type PlannedObject,
  type PlannedPrune,
  recordNamespaceIn,
} from "../../core/plan/change.js";
import { ADMISSION_GROUP } from "../../core/rules/kinds.js";
import { destinationsOf, inTheWay, webhooksOver } from "../../core/rules/webhooks.js";
import {
  backendAdvice,
  pastBackend,
  pastLeavingPolicy,
  type RefusedRequest,
  workloadsAt,
} from "../../core/stages/backends.js";
import { type Draft, deletesFirst, prunedFirst, recreatedFirst } from "../../core/stages/draft.js";
import type { Staging, WebhookOverRecord } from "../../core/stages/reorder.js";
import { unwritable } from "../dry-run/record.js";
import type { Observing } from "../observe/observe.js";
import { problemWith, withAdvice } from "../problems.js";
import { findOwnRights, type OwnAccess } from "./rights.js";

/** What the server has refused besides writes. */
interface OtherRefusals {
  readonly removals: ReadonlyMap<string, ApiError>;
  readonly record: ApiError | undefined;
  readonly recordRemoval: ApiError | undefined;
}

export interface Staged {
  readonly objects: readonly PlannedObject[];
  readonly prunes: readonly PlannedPrune[];
  readonly staging: Staging;
}

const NAME_LABEL = "kubernetes.io/metadata.name";

/** Finds the way past the refusals of deletes and of the record, and marks what has to go first or last. */
export async function stage(
  given: Omit<Staged, "staging">,
  draft: Draft,
  refused: OtherRefusals,
  access: OwnAccess | undefined,
  context: Observing,
): Promise<Staged> {
  const { policy, problems } = context;
  const pastOrReported = (request: RefusedRequest, problem: Problem): Deferral | undefined => {
    const way = pastBackend(request, draft) ?? (request.about && pastLeavingPolicy(request, draft));
    if (!way) problems.add("server", [withAdvice(problem, backendAdvice(request, draft))]);
    return way;
  };
  const removals = new Map(
    [...given.objects, ...given.prunes].flatMap((about) => {
      const { key, resource } = about;
      const refusal = refused.removals.get(key);
      return refusal
        ? [[key, pastOrReported({ refusal, resource, about }, problemWith(refusal, about))] as const]
        : [];
    }),
  );
  const secret = context.record?.secret;
  const [write, removal] = [
    refused.record &&
      policy.stack && { refusal: refused.record, problem: unwritable(policy.stack, refused.record) },
    refused.recordRemoval &&
      secret && {
        refusal: refused.recordRemoval,
        problem: problemWith(refused.recordRemoval, { ref: refOf(secret), live: secret }),
      },
  ].map((each) => each && pastOrReported({ refusal: each.refusal, resource: SECRETS }, each.problem));
  const record = write ?? removal;

  const deferrals = given.objects.map((change) => (isWrite(change) ? change.deferral : undefined));
  const firsts = deletesFirst([record, ...deferrals, ...removals.values()]);
  const objects = given.objects.map((change) => {
    const [first, deferral] = [firsts.get(change.key), removals.get(change.key)];
    if (first) return recreatedFirst(change, first, policy);
    return deferral && isWrite(change) ? { ...change, deferral, verification: deferredBy(deferral) } : change;
  });
  const prunes = given.prunes.map((prune) => {
    const [first, deferral] = [firsts.get(prune.key), removals.get(prune.key)];
    const marked = first ? prunedFirst(prune, first) : prune;
    return deferral ? { ...marked, deferral, unverified: deferral.reason } : marked;
  });
  const [overRecord, rights] = await Promise.all([
    webhooksOverRecord(draft, context),
    access && findOwnRights([...objects, ...prunes], access, context),
  ]);
  const copied = new Set(
    rights?.copies.map(({ ref }) => keyOf({ ...ref, name: ref.name.replace(/\.trueup-copy$/, "") })),
  );
  const noted = objects.map((change) =>
    change.action === "recreate" && copied.has(change.key)
      ? { ...change, reason: `${change.reason} (a copy of the binding keeps this run's rights meanwhile)` }
      : change,
  );
  return { objects: noted, prunes, staging: { record, overRecord, rights } };
}

/** The stack's webhooks that can lock the run out of its record: those that it writes or deletes, or whose backend it writes. */
async function webhooksOverRecord(
  draft: Draft,
  { policy: { stack }, session }: Observing,
): Promise<WebhookOverRecord[]> {
  if (!stack) return [];
  const home = recordNamespaceIn(stack, draft.observed);
  let labels: Promise<StringMap | undefined> | undefined;
  const catches = async (object: KubeObject | undefined): Promise<boolean> => {
    for (const webhook of webhooksOver(object, SECRETS)) {
      if (!matches(labelSelector(own(webhook, "objectSelector")), { [APPLYSET_ID]: stack.id })) continue;
      const selector = labelSelector(own(webhook, "namespaceSelector"));
      const name = { [NAME_LABEL]: stack.namespace };
      const byName = selector.filter(({ key }) => key === NAME_LABEL);
      if (!matches(byName, name)) continue;
      if (byName.length === selector.length) return true;
      labels ??= home
        ? Promise.resolve({ ...home.live?.metadata.labels, ...home.manifest.metadata.labels })
        : namespaceMetadata(session.client, stack.namespace).then((found) => found?.labels);
      const known = await labels;
      if (!known || matches(selector, { ...known, ...name })) return true;
    }
    return false;
  };
  const found: WebhookOverRecord[] = [];
  for (const each of [...draft.observed, ...draft.deletes].filter(
    ({ ref }) => ref.group === ADMISSION_GROUP,
  )) {
    const object = "manifest" in each ? each.manifest : each.live;
    if (webhooksOver(object, SECRETS).length === 0) continue;
    const workloads = workloadsAt(destinationsOf(object), draft).map(({ key }) => key);
    const touched = object === each.live || [each.key, ...workloads].some((key) => draft.changes(key));
    if (!touched || !(await catches(object))) continue;
    found.push({ key: each.key, workloads, advice: inTheWay(each.ref), inForce: await catches(each.live) });
  }
  return found;
}
