import { ApiError, attempt } from "../../cluster/api-error.js";
import type { Client } from "../../cluster/client.js";
import { groupBy } from "../../core/collections.js";
import type { DecidedField, FieldDecision } from "../../core/fields/decide.js";
import type { Outcome } from "../../core/fields/predict.js";
import { type Proposal, pathKey, stranded } from "../../core/fields/propose.js";
import { equal } from "../../core/objects/json.js";
import type { KubeObject } from "../../core/objects/object.js";
import { valueAt } from "../../core/objects/path.js";
import { isPolicyDenial } from "../../core/rules/refusals.js";
import { send } from "../send.js";
import { freshCopy } from "./recreate.js";

/** Whether another choice of fields may be accepted. An admission webhook denies with any status that it likes. */
export function isInvalid(refusal: ApiError, { liveOnly }: Proposal): boolean {
  return (
    refusal.status === 422 || (isWebhookDenial(refusal) && liveOnly.some((field) => field.inDroppedSection))
  );
}

export const isWebhookDenial = (refusal: ApiError): boolean =>
  isPolicyDenial(refusal) && refusal.status < 500;

/**
 * Finds the live-only fields that a PUT carries over by asking the server, which alone knows its defaults
 * and unions. Returns its refusal when no choice is valid: the change is then either invalid or immutable.
 */
export async function findReplacement(client: Client, proposal: Proposal): Promise<Outcome | ApiError> {
  const { observed, live, liveOnly, policy } = proposal;
  const having = (...decisions: FieldDecision[]) =>
    liveOnly.filter(({ decision }) => decisions.includes(decision));
  const [kept, unowned] = [having("always-keep", "keep", "report"), having("ask-server")];

  const put = async (carried: readonly DecidedField[]): Promise<Outcome | ApiError> => {
    const write = proposal.replacement(carried);
    const after = await attempt(send(client, observed.resource, write, live));
    if (after instanceof ApiError && !isInvalid(after, proposal)) throw after;
    return after instanceof ApiError ? after : { write, after, carried };
  };
  const adding = async (found: Outcome, more: readonly DecidedField[]): Promise<Outcome> => {
    const outcome = more.length > 0 ? await put([...found.carried, ...more]) : found;
    return outcome instanceof ApiError ? found : outcome;
  };

  // Unowned fields are left out so that the server sets its defaults afresh. Some kinds refuse to lose them.
  const emptied = new Set(stranded(liveOnly));
  const untouched =
    policy.mode === "merge" ? unowned.filter((each) => !emptied.has(each) && !each.emptied) : [];
  const choices = [untouched, [], unowned].filter(
    (each, index, all) => all.findIndex(({ length }) => length === each.length) === index,
  );
  const keeping = async (fields: readonly DecidedField[]): Promise<Outcome | ApiError> => {
    let refusal: ApiError | undefined;
    for (const choice of choices) {
      const found = await put([...fields, ...choice]);
      if (!(found instanceof ApiError)) {
        const leftOut = unowned.filter((each) => !choice.includes(each));
        return adding(found, await admittedAmong(leftOut, found.after, client, proposal));
      }
      refusal = found;
    }
    return refusal as ApiError;
  };
  const withAll = await keeping(kept);

  // What we keep can rule the manifest out, as one probe type does another. All that does not is kept.
  const suspects = new Set(
    kept.filter(
      ({ decision, rule, path, inDroppedSection }) =>
        inDroppedSection || (decision !== "always-keep" && rule !== "oneWay" && path[0] !== "metadata"),
    ),
  );
  if (!(withAll instanceof ApiError) || suspects.size === 0) return withAll;
  let best = await keeping(kept.filter((each) => !suspects.has(each)));
  if (best instanceof ApiError) return withAll;
  for (const group of groupBy([...suspects], ({ root }) => pathKey(root)).values())
    best = await adding(best, group);
  return best;
}

/** The fields that `after` has lost and a fresh create would have: admission that acts only on a create made them. */
async function admittedAmong(
  unowned: readonly DecidedField[],
  after: KubeObject,
  client: Client,
  { observed, applied, live }: Proposal,
): Promise<DecidedField[]> {
  const lost = unowned.filter(({ path, value }) => !equal(valueAt(after, path), value));
  const fresh = lost.length > 0 ? await freshCopy(client, observed.resource, applied, live) : undefined;
  return lost.filter(
    ({ path }) => valueAt(fresh, path) !== undefined && !equal(valueAt(fresh, path), valueAt(after, path)),
  );
}
