import { listed } from "../core/guards/guard.js";
import { describe } from "../core/objects/object.js";
import type { Plan } from "../core/plan/plan.js";
import type { Row } from "./rows.js";

export const HELD_HEADING = "Held, because they are in use (a later run prunes them, or --allow in-use):";

export function heldRows({ held }: Plan): Row[] {
  return held.map((each) => ({
    depth: 0,
    mark: " ",
    text: describe(each),
    notes: [`used by ${listed(each.usedBy.map(describe))}`],
  }));
}
