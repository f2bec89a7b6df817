import { equal, type Json } from "../objects/json.js";
import type { KubeObject } from "../objects/object.js";
import { valueAt } from "../objects/path.js";
import type { Pattern } from "../objects/pattern.js";
import { withhold } from "../objects/secrecy.js";
import { type Place, withValue } from "./places.js";

/** A newly rendered object with the generated values that a saved plan holds. Those that it withheld stay new. */
export function withSavedValues(
  object: KubeObject,
  places: readonly Place[],
  saved: KubeObject,
  withheld: readonly Pattern[],
): KubeObject {
  const open = withhold(object, withheld);
  return places.reduce((sum: Json, place) => {
    const value = valueAt(saved, place);
    return value !== undefined && equal(valueAt(open, place), valueAt(object, place)) ? withValue(sum, place, value) : sum;
  }, object) as KubeObject;
}
