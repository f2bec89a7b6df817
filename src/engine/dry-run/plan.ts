import type { Problem } from "../../core/errors.js";
import type { UpdateFacts } from "../../core/guards/guard.js";
import {
  deletedBy,
  isWrite,
  type Observed,
  type PlannedObject,
  type PlannedPrune,
} from "../../core/plan/change.js";
import type { Selection } from "../../core/plan/select-prunes.js";
import { NOT_DRY_RUN } from "../../core/rbac/plan-only.js";
import type { StackRecord } from "../../core/record/record.js";
import { type FoundImpact, findImpact } from "../impact/impact.js";
import { findUpdateFacts } from "../impact/updates.js";
import type { Observing } from "../observe/observe.js";
import { riskyRecreates } from "./dependents.js";
import { type DryRunContext, dryRunAll } from "./dry-run.js";
import { checkRecordRemoval, whyUnwritable } from "./record.js";
import { checkRemovals } from "./removals.js";

interface DryRunPlan extends FoundImpact {
  readonly objects: readonly PlannedObject[];
  readonly prunes: readonly PlannedPrune[];
  readonly updates: UpdateFacts;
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
  let unwritable: Promise<Problem[]> | undefined;
  const checkRecord = (): Promise<Problem[]> =>
    (unwritable ??= record ? whyUnwritable(record, observed, client) : Promise.resolve([]));
  const objects = await dryRunAll(observed, {
    ...context,
    record,
    existingNamespace: record?.secret ? record.stack.namespace : "default",
    // Changes are likely once the server has to be asked, so the record is checked beside them.
    onAsking: () => void checkRecord().catch(() => {}),
  });

  const writes = objects.filter(isWrite);
  const changes = [...writes, ...selection.prunes];
  // Whoever is handed an object may delete it.
  const handedOn =
    request.leaving.action === "untrack" ? selection.prunes.filter(({ spared }) => !spared) : [];
  const deleted = [
    ...changes.flatMap((change) => deletedBy(change) ?? []),
    ...handedOn.map(({ live }) => live),
  ];
  const [found, updates, refusals, unchecked] = await Promise.all([
    findImpact(deleted, { client, discovery, stack: policy.stack, deleted }),
    findUpdateFacts(changes, client, policy, record),
    serverSide && changes.length > 0 ? checkRecord() : [],
    serverSide ? checkRemovals(changes, context) : [],
    serverSide && request.after === "delete-record" && record && checkRecordRemoval(record, client, problems),
  ]);
  problems.add("server", [...refusals, ...(await riskyRecreates(writes, selection, found.kept, context))]);
  const unverified = new Set<string>(unchecked);
  const prunes = selection.prunes.map((prune) =>
    unverified.has(prune.key) ? { ...prune, unverified: NOT_DRY_RUN } : prune,
  );
  return { ...found, objects, prunes, updates };
}
