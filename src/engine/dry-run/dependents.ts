import { unique } from "../../core/collections.js";
import type { Problem } from "../../core/errors.js";
import { Graph } from "../../core/graph/graph.js";
import { describe, type KubeObject, refOf } from "../../core/objects/object.js";
import { deletedBy, type PlannedWrite } from "../../core/plan/change.js";
import type { Selection } from "../../core/plan/select-prunes.js";
import type { FoundImpact } from "../impact/impact.js";
import { recordedIds, type StackState } from "../observe/read-stack.js";

/** The objects that are to stay and that a recreate's delete would take along, also those that this run leaves alone. */
export async function riskyRecreates(
  writes: readonly PlannedWrite[],
  { staying, prunes }: Selection,
  kept: FoundImpact["kept"],
  { record, discovery, reader }: StackState,
): Promise<Problem[]> {
  if (!writes.some(deletedBy)) return [];
  const members = [...(await reader.find(recordedIds(record, discovery))).values()];
  const deleted = new Set([...writes, ...prunes].map((step) => deletedBy(step)?.metadata.uid));
  const graph = new Graph(
    [...staying, ...members].filter(
      (each): each is KubeObject =>
        !(each instanceof Error || deleted.has(each.metadata.uid) || !each.metadata.uid),
    ),
  );
  return writes.flatMap((step) => {
    const live = deletedBy(step);
    const owned = live ? [...graph.usersOf(live, "owner"), ...(kept.get(live.metadata.uid ?? "") ?? [])] : [];
    return unique(owned.map((each) => describe(refOf(each)))).map((name) => ({
      message: `${describe(step.ref)} needs a recreate, but it owns ${name}, which would be deleted with it. Remove that ownerReference first.`,
      source: step.source,
    }));
  });
}
