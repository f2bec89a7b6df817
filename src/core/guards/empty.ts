import { isPrune } from "../plan/change.js";
import { type Guard, listed } from "./guard.js";

/** A renderer that printed nothing looks just like a wish to delete what it used to print. */
export const empty: Guard = {
  name: "empty",
  wholePlan: true,
  check(change, { emptyInput, emptySources }) {
    if (!isPrune(change)) return undefined;
    if (emptyInput) return "the input holds no objects";
    if (emptySources.length === 0) return undefined;
    return `${listed(emptySources)} ${emptySources.length === 1 ? "is" : "are"} empty`;
  },
};
