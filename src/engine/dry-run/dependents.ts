import type { Problem } from "../../core/errors.js";
import { describe, type KubeObject, refOf } from "../../core/objects/object.js";
import { type Desired, deletedBy, type PlannedWrite } from "../../core/plan/change.js";
import type { Selection } from "../../core/plan/select-prunes.js";
import type { FoundImpact } from "../impact/impact.js";
import { recordedIds, type StackState } from "../observe/read-stack.js";

/** The recreates whose delete would take along an object that is to stay, also one that this run leaves alone. */
export async function riskyRecreates(
  writes: readonly PlannedWrite[],
  { staying, prunes }: Selection,
  { record, discovery, reader }: StackState,
): Promise<Problem[]> {
  const recreates = new Map(
    writes
      .filter(({ action }) => action === "recreate")
      .map((observed) => [observed.live?.metadata.uid, observed]),
  );
  if (recreates.size === 0) return [];
  const members = [...(await reader.find(recordedIds(record, discovery))).values()];
  const deleted = new Set([...writes, ...prunes].map((step) => deletedBy(step)?.metadata.uid));
  const survivors = [...staying, ...members]
    .filter((each): each is KubeObject => !(each instanceof Error))
    .filter(({ metadata: { uid } }) => uid && !deleted.has(uid));
  return [...new Map(survivors.map((each) => [each.metadata.uid, each])).values()].flatMap((survivor) =>
    (survivor.metadata.ownerReferences ?? [])
      .flatMap(({ uid }) => recreates.get(uid) ?? [])
      .map((desired) => refusal(desired, survivor)),
  );
}

/** The same for the kept objects that a survey found, which `riskyRecreates` cannot see in the record. */
export function recreatesOverKept(writes: readonly PlannedWrite[], kept: FoundImpact["kept"]): Problem[] {
  return writes.flatMap((step) =>
    (kept.get(deletedBy(step)?.metadata.uid ?? "") ?? []).map((survivor) => refusal(step, survivor)),
  );
}

function refusal({ ref, source }: Desired, survivor: KubeObject): Problem {
  const message = `${describe(ref)} needs a recreate, but it owns ${describe(refOf(survivor))}, which would be deleted with it. Remove that ownerReference first.`;
  return { message, source };
}
