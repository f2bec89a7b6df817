import type { Problem } from "../errors.js";
import type { Policy } from "../fields/policy.js";
import { predict } from "../fields/predict.js";
import { equal, type Json } from "../objects/json.js";
import { describe, type KubeObject, type Ref } from "../objects/object.js";
import { startsWith } from "../objects/path.js";
import { NOT_DRY_RUN } from "../rbac/plan-only.js";
import { isWrite, type PlannedWrite } from "./change.js";
import { type Change, type Field, type Identity, keyOfChange, type Plan } from "./plan.js";
import { changeOf } from "./public-plan.js";

export type Comparison =
  /** `refined`: the server could not judge the change when it was shown, and has now filled in its details. */
  { readonly result: "same" | "refined" } | { readonly result: "different"; readonly why: string };

/** What a reader agreed to. Who last touched a field is no part of it. */
function valuesIn({ fields }: Change): Json {
  return fields
    .filter(({ assigned }) => !assigned)
    .map(({ segments, before, after, effect }) => ({ segments, before, after, effect }));
}

/** A field of another manager that the server's answer changes, and that the plan did not name. */
function unshownField(shown: Change, now: Change): Field | undefined {
  const named = shown.fields.filter(({ reordered }) => !reordered);
  return now.fields.find(
    ({ manager, segments, reordered }) =>
      manager &&
      !reordered &&
      !named.some((field) => startsWith(segments, field.segments) || startsWith(field.segments, segments)),
  );
}

/** Whether the change that an object needs now is still the approved one. `undefined` stands for no change. */
export function compareToApproved(shown: Change | undefined, now: Change | undefined): Comparison {
  const different = (why: string): Comparison => ({ result: "different", why });
  if (!now) return shown ? different(`its ${shown.action} is no longer needed`) : { result: "same" };
  if (shown?.action !== now.action) {
    const article = now.action === "update" || now.action === "untrack" ? "an" : "a";
    return different(`it would now need ${article} ${now.action}${now.reason ? ` (${now.reason})` : ""}`);
  }
  const block = now.blockedBy.find(({ guard }) => shown.blockedBy.every((each) => each.guard !== guard));
  if (block) return different(`it is blocked: ${block.reason}. To go ahead anyway: ${block.allow}`);
  const bound = shown.uid === now.uid && shown.blockedBy.length === now.blockedBy.length;
  if (bound && equal(valuesIn(shown), valuesIn(now))) return { result: "same" };
  if (!bound || !shown.unverified || now.unverified)
    return different(`its ${now.action} is not the one that was shown`);
  const field = unshownField(shown, now);
  return field ? different(`it also changes ${field.path} of ${field.manager}`) : { result: "refined" };
}

export function staleProblem(object: Identity | Ref, why: string): Problem {
  return { message: `${describe(object)} has changed since the plan was made: ${why}. Plan again.` };
}

/** A plan-only account can only predict some changes. The server may fill in their details, or find nothing to change. */
function bearsOut(predicted: Change, now: Change | undefined): boolean {
  if (!now) return predicted.action === "update";
  return compareToApproved(predicted, { ...now, unverified: undefined }).result !== "different";
}

/**
 * How a plan that was made again differs from the one that was shown; nothing if it does not. A run that `waits`
 * may prune what was shown as held.
 */
export function planDifferences(shown: Plan, now: Plan, waits = false): Problem[] {
  const held = new Set(waits ? shown.held.map(keyOfChange) : []);
  const byKey = ({ changes }: Plan) => new Map(changes.map((change) => [keyOfChange(change), change]));
  const [before, after] = [byKey(shown), byKey(now)];
  const changed = [...new Map([...before, ...after])].flatMap(([key, change]) => {
    if (held.has(key) && change.action === "delete") return [];
    const [was, is] = [before.get(key), after.get(key)];
    const comparison = compareToApproved(was, is);
    if (comparison.result === "same" || (was?.unverified === NOT_DRY_RUN && bearsOut(was, is))) return [];
    return staleProblem(change, "why" in comparison ? comparison.why : "the server can now judge it");
  });
  return changed.length > 0 ? changed : hookDifferences(shown, now);
}

function hookDifferences(shown: Plan, now: Plan): Problem[] {
  const text = ({ hooks }: Plan): string =>
    hooks.map((hook) => `${hook.event} ${describe(hook)}${hook.blockedBy ? " (blocked)" : ""}`).join(", ") ||
    "none";
  if (text(shown) === text(now)) return [];
  return [{ message: `the hooks to run have changed since the plan was made: ${text(now)}. Plan again.` }];
}

/** Another API version may name the spec's fields differently, but an unchanged generation shows that they stand. */
function atVersionOf(shown: KubeObject, now: KubeObject): KubeObject {
  const converted = shown.apiVersion !== now.apiVersion;
  return converted && shown.metadata.generation === now.metadata.generation
    ? { ...shown, metadata: now.metadata }
    : now;
}

/**
 * Whether an edit since the plan has made an unverified change into another. The server's answers cannot
 * tell, since the change's prerequisites have altered them too. So both sides are predicted alike.
 */
export function isAlteredByEdit(shown: PlannedWrite, now: PlannedWrite, policy: Policy): boolean {
  if (!shown.live || !now.live) return false;
  if (shown.live.metadata.resourceVersion === now.live.metadata.resourceVersion) return false;
  const [was, is] = [shown.live, atVersionOf(shown.live, now.live)]
    .map((live) => predict({ ...shown, live }, policy, shown.verification))
    .map((predicted) => (isWrite(predicted) ? changeOf(predicted, []) : undefined));
  return is !== undefined && compareToApproved(was, is).result !== "same";
}
