import { contentOf } from "../objects/content.js";
import { equal, type Json, stringifyJson } from "../objects/json.js";
import { carry, type Leftover } from "../objects/leftovers.js";
import { marked } from "../objects/marks.js";
import { withoutNulls } from "../objects/normalize.js";
import type { KubeObject } from "../objects/object.js";
import { sharesOf } from "../objects/ownership.js";
import { type Path, pathText, valueAt } from "../objects/path.js";
import { rewriteAt, rewriteByKey } from "../objects/pattern.js";
import { blanksIn, isBlank, replicasIn } from "../rules/carry-over.js";
import { classOf } from "../rules/managers.js";
import { type Fate, fatesIn } from "./fate.js";
import type { Field } from "./plan.js";
import type { Policy, Subject, Wanted } from "./step.js";
import { isOurApply, needsFold, type Stewardship, stewardshipOf } from "./stewardship.js";

export interface JudgedLeftover extends Leftover {
  readonly fate: Fate;
}

/** What we would like an existing object to become, before the server has been asked. */
export interface Proposal {
  /** The fields that we state. */
  readonly claim: KubeObject;
  readonly leftovers: readonly JudgedLeftover[];
  readonly steward: Stewardship;
  /** Server-side apply would give each leftover its fate by itself. */
  readonly appliable: boolean;
  /** The whole object to put: the claim with these leftovers. */
  bodyWith(carried: readonly Leftover[]): KubeObject;
}

export const pathKey = (path: Path): string => stringifyJson(path);

/** The manifest as it is sent. `witness` shows which nulls the server keeps. */
export function statement({ manifest, outsider }: Wanted, { stack }: Policy, witness?: Json): KubeObject {
  const object = withoutNulls(manifest, witness) as KubeObject;
  return stack && !outsider ? marked(object, stack) : object;
}

/** The statement without the fields that are left to others once they exist. */
export function yielded(stated: KubeObject, { wanted, autoscaler }: Subject, live: KubeObject): KubeObject {
  const theirs = autoscaler ? [...wanted.ignored, replicasIn(live)] : wanted.ignored;
  const rest = rewriteByKey(stated, theirs, (value, twin) => (twin === undefined ? value : undefined), live);
  return rewriteAt(
    rest,
    blanksIn(stated),
    (value, twin) => (isBlank(value) && !equal(value, twin) ? undefined : value),
    live,
  );
}

export function propose(subject: Subject, live: KubeObject, stated: KubeObject, policy: Policy): Proposal {
  const claim = yielded(stated, subject, live);
  const steward = stewardshipOf(live, subject, policy);
  const fateOf = fatesIn(subject, live, steward, policy);
  const [content, shares] = [contentOf(live, subject.wanted.resource), sharesOf(live)];

  const judged: JudgedLeftover[] = [];
  carry(
    content,
    shares,
    claim,
    (leftover) => {
      judged.push({ ...leftover, fate: fateOf(leftover) });
      return false;
    },
    steward.previous,
  );
  const leftovers = droppingAliases(judged);

  const goesByItself = ({ owners, replaced }: Leftover): boolean =>
    replaced || (owners.length > 0 && owners.every((entry) => isOurApply(entry, policy)));
  // Server-side apply removes a map along with its last field, even one that is stated as `{}`.
  const takesItsMap = ({ fate, replaced, root }: JudgedLeftover): boolean =>
    fate === "drop" && !replaced && equal(valueAt(claim, root.slice(0, -1)), {});
  const appliable =
    !needsFold(live, claim, steward, policy) &&
    (policy.kubectl !== undefined || !leftovers.some(takesItsMap)) &&
    leftovers.every((each) => (each.fate === "drop") === goesByItself(each)) &&
    stranded(leftovers).length === 0;

  const bodyWith = (carried: readonly Leftover[]): KubeObject => {
    const keys = new Set(carried.map(({ path }) => pathKey(path)));
    return keys.size === 0
      ? claim
      : carry(content, shares, claim, ({ path }) => keys.has(pathKey(path)), steward.previous);
  };
  return { claim, leftovers, steward, appliable, bodyWith };
}

/** What nobody owns in a map or list that loses a field. Server-side apply would remove all of it. */
export function stranded(leftovers: readonly JudgedLeftover[]): JudgedLeftover[] {
  const emptied = new Set(leftovers.filter(({ fate }) => fate === "drop").map(({ root }) => pathKey(root)));
  return leftovers.filter(
    ({ fate, owners, root }) =>
      (fate === "doubt" || (fate === "pin" && owners.length === 0)) && emptied.has(pathKey(root)),
  );
}

/** The server fills some fields from a twin (`serviceAccountName` from `serviceAccount`), which has to go too. */
function droppingAliases(leftovers: readonly JudgedLeftover[]): readonly JudgedLeftover[] {
  const echo = ({ path, value }: Leftover): string => pathKey([...path.slice(0, -1), String(value)]);
  const isTwin = ({ path, value }: Leftover): boolean =>
    typeof value === "string" && path.length > 1 && path[0] === "spec";
  const dropped = new Set(leftovers.filter((each) => each.fate === "drop" && isTwin(each)).map(echo));
  if (dropped.size === 0) return leftovers;
  return leftovers.map((each) =>
    each.fate === "doubt" && isTwin(each) && dropped.has(echo(each)) ? { ...each, fate: "drop" } : each,
  );
}

export function keptFields(
  carried: readonly JudgedLeftover[],
  { isOurs }: Stewardship,
  policy: Policy,
): Field[] {
  return carried
    .filter(({ fate }) => fate === "report")
    .map(({ path, owners }) => {
      const others = owners.filter((entry) => !isOurs(entry));
      const { manager, time } =
        others.find((entry) => classOf(entry, policy.managers) === "unknown") ?? others[0] ?? {};
      return { path: pathText(path), segments: path, manager, time };
    });
}
