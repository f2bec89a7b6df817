import { equal, type Json, stringifyJson } from "../objects/json.js";
import { entriesOf, sharesOf } from "../objects/managed-fields.js";
import { marked } from "../objects/marks.js";
import { withoutNulls } from "../objects/normalize.js";
import { contentOf, type KubeObject } from "../objects/object.js";
import { itemText, type Path, pathText, valueAt } from "../objects/path.js";
import { rewriteAt, rewriteByKey } from "../objects/pattern.js";
import type { Desired, Observed, Write } from "../plan/change.js";
import type { Field } from "../plan/plan.js";
import { blanksIn, isBlank, isCaBundle, replicasIn } from "../rules/carry-over.js";
import { classOf } from "../rules/managers.js";
import { changesBetween } from "./changes.js";
import { type DecidedField, fieldDecider } from "./decide.js";
import { carry, type LiveOnlyField } from "./live-only.js";
import { isOurApply, needsManagedFieldsMerge, type Ownership, ownershipOf } from "./managers.js";
import { grownIn } from "./one-way.js";
import type { Policy } from "./policy.js";

/** What we would like an existing object to become, before the server has been asked. */
export interface Proposal extends Ownership {
  /** The fields that we state. */
  readonly applied: KubeObject;
  readonly liveOnly: readonly DecidedField[];
  /** Server-side apply alone would keep and remove the live-only fields as decided. */
  readonly appliable: boolean;
  /** The PUT of our fields together with these. */
  replacement(carried: readonly LiveOnlyField[]): Write;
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

/** The manifest without the fields that are left to others once they exist. */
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
  const ownership = ownershipOf(observed, live, policy);
  const oneWay = [...grownIn(ownership), ...(observed.oneWay ?? [])];
  const ignored = [
    ...observed.ignored,
    ...oneWay.map((path) => path.map((each) => (typeof each === "string" ? each : itemText(each)))),
  ];
  const applied = withoutYieldedFields(stated, { ...observed, ignored }, live);
  const [content, shares] = [contentOf(live, observed.resource), sharesOf(live)];
  const carrying = (keep: (field: LiveOnlyField) => boolean) =>
    carry(content, shares, applied, keep, ownership.previous);

  const found: LiveOnlyField[] = [];
  carrying((field) => !found.push(field));
  const liveOnly = markingDroppedSections(droppingAliases(found.map(fieldDecider(ownership, oneWay))), live);

  const goesByItself = ({ owners, replaced }: LiveOnlyField): boolean =>
    replaced || (owners.length > 0 && owners.every((entry) => isOurApply(entry, policy)));
  // Server-side apply removes a map along with its last field, even one that is stated as `{}`.
  const takesItsMap = ({ decision, replaced, root }: DecidedField): boolean =>
    decision === "drop" && !replaced && equal(valueAt(applied, root.slice(0, -1)), {});
  // An apply removes nothing if the API version of our last one is gone.
  const hasMoved = entriesOf(live).some(
    (entry) => isOurApply(entry, policy) && entry.apiVersion !== live.apiVersion,
  );
  const appliable =
    !(hasMoved && liveOnly.some(({ decision }) => decision === "drop")) &&
    !needsManagedFieldsMerge(ownership, applied) &&
    !(policy.keepsEmptyMaps && liveOnly.some(takesItsMap)) &&
    liveOnly.every((each) => (each.decision === "drop") === goesByItself(each)) &&
    stranded(liveOnly).length === 0;

  const replacement = (carried: readonly LiveOnlyField[]): Write => {
    const keys = new Set(carried.map(({ path }) => pathKey(path)));
    const body = keys.size === 0 ? applied : carrying(({ path }) => keys.has(pathKey(path)));
    return { method: "replace", body, applied };
  };
  return { ...ownership, applied, liveOnly, appliable, replacement };
}

/** The outermost maps and lists that the manifest lacks and that lose a field. */
function droppedRoots(liveOnly: readonly DecidedField[]): Set<string> {
  return new Set(liveOnly.filter(({ decision }) => decision === "drop").map(({ root }) => pathKey(root)));
}

/** What nobody owns in a map or list that loses a field. Server-side apply would remove all of it. */
export function stranded(liveOnly: readonly DecidedField[]): DecidedField[] {
  const emptied = droppedRoots(liveOnly);
  return liveOnly.filter(
    ({ decision, owners, root }) =>
      (decision === "ask-server" || (decision === "always-keep" && owners.length === 0)) &&
      emptied.has(pathKey(root)),
  );
}

/** A CA bundle serves a backend, which need not be stated in the map that holds the bundle. */
function markingDroppedSections(liveOnly: readonly DecidedField[], live: KubeObject): DecidedField[] {
  const dropped = droppedRoots(liveOnly);
  return liveOnly.map((field) => {
    const { decision, path, root } = field;
    const stays = decision !== "drop" && decision !== "ask-server" && path[0] !== "metadata";
    return stays && (dropped.has(pathKey(root)) || isCaBundle(live, path))
      ? { ...field, inDroppedSection: true }
      : field;
  });
}

/** The server fills some fields from an alias (`serviceAccountName` from `serviceAccount`), which has to go too. */
function droppingAliases(liveOnly: readonly DecidedField[]): readonly DecidedField[] {
  const echo = ({ path, value }: LiveOnlyField): string => pathKey([...path.slice(0, -1), String(value)]);
  const mayBeAlias = ({ path, value }: LiveOnlyField): boolean =>
    typeof value === "string" && path.length > 1 && path[0] === "spec";
  const dropped = new Set(liveOnly.filter((each) => each.decision === "drop" && mayBeAlias(each)).map(echo));
  if (dropped.size === 0) return liveOnly;
  return liveOnly.map((each) =>
    each.decision === "ask-server" && mayBeAlias(each) && dropped.has(echo(each))
      ? { ...each, decision: "drop", rule: "alias" }
      : each,
  );
}

export function keptFields(carried: readonly DecidedField[], { isOurs, policy }: Ownership): Field[] {
  return carried
    .filter(({ decision }) => decision === "report")
    .map(({ path, owners, rule }) => {
      const others = owners.filter((entry) => !isOurs(entry));
      const { manager, time } =
        others.find((entry) => classOf(entry, policy.managers) === "unknown") ?? others[0] ?? {};
      const toController = rule === "controller" && policy.mode === "set" ? rule : undefined;
      return {
        path: pathText(path),
        segments: path,
        manager,
        time,
        keptAs: rule === "oneWay" ? "one-way" : toController,
      };
    });
}

/** Whether `set` is likely to change the object, and a server-side apply would leave its managed fields as `set` wants them. */
export function mayApplyInstead(proposal: Proposal): boolean {
  const { live, liveOnly, policy, appliable } = proposal;
  // After `set`, people no longer share the fields that the file states. An apply would leave them their share.
  if (
    policy.mode !== "set" ||
    !appliable ||
    entriesOf(live).some((entry) => classOf(entry, policy.managers) === "person")
  )
    return false;
  const { body } = proposal.replacement(liveOnly.filter(({ decision }) => decision !== "drop"));
  return changesBetween(proposal, body).length > 0;
}
