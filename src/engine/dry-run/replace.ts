import { ApiError, attempt } from "../../cluster/api-error.js";
import type { Client } from "../../cluster/client.js";
import { groupBy } from "../../core/collections.js";
import type { FieldDecision } from "../../core/fields/decide.js";
import { type DecidedField, type Proposal, pathKey, stranded } from "../../core/fields/propose.js";
import { equal } from "../../core/objects/json.js";
import type { KubeObject, Resource } from "../../core/objects/object.js";
import { valueAt } from "../../core/objects/path.js";
import type { Mode } from "../../core/plan/plan.js";
import { send } from "../send.js";
import { freshCopy } from "./probe.js";

/** A whole object that the server accepts in place of the live one. */
export interface Replacement {
  readonly body: KubeObject;
  readonly after: KubeObject;
  readonly carried: readonly DecidedField[];
}

export interface Update {
  readonly resource: Resource;
  readonly live: KubeObject;
  readonly proposal: Proposal;
}

interface Context extends Update {
  readonly client: Client;
}

async function put(
  { client, resource, live, proposal }: Context,
  carried: readonly DecidedField[],
): Promise<Replacement | ApiError> {
  const body = proposal.bodyWith(carried);
  const after = await attempt(send(client, resource, { method: "replace", body }, live));
  if (after instanceof ApiError && after.status !== 422) throw after;
  return after instanceof ApiError ? after : { body, after, carried };
}

/**
 * Finds what to carry over by asking the server, which alone knows its defaults and unions.
 * Returns its refusal when no choice is valid: the change is then either invalid or immutable.
 */
export async function findReplacement(context: Context, mode: Mode): Promise<Replacement | ApiError> {
  const having = (...decisions: FieldDecision[]): DecidedField[] =>
    context.proposal.liveOnlyFields.filter(({ decision }) => decisions.includes(decision));
  const [kept, unowned] = [having("always-keep", "keep", "report"), having("ask-server")];
  const adrift = new Set(stranded(context.proposal.liveOnlyFields));
  const bystanders = mode === "merge" ? unowned.filter((each) => !adrift.has(each) && !each.emptied) : [];

  // Unowned fields are left out so that the server sets its defaults afresh. Some kinds refuse to lose them.
  const choices = [bystanders, [], unowned].filter(
    (each, index, all) => all.findIndex(({ length }) => length === each.length) === index,
  );
  let refusal: ApiError | undefined;
  for (const choice of choices) {
    const outcome = await put(context, [...kept, ...choice]);
    if (!(outcome instanceof ApiError))
      return withAdmitted(
        context,
        outcome,
        unowned.filter((each) => !choice.includes(each)),
      );
    refusal = outcome;
  }
  return (
    (await withoutBlockers(context, having("always-keep"), having("keep", "report"))) ?? (refusal as ApiError)
  );
}

/** Puts back the unowned fields that a fresh create would have too: admission that acts only on a create made them. */
async function withAdmitted(
  context: Context,
  found: Replacement,
  unowned: readonly DecidedField[],
): Promise<Replacement> {
  const lost = unowned.filter(({ path, value }) => !equal(valueAt(found.after, path), value));
  if (lost.length === 0) return found;
  const fresh = await freshCopy(context.client, context.resource, context.proposal.applied, context.live);
  const admitted = lost.filter(
    ({ path }) =>
      valueAt(fresh, path) !== undefined && !equal(valueAt(fresh, path), valueAt(found.after, path)),
  );
  const outcome = admitted.length > 0 && (await put(context, [...found.carried, ...admitted]));
  return outcome && !(outcome instanceof ApiError) ? outcome : found;
}

/** Someone else's field can rule ours out, as one probe type does another. Keeps all that do not. */
async function withoutBlockers(
  context: Context,
  pinned: readonly DecidedField[],
  foreign: readonly DecidedField[],
): Promise<Replacement | undefined> {
  const suspects = foreign.filter(({ path }) => path[0] !== "metadata");
  if (suspects.length === 0) return undefined;
  let best = await put(context, [...pinned, ...foreign.filter(({ path }) => path[0] === "metadata")]);
  if (best instanceof ApiError) return undefined;
  for (const group of groupBy(suspects, ({ root }) => pathKey(root)).values()) {
    const outcome: Replacement | ApiError = await put(context, [...best.carried, ...group]);
    if (!(outcome instanceof ApiError)) best = outcome;
  }
  return best;
}
