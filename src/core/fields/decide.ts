import { equal, isList, type Json } from "../objects/json.js";
import { renamedIn } from "../objects/managed-fields.js";
import { MEMBER, markedStack, PART_OF } from "../objects/marks.js";
import type { KubeObject } from "../objects/object.js";
import { child, type Path, startsWith, valueAt } from "../objects/path.js";
import { matchesPath, type Pattern, rewriteByKey, valuesAt } from "../objects/pattern.js";
import { allocatedIn, carryOverFor } from "../rules/carry-over.js";
import { classOf, KUBECTL_CLIENT_SIDE } from "../rules/managers.js";
import { isSafeguard, isToolMarker } from "../rules/markers.js";
import { isAddition, isDroppedFromAtomic, isInAtomicList } from "./atomic.js";
import { LAST_APPLIED_PATH, lastApplied } from "./last-applied.js";
import type { LiveOnlyField } from "./live-only.js";
import type { Ownership } from "./managers.js";

/**
 * What becomes of a field that the manifest lacks.
 * - `keep`: it stays unless the object is invalid with it, where `always-keep` is an error.
 * - `report`: the same, and the plan lists it.
 * - `ask-server`: nobody owns it, so it is a default or the work of admission.
 */
export type FieldDecision = "drop" | "always-keep" | "keep" | "report" | "ask-server";

export interface DecidedField extends LiveOnlyField {
  readonly decision: FieldDecision;
  readonly rule: string;
  /** It serves a section that the file has dropped, and goes with it if the object is invalid otherwise. */
  readonly inDroppedSection?: true;
}

export const MARKS: readonly Pattern[] = [
  ["metadata", "labels", PART_OF],
  ["metadata", "annotations", MEMBER],
];

/** Returns what decides the live-only fields of one object. The first rule with an answer holds. */
export function fieldDecider(
  ownership: Ownership,
  oneWay: readonly Path[],
): (field: LiveOnlyField) => DecidedField {
  const { observed, live, policy, isOurs, isForeign } = ownership;
  const { ignored, resource, manifest, adopting } = observed;
  const { atomicValues, threeWayMerge, sparesStackFields } = policy;
  const merging = policy.mode === "merge";
  const withoutIgnored = ignored.length > 0 && rewriteByKey(live, ignored, () => null, live);
  const carriesOver = carryOverFor(live, resource);
  const annotation =
    threeWayMerge || ownership.succeeding || ownership.clientSide.length > 0 ? lastApplied(live) : undefined;
  // A manager that wrote through another API version may own a field under its old name.
  const renamed = renamedIn(live);
  const inStack = markedStack(live) !== undefined;
  const allocated = allocatedIn(live);
  const requested = valuesAt(manifest, allocated);

  const factsOf = (field: LiveOnlyField) => {
    const stated = annotation !== undefined && states(annotation, field);
    // Client-side apply owns the defaults of its first write too. Its annotation tells them apart.
    const isDefault = ({ manager = "" }) =>
      annotation !== undefined && !stated && KUBECTL_CLIENT_SIDE.includes(manager);
    const owners = (field.owners.length > 0 ? field.owners : renamed).filter(
      (entry) => !isDefault(entry) && classOf(entry) !== "nobody",
    );
    const others = owners.filter((entry) => !isOurs(entry));
    const wasOurs = others.length < owners.length;
    const isShared = wasOurs && others.some(({ subresource }) => !subresource);
    const stays: FieldDecision = isShared && policy.reportsSharedFields ? "report" : "keep";
    const classes = others.map((entry) => classOf(entry, policy.managers));
    return { field, path: field.path, stated, owners, unowned: owners.length === 0, classes, wasOurs, stays };
  };

  const rules = Object.entries<(facts: ReturnType<typeof factsOf>) => FieldDecision | false | undefined>({
    ignored: ({ field, path }) => {
      const left = withoutIgnored && valueAt(withoutIgnored, path);
      return (left === undefined || (left === null && field.value !== null)) && "always-keep";
    },
    oneWay: ({ path }) => oneWay.some((each) => equal(each, path)) && "report",
    inReplacedValue: ({ field }) => {
      if (!field.replaced) return false;
      if (atomicValues === "merge-maps") return isInAtomicList(field) && "drop";
      return (
        (atomicValues === "replace" || !field.owners.every(isForeign) || !isAddition(field, ownership)) &&
        "drop"
      );
    },
    lastApplied: ({ path }) => startsWith(path, LAST_APPLIED_PATH) && "drop",
    // Only a run without a stack lacks the marks in its manifest.
    stackMark: ({ path }) =>
      (inStack || !sparesStackFields) && MARKS.some((mark) => matchesPath(mark, path)) && "always-keep",
    toolMarker: ({ path }) => adopting && isToolMarker(path) && "drop",
    // The file gives this port's number to another port.
    reallocated: ({ field, path }) =>
      requested.includes(field.value) && allocated.some((each) => matchesPath(each, path)) && "drop",
    carriedOver: ({ path, owners, unowned }) =>
      carriesOver(path, !unowned && owners.every(({ manager }) => manager === policy.manager)) &&
      "always-keep",
    inLastApplied: ({ stated, unowned }) => stated && (unowned || threeWayMerge) && "drop",
    droppedFromAtomic: ({ field, owners }) =>
      atomicValues === "keep-additions" &&
      owners.every(isForeign) &&
      isDroppedFromAtomic(field, ownership) &&
      "drop",
    controller: ({ classes, stays }) => classes.includes("controller") && stays,
    nulled: ({ path, unowned }) => (merging || !unowned) && isNulled(manifest, path) && "drop",
    unowned: ({ unowned }) => unowned && "ask-server",
    noLastApplied: () => threeWayMerge && annotation === undefined && "keep",
    stackField: () => sparesStackFields && inStack && "keep",
    otherManager: ({ classes, stays }) => merging && classes.length > 0 && stays,
    safeguard: ({ path, classes }) => classes.length > 0 && isSafeguard(path) && "keep",
    unknownManager: ({ classes, wasOurs }) =>
      classes.includes("unknown") && !policy.exact && !wasOurs && "report",
  });

  return (field) => {
    const facts = factsOf(field);
    for (const [rule, decide] of rules) {
      const decision = decide(facts);
      if (decision) return { ...field, decision, rule };
    }
    return { ...field, decision: "drop", rule: "notInManifest" };
  };
}

/** A template that renders no labels leaves `labels:` null, which says nothing about other people's. */
function isNulled(manifest: KubeObject, path: Path): boolean {
  let value: Json | undefined = manifest;
  for (const segment of path) {
    value = child(value, segment);
    if (value === null) return !["metadata", "labels", "annotations"].includes(String(segment));
  }
  return false;
}

function states(previous: Json, { path, value }: LiveOnlyField): boolean {
  if (typeof path.at(-1) !== "number") return valueAt(previous, path) != null;
  const list = valueAt(previous, path.slice(0, -1));
  return isList(list) && list.some((item) => equal(item, value));
}
