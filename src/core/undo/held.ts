import { listed } from "../guards/guard.js";
import { describe, refOf } from "../objects/object.js";
import { isPrune, type PlannedObject } from "../plan/change.js";
import { holdPrunes, type Surroundings } from "../plan/holds.js";
import type { PlannedRun } from "../plan/planned-run.js";
import type { Reversal } from "./select.js";

/**
 * The reversals without the deletes of what stays in use. The pods of a workload that is restored do not count,
 * since they give way to pods of its old template.
 */
export function withHeld(
  reversals: readonly Reversal[],
  surroundings: Surroundings,
  planned: PlannedRun,
): Reversal[] {
  const prunes = reversals.flatMap(({ undo }) => (undo && isPrune(undo) ? undo : []));
  const touched = new Set(reversals.map(({ change }) => change.key));
  const objects = [
    ...planned.objects
      .filter(({ key, live }) => live && !touched.has(key))
      .map((each): PlannedObject => ({ ...each, action: "unchanged" })),
    ...reversals.flatMap(({ change, undo, left }): PlannedObject | [] => {
      const lasting = undo ?? (left ? change : undefined);
      return lasting && !isPrune(lasting) ? lasting : [];
    }),
  ];
  const { held } = holdPrunes(
    { objects, prunes, staying: [], surroundings },
    {
      ...planned,
      request: { ...planned.request, waits: true },
      options: { ...planned.options, allow: [] },
      entries: new Map(prunes.map(({ key, ref }) => [key, ref])),
    },
  );
  const usersOf = new Map(held.map(({ key, users }) => [key, users.map((user) => describe(refOf(user)))]));
  return reversals.map((reversal) => {
    const users = usersOf.get(reversal.change.key);
    return users ? { change: reversal.change, left: `it is used by ${listed(users)}` } : reversal;
  });
}
