import { contentOf } from "../objects/content.js";
import { equal, type Json, stringifyJson } from "../objects/json.js";
import { sharesOf } from "../objects/managed-fields.js";
import { marked } from "../objects/marks.js";
import { withoutNulls } from "../objects/normalize.js";
import type { KubeObject } from "../objects/object.js";
import { type Path, pathText, valueAt } from "../objects/path.js";
import { rewriteAt, rewriteByKey } from "../objects/pattern.js";
import type { Desired, Observed } from "../plan/change.js";
import type { Field } from "../plan/plan.js";
import { blanksIn, isBlank, replicasIn } from "../rules/carry-over.js";
import { classOf } from "../rules/managers.js";
import { type FieldDecision, fieldDecider } from "./decide.js";
import { carry, type LiveOnlyField } from "./live-only.js";
import { isOurApply, needsManagedFieldsMerge, type OurManagers, ourManagersIn } from "./managers.js";
import type { Policy } from "./policy.js";

export interface DecidedField extends LiveOnlyField {
  readonly decision: FieldDecision;
}

/** What we would like an existing object to become, before the server has been asked. */
export interface Proposal {
  /** The fields that we state. */
  readonly applied: KubeObject;
  readonly liveOnlyFields: readonly DecidedField[];
  readonly ourManagers: OurManagers;
  /** Server-side apply would give each leftover its fate by itself. */
  readonly appliable: boolean;
  /** The whole object to put: the claim with these leftovers. */
  bodyWith(carried: readonly LiveOnlyField[]): KubeObject;
}

export const pathKey = (path: Path): string => stringifyJson(path);

/** The manifest as it is sent. `witness` shows which nulls the server keeps. */
export function applyConfiguration(
  { manifest, nonMember }: Desired,
  { stack }: Policy,
  witness?: Json,
): KubeObject {
  const object = withoutNulls(manifest, witness) as KubeObject;
  return stack && !nonMember ? marked(object, stack) : object;
}

/** The statement without the fields that are left to others once they exist. */
export function withoutYieldedFields(
  stated: KubeObject,
  { ignored, autoscaler }: Observed,
  live: KubeObject,
): KubeObject {
  const theirs = autoscaler ? [...ignored, replicasIn(live)] : ignored;
  const rest = rewriteByKey(stated, theirs, (value, twin) => (twin === undefined ? value : undefined), live);
  return rewriteAt(
    rest,
    blanksIn(stated),
    (value, twin) => (isBlank(value) && !equal(value, twin) ? undefined : value),
    live,
  );
}

export function propose(observed: Observed, live: KubeObject, stated: KubeObject, policy: Policy): Proposal {
  const applied = withoutYieldedFields(stated, observed, live);
  const ourManagers = ourManagersIn(live, observed, policy);
  const decide = fieldDecider(observed, live, ourManagers, policy);
  const [content, shares] = [contentOf(live, observed.resource), sharesOf(live)];

  const judged: DecidedField[] = [];
  carry(
    content,
    shares,
    applied,
    (liveOnlyField) => {
      judged.push({ ...liveOnlyField, decision: decide(liveOnlyField) });
      return false;
    },
    ourManagers.previous,
  );
  const liveOnlyFields = droppingAliases(judged);

  const goesByItself = ({ owners, replaced }: LiveOnlyField): boolean =>
    replaced || (owners.length > 0 && owners.every((entry) => isOurApply(entry, policy)));
  // Server-side apply removes a map along with its last field, even one that is stated as `{}`.
  const takesItsMap = ({ decision, replaced, root }: DecidedField): boolean =>
    decision === "drop" && !replaced && equal(valueAt(applied, root.slice(0, -1)), {});
  const appliable =
    !needsManagedFieldsMerge(live, applied, ourManagers, policy) &&
    (policy.kubectl !== undefined || !liveOnlyFields.some(takesItsMap)) &&
    liveOnlyFields.every((each) => (each.decision === "drop") === goesByItself(each)) &&
    stranded(liveOnlyFields).length === 0;

  const bodyWith = (carried: readonly LiveOnlyField[]): KubeObject => {
    const keys = new Set(carried.map(({ path }) => pathKey(path)));
    return keys.size === 0
      ? applied
      : carry(content, shares, applied, ({ path }) => keys.has(pathKey(path)), ourManagers.previous);
  };
  return { applied, liveOnlyFields, ourManagers, appliable, bodyWith };
}

/** What nobody owns in a map or list that loses a field. Server-side apply would remove all of it. */
export function stranded(liveOnlyFields: readonly DecidedField[]): DecidedField[] {
  const emptied = new Set(
    liveOnlyFields.filter(({ decision }) => decision === "drop").map(({ root }) => pathKey(root)),
  );
  return liveOnlyFields.filter(
    ({ decision, owners, root }) =>
      (decision === "ask-server" || (decision === "always-keep" && owners.length === 0)) &&
      emptied.has(pathKey(root)),
  );
}

/** The server fills some fields from a twin (`serviceAccountName` from `serviceAccount`), which has to go too. */
function droppingAliases(liveOnlyFields: readonly DecidedField[]): readonly DecidedField[] {
  const echo = ({ path, value }: LiveOnlyField): string => pathKey([...path.slice(0, -1), String(value)]);
  const isTwin = ({ path, value }: LiveOnlyField): boolean =>
    typeof value === "string" && path.length > 1 && path[0] === "spec";
  const dropped = new Set(
    liveOnlyFields.filter((each) => each.decision === "drop" && isTwin(each)).map(echo),
  );
  if (dropped.size === 0) return liveOnlyFields;
  return liveOnlyFields.map((each) =>
    each.decision === "ask-server" && isTwin(each) && dropped.has(echo(each))
      ? { ...each, decision: "drop" }
      : each,
  );
}

export function keptFields(
  carried: readonly DecidedField[],
  { isOurs }: OurManagers,
  policy: Policy,
): Field[] {
  return carried
    .filter(({ decision }) => decision === "report")
    .map(({ path, owners }) => {
      const others = owners.filter((entry) => !isOurs(entry));
      const { manager, time } =
        others.find((entry) => classOf(entry, policy.managers) === "unknown") ?? others[0] ?? {};
      return { path: pathText(path), segments: path, manager, time };
    });
}
