// Which member holds what a write needs, such as a node port, a host or a place in a quota, and gives it up in this run.

import { groupBy, unique } from "../collections.js";
import { entries, isList, isObject, type Json } from "../objects/json.js";
import { LAST_APPLIED, MEMBER } from "../objects/marks.js";
import { describe, groupKind, type KubeObject, type Ref } from "../objects/object.js";
import type { Deferral, Observed } from "../plan/change.js";
import { allocationsOf } from "../rules/carry-over.js";
import { isContainer } from "../rules/kinds.js";
import { keepMarker } from "../rules/markers.js";
import { mentions, type Refusal, saysTaken } from "../rules/refusals.js";
import { type Draft, namesOf } from "./draft.js";

/** A member that the run deletes or updates. `after` is missing if it is deleted. */
export interface Occupant {
  readonly key: string;
  readonly ref: Ref;
  readonly live: KubeObject;
  readonly after?: KubeObject;
}

interface Value {
  /** The fields that lead to it, without list indexes. */
  readonly path: string;
  readonly text: string;
}

const HOST = /(host|hosts|hostnames?|domains?|fqdn|dnsNames)$/i;

export function possibleOccupants(draft: Draft): Occupant[] {
  // A Namespace or CRD takes along what could not be put back.
  const deleted = draft.deletes.filter(({ live }) => !isContainer(live));
  const updated = draft.observed.flatMap(({ key, ref, live, manifest }) =>
    live && draft.changes(key)
      ? { key, ref, live, after: draft.refusals.has(key) ? manifest : draft.write(key)?.after }
      : [],
  );
  return [...deleted.map(({ key, ref, live }) => ({ key, ref, live })), ...updated];
}

/** The occupants of the addresses and ports that the object asks for. */
export function allocationOccupants({ key, manifest }: Observed, occupants: readonly Occupant[]): Occupant[] {
  const requested = allocationsOf(manifest);
  if (requested.length === 0) return [];
  return occupants.filter(({ key: other, live, after }) => {
    const kept = after ? allocationsOf(after) : [];
    return (
      other !== key && allocationsOf(live).some((value) => requested.includes(value) && !kept.includes(value))
    );
  });
}

/** Those that have an address or a port, unless two objects ask for it: then no delete lets both be written. */
export function allocatingAmong(occupants: readonly Occupant[], { observed }: Draft): Occupant[] {
  const allocating = occupants.filter(({ live }) => allocationsOf(live).length > 0);
  if (allocating.length === 0) return [];
  const requests = groupBy(
    observed.flatMap(({ manifest }) => unique(allocationsOf(manifest))),
    (value) => value,
  );
  return allocating.filter(({ live }) => allocationsOf(live).every((value) => !requests.get(value)?.[1]));
}

function valuesIn(object: KubeObject): Value[] {
  const walk = (node: Json | undefined, path: string): Value[] => {
    if (isList(node)) return node.flatMap((item) => walk(item, path));
    if (isObject(node)) return entries(node).flatMap(([key, value]) => walk(value, `${path}.${key}`));
    return node === undefined || node === null ? [] : [{ path, text: String(node) }];
  };
  const { apiVersion: _version, kind: _kind, metadata, status: _status, ...content } = object;
  const { [MEMBER]: _mark, [LAST_APPLIED]: _copy, ...annotations } = metadata.annotations ?? {};
  return walk({ ...content, annotations }, "");
}

const texts = new WeakMap<KubeObject, ReadonlySet<string>>();

function textsIn(object: KubeObject): ReadonlySet<string> {
  const found = texts.get(object) ?? new Set(valuesIn(object).map(({ text }) => text));
  texts.set(object, found);
  return found;
}

/** Those of the values that the occupant has now, and will not have. */
function givenUp(values: readonly Value[], { live, after }: Occupant): Value[] {
  const [now, later] = [live, after].map((each) => each && textsIn(each));
  return values.filter(({ text }) => now?.has(text) && !later?.has(text));
}

/** The occupants that admission's words point to: by their name, or by a value that they share with the object. */
export function namedOccupants(
  observed: Observed,
  refusal: Refusal,
  occupants: readonly Occupant[],
): Occupant[] {
  if (!saysTaken(refusal)) return [];
  const values = valuesIn(observed.manifest);
  const others = occupants.filter(({ key }) => key !== observed.key);
  const named = others.filter(
    (each) =>
      each.ref.name !== observed.ref.name &&
      mentions(refusal, each.ref.name) &&
      givenUp(values, each).length > 0,
  );
  const quoted = values.filter(
    ({ text }) => /\w[.-]\w/.test(text) && text !== observed.ref.name && mentions(refusal, text),
  );
  const contested = quoted.length > 0 ? quoted : values.filter(({ path }) => HOST.test(path));
  const alike = others.filter(({ ref }) => groupKind(ref) === groupKind(observed.ref));
  if (named.length === 0 && !alike.some((each) => givenUp(contested, each).length > 0)) return [];
  // Admission stops at the first value that is taken, and the others at that path may have occupants too.
  const paths = new Set(contested.map(({ path }) => path));
  const beside = values.filter(({ path }) => paths.has(path));
  const sharing = alike.filter((each) => givenUp(beside, each).length > 0);
  const sameKind = named.filter((each) => alike.includes(each));
  return unique([...(sameKind.length + sharing.length > 0 ? sameKind : named), ...sharing]);
}

/** The members of the object's kind that could be occupants, those that give up most of its values first. */
export function likelyOccupants(
  { key, ref, manifest }: Observed,
  occupants: readonly Occupant[],
): Occupant[] {
  const values = valuesIn(manifest);
  return occupants
    .filter((each) => each.key !== key && groupKind(each.ref) === groupKind(ref))
    .map((occupant) => ({ occupant, shared: givenUp(values, occupant).length }))
    .filter(({ occupant, shared }) => shared > 0 || !occupant.after)
    .sort((a, b) => b.shared - a.shared)
    .map(({ occupant }) => occupant);
}

export function pastOccupants({ ref }: Observed, occupants: readonly Occupant[], what: string): Deferral {
  const reason = `it holds ${what} that ${describe(ref)} needs`;
  return {
    reason: `needs ${what} that ${namesOf(occupants)} ${occupants.length > 1 ? "hold" : "holds"}`,
    after: occupants.filter(({ after }) => after).map(({ key }) => key),
    deletes: occupants.filter(({ after }) => !after).map(({ key }) => ({ key, reason, interrupts: true })),
    turn: "own",
  };
}

/** The way past occupants, and past whatever else refuses the same write. */
export function pastBoth(occupants: Deferral, other: Deferral | undefined): Deferral {
  if (!other) return occupants;
  const reason = `${occupants.reason}; ${other.reason}`;
  if (other.backend) return { ...occupants, reason, also: other };
  const { after = [], deletes = [] } = occupants;
  return {
    ...other,
    reason,
    after: [...after, ...(other.after ?? [])],
    deletes: [...deletes, ...(other.deletes ?? [])],
  };
}

/** Where updates wait for each other, as when two Services swap ports, one object is deleted first and created again. */
export function withoutCycles(given: ReadonlyMap<string, Deferral>, draft: Draft): Map<string, Deferral> {
  const deferrals = new Map(given);
  const [open, closed] = [new Set<string>(), new Set<string>()];
  const visit = (key: string): void => {
    const deferral = deferrals.get(key);
    if (!deferral || deferral.backend || closed.has(key)) return;
    open.add(key);
    const { after = [], deletes = [] } = deferral;
    const cyclic = after.filter((each) => {
      const live = draft.get(each)?.live;
      return open.has(each) && live && !keepMarker(live) && !isContainer(live);
    });
    const reason = `it and ${namesOf([draft.get(key) ?? []].flat())} each hold what the other needs`;
    const ahead = after.filter((each) => !open.has(each));
    const more = cyclic.map((each) => ({ key: each, reason, interrupts: true }));
    deferrals.set(key, { ...deferral, after: ahead, deletes: [...deletes, ...more] });
    for (const each of ahead) visit(each);
    open.delete(key);
    closed.add(key);
  };
  // In the order of the files, so that a plan that is made again recreates the same object.
  for (const { key } of draft.observed) visit(key);
  return deferrals;
}
