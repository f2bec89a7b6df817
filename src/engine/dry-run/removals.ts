import { unless } from "../../cluster/api-error.js";
import { addressOf } from "../../cluster/client.js";
import { deletedBy, isPrune, type PlannedChange } from "../../core/plan/change.js";
import type { Problems } from "../problems.js";
import type { Session } from "../session.js";
import { deleteChecker } from "./delete.js";

/** Checks each delete and untrack, so that a missing right or a policy stops the run before it starts. */
export async function checkRemovals(
  steps: readonly PlannedChange[],
  session: Session,
  problems: Problems,
): Promise<void> {
  const { client } = session;
  const removals = steps.flatMap((step) => {
    const live = isPrune(step) ? step.live : deletedBy(step);
    return live && !live.metadata.deletionTimestamp ? { step, live, ref: step.ref, masked: step.masked } : [];
  });
  const checkDelete = deleteChecker(client);
  let done = 0;
  await problems.each(removals, session.width, async ({ step, live }) => {
    const address = addressOf(step.resource, live);
    if (step.action !== "untrack") await checkDelete(step.resource, live);
    else if (step.patch) await unless([404], client.mergePatch(address, step.patch));
    session.progress("checking", ++done, removals.length);
  });
}
