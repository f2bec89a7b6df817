import { ApiError, attempt } from "../../cluster/api-error.js";
import type { Client } from "../../cluster/client.js";
import { mapPool, unique } from "../../core/collections.js";
import { creation, predict, unchangedByRecord } from "../../core/fields/predict.js";
import { Graph } from "../../core/graph/graph.js";
import { describe, withMetadata } from "../../core/objects/object.js";
import { isWrite, type Observed, type PlannedObject, type PlannedWrite } from "../../core/plan/change.js";
import { isUnchanged } from "../../core/record/fingerprint.js";
import { definesKind, isNamespace } from "../../core/rules/kinds.js";
import { denyingWebhook, isPolicyDenial, unreachableWebhook } from "../../core/rules/refusals.js";
import {
  type EdgeKind,
  type Need,
  needFor,
  prerequisiteKinds,
  SHAPING_KINDS,
} from "../../core/rules/relations.js";
import { hasWebhook } from "../../core/rules/webhooks.js";
import type { Observing } from "../observe/observe.js";
import { expiredAmong, withPreviousManifests } from "./last-run.js";
import { dryRunCreate, dryRunObject, statedFor } from "./object.js";
import { isDeniedToPlanOnly, unverifiedChange } from "./plan-only.js";
import { checkCreatable } from "./recreate.js";

export interface DryRunContext extends Observing {
  /** A namespace that exists, in which to check objects whose own does not. */
  readonly existingNamespace: string;
  /** Other objects that the run writes, and that those here may need first. */
  readonly alongside?: readonly Observed[];
  /** Called before the first dry-run, if there is one. */
  readonly onAsking: () => void;
}

type Verdict = PlannedObject | ApiError;

function needsMet(
  each: Observed,
  providers: Graph<Observed>,
): { kind: EdgeKind; need: Need; provider: Observed }[] {
  return prerequisiteKinds(each.resource).flatMap((kind) =>
    providers
      .targets(each, kind)
      .filter((provider) => provider !== each)
      .map((provider) => ({ kind, need: needFor(kind, each.resource), provider })),
  );
}

/**
 * A change for each object, from the record where that is sound and else from the server. An object that the
 * server refuses gets one only if a prerequisite excuses the refusal.
 */
export async function dryRunAll(
  given: readonly Observed[],
  context: DryRunContext,
): Promise<{ observed: readonly Observed[]; planned: PlannedObject[]; refusals: Map<string, ApiError> }> {
  const all = await withPreviousManifests(given, context);
  const observations = all.filter(({ unserved, unread }) => !unserved && !unread);
  const { session, policy, options, entries, alongside = [] } = context;
  const seen = ({ key }: Observed) => entries.get(key)?.seen;
  const expired = await expiredAmong(observations, context);
  const mayChange = new Set(
    observations.filter(
      (each) => !expired.has(each) && (options.refresh || !isUnchanged(each, policy, seen(each))),
    ),
  );
  const shifting = new Graph([...mayChange]);
  const asked = observations.filter(
    (each) => mayChange.has(each) || (each.live && shifting.targets(each, ...SHAPING_KINDS).length > 0),
  );

  const missing = new Set(
    [...observations, ...alongside]
      .filter(({ ref, live }) => !live && isNamespace(ref))
      .map(({ ref }) => ref.name),
  );
  if (asked.length > 0 && options.dryRun !== "client") context.onAsking();
  let done = 0;
  const verdicts = await mapPool(asked, session.width, async (observed): Promise<[Observed, Verdict]> => {
    if (options.dryRun === "client") return [observed, predict(observed, policy, { by: "none" })];
    const verdict = await attempt(
      missing.has(observed.ref.namespace)
        ? dryRunElsewhere(session.client, observed, context)
        : dryRunObject(session.client, policy, observed),
    );
    session.progress("checking", ++done, asked.length);
    return [
      observed,
      (await isDeniedToPlanOnly(session.client, verdict)) ? unverifiedChange(observed, policy) : verdict,
    ];
  });

  const changing = new Graph(
    verdicts
      .filter(([, verdict]) => verdict instanceof ApiError || isWrite(verdict))
      .map(([observed]) => observed)
      .concat(alongside),
  );
  const byObject = new Map(verdicts);
  const planned = observations.flatMap((observed) => {
    const verdict = byObject.get(observed);
    return verdict
      ? settle(observed, verdict, needsMet(observed, changing), context)
      : unchangedByRecord(observed, policy);
  });
  const refusals = verdicts.flatMap(([{ key }, verdict]) =>
    verdict instanceof ApiError ? [[key, verdict] as const] : [],
  );
  return { observed: all, planned, refusals: new Map(refusals) };
}

/** A validating webhook that the run writes does nothing about another webhook's refusal. */
function isBystander({ ref, live }: Observed, refusal: ApiError): boolean {
  const webhook = denyingWebhook(refusal) ?? unreachableWebhook(refusal);
  return ref.kind === "ValidatingWebhookConfiguration" && !hasWebhook(live, webhook);
}

/** Weighs the server's verdict against what this very plan is going to change. */
function settle(
  observed: Observed,
  verdict: Verdict,
  needs: ReturnType<typeof needsMet>,
  { policy }: DryRunContext,
): PlannedObject | [] {
  const refused = verdict instanceof ApiError;
  const bearing = needs.filter(({ need, provider }) =>
    refused ? need.excuses(verdict) && !isBystander(provider, verdict) : need.decisive && isWrite(verdict),
  );
  if (bearing.length === 0 && refused) return [];
  const relevant =
    bearing.length > 0
      ? needs.filter((each) => bearing.includes(each) || each.need.decisive)
      : needs.filter(({ kind }) => SHAPING_KINDS.includes(kind));
  const keys = unique(relevant.map(({ provider }) => provider.key));
  const names = unique(
    bearing.map(({ provider: { manifest, ref } }) => (definesKind(manifest) ? "its CRD" : describe(ref))),
  );
  const verification = { by: "later", reason: `needs ${names.join(" and ")} first` } as const;
  const change = refused ? predict(observed, policy, verification) : verdict;
  if (keys.length === 0) return change;
  return isWrite(change) && bearing.length > 0
    ? { ...change, needs: keys, verification }
    : { ...change, needs: keys };
}

/** In a namespace that does not exist the server says only that, so the object is checked in one that does. */
async function dryRunElsewhere(
  client: Client,
  observed: Observed,
  { policy, existingNamespace }: DryRunContext,
): Promise<PlannedWrite> {
  const change = creation(observed, await statedFor(client, policy, observed, existingNamespace));
  const body = withMetadata(change.write.body, { namespace: existingNamespace });
  // Warnings would be about the other namespace's rules.
  const quiet = client.quiet();
  const answer = await attempt(dryRunCreate(quiet, policy, { ...change, write: { ...change.write, body } }));
  if (!(answer instanceof ApiError)) {
    const after = withMetadata(answer.after, { namespace: observed.ref.namespace });
    return { ...change, write: { ...change.write, method: answer.write.method }, after };
  }
  if (answer.status !== 409 || isPolicyDenial(answer)) throw answer;
  await checkCreatable(
    quiet,
    observed,
    body,
    await client.get({ resource: observed.resource, namespace: existingNamespace, name: body.metadata.name }),
  );
  return change;
}
