import { type Difference, differences } from "../objects/diff.js";
import { equal, isList, isObject, type Json } from "../objects/json.js";
import {
  entriesOf,
  ownedDepth,
  ownsStringData,
  reach,
  sameEntry,
  sharesOf,
} from "../objects/managed-fields.js";
import { contentOf, type KubeObject, type ManagedFieldsEntry } from "../objects/object.js";
import { type Path, pathText, startsWith, valueAt } from "../objects/path.js";
import { matchesPath, type Pattern, rewriteAt, valuesAt } from "../objects/pattern.js";
import { secretsOf } from "../objects/secrecy.js";
import type { Field, FieldChange } from "../plan/plan.js";
import { allocatedIn, CONTROLLER_ANNOTATIONS } from "../rules/carry-over.js";
import { classOf } from "../rules/managers.js";
import { sparesAdditions } from "./atomic.js";
import { type DecidedField, MARKS } from "./decide.js";
import { LAST_APPLIED_PATH } from "./last-applied.js";
import type { Ownership } from "./managers.js";

const UNSEEN = [...MARKS, ...CONTROLLER_ANNOTATIONS.map((key) => ["metadata", "annotations", key])];

export function changesBetween({ observed, live }: Ownership, after: KubeObject): Difference[] {
  const side = (object: KubeObject) => ({
    value: { ...contentOf(object, observed.resource), apiVersion: undefined },
    shares: sharesOf(object),
  });
  return differences(side(live), side(after));
}

/** What people see of the differences: no marks, no secret value, no made-up allocation. */
export function fieldChanges(
  found: readonly Difference[],
  proposal: Ownership & { readonly liveOnly?: readonly DecidedField[] },
  result: KubeObject,
  volatileFields: readonly Difference[] = [],
): FieldChange[] {
  const { observed, live, policy } = proposal;
  const unseen = policy.usesLastApplied ? [...UNSEEN, LAST_APPLIED_PATH] : UNSEEN;
  const secrecy = secrecyOf([observed.manifest, live, result], observed.masked);
  const fields = found
    .filter(({ path }) => !unseen.some((pattern) => matchesPath(pattern, path)))
    .map((difference): FieldChange => {
      const { path, before, after, reordered } = difference;
      const assigned = volatileFields.includes(difference) || undefined;
      const whose = assigned ? { assigned } : attribution(difference, proposal, result);
      const visible = startsWith(path, LAST_APPLIED_PATH) ? path : secrecy(path);
      if (!visible) {
        const field = {
          path: pathText(path),
          segments: path,
          before,
          after: assigned ? undefined : after,
          reordered,
          ...whose,
        };
        return withoutAllocations(field, proposal);
      }
      const whole = visible.length === path.length;
      const effect =
        whole && before === undefined ? "added" : whole && after === undefined ? "removed" : "changed";
      return { path: pathText(visible), segments: visible, sensitive: true, effect, ...whose };
    });
  return distinct(fields);
}

/**
 * Tells whether a place in these objects touches a secret, and if so how much of its path may be
 * shown: a list item's key is a value too.
 */
export function secrecyOf(
  versions: readonly KubeObject[],
  masked: readonly Pattern[],
): (path: Path) => Path | undefined {
  const secrets = secretsOf(versions, masked);
  if (secrets.length === 0) return () => undefined;
  const pairs = versions.map((object) => [object, rewriteAt(object, secrets, () => null)] as const);
  const differs = (path: Path): boolean =>
    pairs.some(([real, hidden]) => !equal(valueAt(real, path), valueAt(hidden, path)));
  const isLost = (path: Path): boolean =>
    pairs.some(([real, hidden]) => valueAt(real, path) !== undefined && valueAt(hidden, path) == null);
  return (path) => {
    if (!differs(path)) return undefined;
    const cut = path.findIndex((segment, index) => isObject(segment) && isLost(path.slice(0, index + 1)));
    return cut < 0 ? path : path.slice(0, cut);
  };
}

/** Paths that were cut short can coincide. A conflict among them stands for all. */
export function distinct<T extends Field & { conflict?: true }>(fields: readonly T[]): T[] {
  const byPath = new Map<string, T>();
  for (const field of fields) if (!byPath.get(field.path)?.conflict) byPath.set(field.path, field);
  return [...byPath.values()];
}

function attribution(
  difference: Difference,
  proposal: Ownership & { readonly liveOnly?: readonly DecidedField[] },
  after: KubeObject,
): Partial<FieldChange> {
  const { path, before, owners } = difference;
  const { observed, live, policy, isForeign, clientSide } = proposal;
  if (policy.atomicValues !== "replace" && owners.every(isForeign) && sparesAdditions(difference, proposal))
    return {};
  const successor = (entry: ManagedFieldsEntry) => entriesOf(after).find((each) => sameEntry(each, entry));
  // An entry at another API version names its fields differently, so only its shrinking shows.
  const lostElsewhere = (entry: ManagedFieldsEntry): boolean =>
    entry.apiVersion !== live.apiVersion && !equal(entry.fieldsV1, successor(entry)?.fieldsV1);
  // The server sees no conflict between `data` and `stringData`.
  const loses = (entry: ManagedFieldsEntry): boolean =>
    reach(successor(entry), path) < reach(entry, path) ||
    (ownsStringData(entry) && before !== undefined && policy.protectsSecretValues === true);
  const isOverwritten = (entry: ManagedFieldsEntry): boolean => {
    const depth =
      policy.endsClientSideApply === "after-conflicts" &&
      clientSide.includes(entry) &&
      ownedDepth(entry, path);
    if (!depth || valueAt(observed.manifest, path.slice(0, depth)) === undefined) return false;
    return before !== undefined || loses(entry);
  };
  const loser =
    policy.mode === "merge" &&
    (owners.filter(isForeign).find(loses) ??
      owners.find(isOverwritten) ??
      (owners.length === 0 && entriesOf(live).filter(isForeign).find(lostElsewhere)));
  const goesWithSection = (field: DecidedField) =>
    field.inDroppedSection && difference.after === undefined && startsWith(field.path, path);
  if (loser && !proposal.liveOnly?.some(goesWithSection))
    return { manager: loser.manager, time: loser.time, conflict: true };
  // Whoever stated an empty map seems to own all that is added to it.
  if (policy.mode === "merge" && before === undefined) return {};
  const other = owners.find((entry) => entry.manager !== policy.manager && classOf(entry) !== "nobody");
  return other ? { manager: other.manager, time: other.time } : {};
}

function withoutAllocations(field: FieldChange, { observed, live }: Ownership): FieldChange {
  const patterns = allocatedIn(live).filter((pattern) =>
    matchesPath(pattern.slice(0, field.segments.length), field.segments),
  );
  if (patterns.length === 0 || field.after === undefined || field.reordered) return field;
  const real = [live, observed.manifest].flatMap((object) => valuesAt(object, allocatedIn(live))).flat();
  const isMadeUp = (value: Json): boolean => (isList(value) ? value.some(isMadeUp) : !real.includes(value));
  const inner = patterns.map((pattern) => ["after", ...pattern.slice(field.segments.length)]);
  const { after } = rewriteAt({ after: field.after }, inner, (value) =>
    isMadeUp(value) ? undefined : value,
  );
  return after === undefined ? { ...field, after, assigned: true } : { ...field, after };
}
