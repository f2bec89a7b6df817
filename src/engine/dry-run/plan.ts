import type { ApiError } from "../../cluster/api-error.js";
import type { UpdateFacts } from "../../core/guards/guard.js";
import { namedManifest } from "../../core/hooks/stated.js";
import { deletedBy, isWrite, type Observed, type PlannedPrune } from "../../core/plan/change.js";
import { holdable, holdPrunes, type Usage } from "../../core/plan/holds.js";
import type { Selection } from "../../core/plan/select-prunes.js";
import { NOT_DRY_RUN } from "../../core/rbac/plan-only.js";
import type { StackRecord } from "../../core/record/record.js";
import type { Draft } from "../../core/stages/draft.js";
import { type FoundImpact, findImpact } from "../impact/impact.js";
import { findUpdateFacts } from "../impact/updates.js";
import { listUsers } from "../impact/users.js";
import type { Observing } from "../observe/observe.js";
import { Problems } from "../problems.js";
import { deferRefused } from "../stages/deferrals.js";
import { reviewOwnAccess, userIfRevoking } from "../stages/rights.js";
import { type Staged, stage } from "../stages/staging.js";
import { type DryRunContext, dryRunAll } from "./dry-run.js";
import { whyUndeletable, whyUnwritable } from "./record.js";
import { checkRemovals } from "./removals.js";
import { riskyRecreates } from "./risky-recreates.js";

interface DryRunPlan extends FoundImpact, Staged {
  readonly updates: UpdateFacts;
  readonly usage: Usage;
  readonly draft: Draft;
}

/** Asks the server about every change of a plan, and about the record. Its refusals become problems. */
export async function dryRunPlan(
  observed: readonly Observed[],
  selection: Selection,
  record: StackRecord | undefined,
  context: Observing & Pick<DryRunContext, "alongside">,
): Promise<DryRunPlan> {
  const { session, request, options, policy, discovery, problems } = context;
  const { client } = session;
  const serverSide = options.dryRun !== "client";
  let unwritable: Promise<ApiError | undefined> | undefined;
  const checkRecord = (): Promise<ApiError | undefined> =>
    (unwritable ??= record ? whyUnwritable(record, observed, client) : Promise.resolve(undefined));
  const users = listUsers(holdable(selection.prunes, context), session, discovery);
  users.catch(() => {});
  if (serverSide) void userIfRevoking(selection.prunes, client);
  const asked = await dryRunAll(observed, {
    ...context,
    record,
    existingNamespace: record?.secret ? record.stack.namespace : "default",
    // Changes are likely once the server has to be asked, so the record is checked beside them.
    onAsking: () => void checkRecord().catch(() => {}),
  });
  const { objects, draft } = await deferRefused(
    asked.observed,
    asked.planned,
    asked.refusals,
    selection.prunes,
    context,
  );

  const writes = objects.filter(isWrite);
  // The hooks of a stack that is deleted do not outlast it.
  const hooks = request.after === "keep-record" ? context.input.lifecycleHooks.map(namedManifest) : [];
  const staying = [...selection.staying, ...hooks];
  const usage = users.then((surroundings) => ({ prunes: selection.prunes, objects, staying, surroundings }));
  const factsAbout = async (prunes: readonly PlannedPrune[]) => {
    const changes = [...writes, ...prunes];
    // Whoever is handed an object may delete it.
    const handedOn = request.leaving.action === "untrack" ? prunes.filter(({ spared }) => !spared) : [];
    const deleted = [
      ...changes.flatMap((change) => deletedBy(change) ?? []),
      ...handedOn.map(({ live }) => live),
    ];
    const [found, updates, recordRefusal] = await Promise.all([
      findImpact(deleted, { client, discovery, stack: policy.stack, deleted }),
      findUpdateFacts(changes, client, policy, record),
      serverSide && changes.length > 0 ? checkRecord() : undefined,
    ]);
    return { found, updates, recordRefusal, prunes };
  };
  // Most plans hold nothing, so the facts are sought at once, and again only if something is held.
  const findFacts = async () => {
    const [known, facts] = await Promise.all([usage, factsAbout(selection.prunes)]);
    const { held } = holdPrunes(known, context);
    const keys = new Set(held.map(({ key }) => key));
    const isHeld = ({ key }: PlannedPrune): boolean => keys.has(key);
    return {
      ...(held.length > 0 ? await factsAbout(selection.prunes.filter((each) => !isHeld(each))) : facts),
      held: selection.prunes.filter(isHeld),
    };
  };
  // A refused removal is a problem only if nothing in the run gets past it.
  const removals = new Problems();
  const [{ found, updates, recordRefusal, prunes, held }, unchecked, recordRemoval, access] =
    await Promise.all([
      findFacts(),
      serverSide ? checkRemovals([...writes, ...selection.prunes], { ...context, problems: removals }) : [],
      serverSide && request.after === "delete-record" && record ? whyUndeletable(record, client) : undefined,
      serverSide ? reviewOwnAccess([...objects, ...selection.prunes], context) : undefined,
    ]);
  const refused = { removals: removals.refusals, record: recordRefusal, recordRemoval };
  const unverified = new Set<string>(unchecked);
  const checked = prunes.map((prune) =>
    unverified.has(prune.key) ? { ...prune, unverified: NOT_DRY_RUN } : prune,
  );
  const staged = await stage({ objects, prunes: checked }, draft, refused, access, context);
  // Only now is it known which objects have to go for a while, and so what would go with them.
  const stagedWrites = staged.objects.filter(isWrite);
  const deleted = [...stagedWrites, ...prunes].flatMap((change) => deletedBy(change) ?? []);
  const impact = stagedWrites.some(({ first }) => first)
    ? await findImpact(deleted, { client, discovery, stack: policy.stack, deleted })
    : found;
  problems.add("server", await riskyRecreates(stagedWrites, { ...selection, prunes }, impact.kept, context));
  return { ...impact, ...staged, prunes: [...staged.prunes, ...held], updates, draft, usage: await usage };
}
