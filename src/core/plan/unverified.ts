import { predict } from "../fields/predict.js";
import type { KubeObject } from "../objects/object.js";
import { startsWith } from "../objects/path.js";
import { isWrite, type PlannedWrite, type Policy } from "./change.js";
import type { Field } from "./plan.js";
import { changeOf, isSameChange } from "./public-plan.js";

/** Another API version may name the spec's fields differently, but an unchanged generation shows that they stand. */
function atVersionOf(shown: KubeObject, now: KubeObject): KubeObject {
  const converted = shown.apiVersion !== now.apiVersion;
  return converted && shown.metadata.generation === now.metadata.generation
    ? { ...shown, metadata: now.metadata }
    : now;
}

/**
 * Whether an edit since the plan has made an unverified change into another. The server's answers
 * cannot tell, since its prerequisites have changed them too. So both sides are predicted alike.
 */
export function isAlteredByEdit(shown: PlannedWrite, now: PlannedWrite, policy: Policy): boolean {
  if (!shown.live || !now.live) return false;
  if (shown.live.metadata.resourceVersion === now.live.metadata.resourceVersion) return false;
  const was = predict(shown, policy, "");
  const is = predict({ ...shown, live: atVersionOf(shown.live, now.live) }, policy, "");
  if (isWrite(was) && isWrite(is)) return !isSameChange(changeOf(was, []), changeOf(is, []));
  return isWrite(is);
}

/** A field of another manager that the server's answer changes, and that the plan did not name. */
export function unshownField(shown: PlannedWrite, now: PlannedWrite): Field | undefined {
  const named = shown.fields.filter(({ reordered }) => !reordered);
  return now.fields.find(
    ({ manager, segments, reordered }) =>
      manager &&
      !reordered &&
      !named.some((field) => startsWith(segments, field.segments) || startsWith(field.segments, segments)),
  );
}
