import type { Problem } from "../../core/errors.js";
import { describe, type KubeObject, refOf } from "../../core/objects/object.js";
import { doomedBy, type Wanted, type WriteStep } from "../../core/planning/step.js";
import { type Arrival, recordedTargets } from "../arrive.js";
import type { Survey } from "../fallout.js";
import type { Stock } from "../take-stock.js";

/** The recreates whose delete would take along an object that is to stay, also one that this run leaves alone. */
export async function riskyRecreates(
  writes: readonly WriteStep[],
  { staying, drops }: Stock,
  { record, catalog, observer }: Arrival,
): Promise<Problem[]> {
  const recreates = new Map(
    writes
      .filter(({ action }) => action === "recreate")
      .map(({ live, wanted }) => [live?.metadata.uid, wanted]),
  );
  if (recreates.size === 0) return [];
  const members = [...(await observer.find(recordedTargets(record, catalog))).values()];
  const doomed = new Set([...writes, ...drops].map((step) => doomedBy(step)?.metadata.uid));
  const survivors = [...staying, ...members]
    .filter((each): each is KubeObject => !(each instanceof Error))
    .filter(({ metadata: { uid } }) => uid && !doomed.has(uid));
  return [...new Map(survivors.map((each) => [each.metadata.uid, each])).values()].flatMap((survivor) =>
    (survivor.metadata.ownerReferences ?? [])
      .flatMap(({ uid }) => recreates.get(uid) ?? [])
      .map((wanted) => refusal(wanted, survivor)),
  );
}

/** The same for the kept objects that a survey found, which `riskyRecreates` cannot see in the record. */
export function recreatesOverKept(writes: readonly WriteStep[], kept: Survey["kept"]): Problem[] {
  return writes.flatMap((step) =>
    (kept.get(doomedBy(step)?.metadata.uid ?? "") ?? []).map((survivor) => refusal(step.wanted, survivor)),
  );
}

function refusal({ ref, source }: Wanted, survivor: KubeObject): Problem {
  const message = `${describe(ref)} needs a recreate, but it owns ${describe(refOf(survivor))}, which would be deleted with it. Remove that ownerReference first.`;
  return { message, source };
}
