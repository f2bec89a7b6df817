import { unless } from "../../cluster/api-error.js";
import { addressOf } from "../../cluster/client.js";
import { deletedBy, isPrune, type PlannedChange } from "../../core/plan/change.js";
import type { Observing } from "../observe/observe.js";
import { provenByFirst, repeatedDeletes } from "./alike-deletes.js";
import { deleteChecker } from "./delete.js";
import { isDeniedToPlanOnly } from "./plan-only.js";

/**
 * Checks each delete and untrack, so that a missing right or a policy stops the run before it starts.
 * Resolves to the keys of those that a plan-only account may not check.
 */
export async function checkRemovals(
  steps: readonly PlannedChange[],
  { session, discovery, problems }: Pick<Observing, "session" | "discovery" | "problems">,
): Promise<string[]> {
  const { client } = session;
  const removals = steps.flatMap((step) => {
    const live = isPrune(step) ? step.live : deletedBy(step);
    return live && !live.metadata.deletionTimestamp ? { step, live, ref: step.ref, masked: step.masked } : [];
  });
  const checkDelete = deleteChecker(client);
  let done = 0;
  const unchecked: string[] = [];
  const check = async ({ step, live }: (typeof removals)[number]): Promise<void> => {
    const address = addressOf(step.resource, live);
    try {
      if (step.action !== "untrack") await checkDelete(step.resource, live);
      else if (step.patch) await unless([404], client.mergePatch(address, step.patch));
    } catch (error) {
      if (!(await isDeniedToPlanOnly(client, error))) throw error;
      unchecked.push(step.key);
    }
    session.progress("checking", ++done, removals.length);
  };
  const checkAll = (isDue: (step: PlannedChange) => boolean): Promise<unknown> =>
    problems.each(
      removals.filter(({ step }) => isDue(step)),
      session.width,
      check,
    );
  const repeats = repeatedDeletes(removals.map(({ step }) => step));
  const [proven] = await Promise.all([
    provenByFirst(repeats, client, discovery),
    checkAll((step) => !repeats.has(step)),
  ]);
  await checkAll((step) => repeats.has(step) && !proven.has(step));
  return unchecked;
}
