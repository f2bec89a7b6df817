import { TrueupError } from "../../core/errors.js";
import { Graph } from "../../core/graph/graph.js";
import { listed } from "../../core/guards/guard.js";
import { describe, type KubeObject, kindOf, refOf } from "../../core/objects/object.js";
import type { PlannedPrune } from "../../core/plan/change.js";
import { type HeldPrune, holdable, holdPrunes } from "../../core/plan/holds.js";
import { heldOf } from "../../core/plan/public-plan.js";
import { listUsers } from "../impact/users.js";
import type { Run } from "./run.js";
import { untilGone } from "./waits.js";

/**
 * After a rollout, waits for the terminating pods that use what is to be pruned. Whatever has a user even then
 * is held after all.
 */
export async function untilUnused(run: Run, due: readonly PlannedPrune[]): Promise<void> {
  const { prepared, session } = run;
  const { objects, staying, discovery, request } = prepared;
  const targets = holdable(due, prepared);
  const found = await listUsers(targets, session, discovery);
  const graph = new Graph(targets.map(({ live }) => live));
  const resource = discovery.preferred({ group: "", kind: "Pod" });
  const holdsAmong = (others: readonly KubeObject[]): readonly HeldPrune[] =>
    holdPrunes(
      {
        objects,
        prunes: due,
        staying: [...staying, ...prepared.held.map(({ live }) => live)],
        surroundings: { ...found, objects: others, podsUnseen: false },
      },
      { ...prepared, request: { ...request, waits: undefined } },
    ).held;

  const leaving = new Set(
    found.objects.filter(
      (each) =>
        kindOf(each) === "Pod" &&
        each.metadata.deletionTimestamp &&
        graph.targets(each, "reference").length > 0,
    ),
  );
  let others = found.objects;
  if (resource && leaving.size > 0) {
    try {
      await untilGone(
        run,
        [...leaving].map((object) => ({ resource, object })),
      );
      others = others.filter((each) => !leaving.has(each));
    } catch (error) {
      if (!(error instanceof TrueupError) || error.code !== "not-ready") throw error;
      others = (await listUsers(targets, session, discovery)).objects;
    }
  }
  for (const held of holdsAmong(others)) {
    run.held.set(held.key, heldOf(held));
    const users = listed(held.users.map((user) => describe(refOf(user))));
    session.warn({ message: `${describe(held.ref)} is held after all, because it is used by ${users}` });
  }
}
