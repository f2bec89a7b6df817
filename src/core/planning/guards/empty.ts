import { isDrop } from "../step.js";
import type { Guard } from "./guard.js";

/** A renderer that printed nothing looks just like a wish to delete everything. */
export const empty: Guard = {
  name: "empty",
  wholePlan: true,
  check: (step, { emptyInput, purpose }) =>
    isDrop(step) && emptyInput && purpose.kind !== "delete" ? "the input holds no objects" : undefined,
};
