// A recreate is refused where its delete would take along an object that is to stay.

import { mapPool, unique } from "../../core/collections.js";
import type { Problem } from "../../core/errors.js";
import { isProtected } from "../../core/graph/dependents.js";
import { Graph } from "../../core/graph/graph.js";
import { dig } from "../../core/objects/json.js";
import { entriesOf } from "../../core/objects/managed-fields.js";
import { describe, type KubeObject, keyOf, kindOf, refOf } from "../../core/objects/object.js";
import { deletedBy, type PlannedWrite } from "../../core/plan/change.js";
import type { Selection } from "../../core/plan/select-prunes.js";
import { classOf } from "../../core/rules/managers.js";
import type { FoundImpact } from "../impact/impact.js";
import { endpointsOf } from "../impact/listing.js";
import type { Observing } from "../observe/observe.js";
import { recordedIds } from "../observe/read-stack.js";

/** Members that this run leaves alone count too. */
export async function riskyRecreates(
  writes: readonly PlannedWrite[],
  { staying, prunes }: Selection,
  kept: FoundImpact["kept"],
  context: Observing,
): Promise<Problem[]> {
  const { record, discovery, reader, session } = context;
  const recreates = writes.filter(deletedBy);
  if (recreates.length === 0) return [];
  const members = [...(await reader.find(recordedIds(record, discovery))).values()];
  const deleted = [...writes, ...prunes].flatMap((change) => deletedBy(change) ?? []);
  const going = new Set(deleted.map(({ metadata }) => metadata.uid));
  const graph = new Graph(
    [...staying, ...members].filter(
      (each): each is KubeObject =>
        !(each instanceof Error || going.has(each.metadata.uid) || !each.metadata.uid),
    ),
  );
  const problems = await mapPool(recreates, session.width, async (change): Promise<Problem[]> => {
    const { ref, source, live } = change;
    if (!live) return [];
    const owned = [...graph.usersOf(live, "owner"), ...(kept.get(live.metadata.uid ?? "") ?? [])];
    const endpoints = describe({ ...ref, kind: "Endpoints" });
    const names = unique(owned.map((each) => describe(refOf(each))));
    const isLost =
      kindOf(live) === "Service" &&
      (names.includes(endpoints) || (await losesEndpoints(change, writes, deleted, context)));
    const obstacles = names
      .filter((name) => !(isLost && name === endpoints))
      .map((name) => `it owns ${name}, which would be deleted with it. Remove that ownerReference first.`);
    if (isLost)
      obstacles.push(
        `Kubernetes would delete ${endpoints} with it. Remove the Endpoints for this run, and add them again after it.`,
      );
    return obstacles.map((each) => ({ message: `${describe(ref)} needs a recreate, but ${each}`, source }));
  });
  return problems.flat();
}

/**
 * A Service takes the Endpoints of its name along, and only a controller makes its own again. The run cannot: the
 * endpoints controller sends a second delete, at a time that nothing shows.
 */
async function losesEndpoints(
  { ref, live, after }: PlannedWrite,
  writes: readonly PlannedWrite[],
  deleted: readonly KubeObject[],
  { session, request, policy }: Observing,
): Promise<boolean> {
  if (request.verbatim) return false;
  const endpointsKey = keyOf({ ...ref, kind: "Endpoints" });
  if (writes.some(({ key }) => key === endpointsKey)) return true;
  if (!live || dig(after, "spec", "selector")) return false;
  const [endpoints] = await endpointsOf(live, { client: session.client, deleted });
  if (!endpoints) return false;
  const isByHand = entriesOf(endpoints).some(
    (entry) => entry.manager === policy.manager || classOf(entry, policy.managers) === "person",
  );
  return isByHand || isProtected(endpoints);
}
