// What was generated together: one value in several places, a certificate and its key, a password and its hash.
import { hash } from "node:crypto";
import { groupBy, unique } from "../collections.js";
import { bcryptLike, isHashOf, passwordOf } from "./bcrypt.js";
import { pairsAmong, plainPem } from "./certificates.js";
import type { Part } from "./template.js";
import type { GeneratedValue, Rendered } from "./values.js";

/** One part of one value. */
export interface Use {
  readonly value: GeneratedValue;
  readonly part: Part;
  readonly live: string | undefined;
}

/** What one call of a function such as `randAlphaNum` returned, with every place that has it. */
export type Variable = readonly [Use, ...Use[]];

interface Derivation {
  readonly from: Variable;
  derive(text: string): string;
}

/** Shorter texts are alike by chance. */
const SHORTEST_SHARED = 4;
const DIGESTS = ["sha256", "sha1", "sha512"];

export function variablesOf(values: readonly GeneratedValue[]): Variable[] {
  const uses = values.flatMap((value) =>
    value.template.parts.map((part, k): Use => ({ value, part, live: value.liveParts?.[k] })),
  );
  const identity = ({ part }: Use): Part | string =>
    part.form === "time" || part.text.length < SHORTEST_SHARED ? part : plainPem(part.text);
  return [...groupBy(uses, identity).values()];
}

/** The value that the cluster has for a variable. Where its uses disagree, a Secret is believed. */
export function liveValueOf(variable: Variable): string | undefined {
  const rank = ({ value }: Use): number => (value.owner.behind ? 2 : 0) + (value.sensitive ? 0 : 1);
  return variable.filter(({ live }) => live !== undefined).sort((a, b) => rank(a) - rank(b))[0]?.live;
}

export const freshValueOf = ([{ part }]: Variable): string => part.text;

function byText(variables: readonly Variable[], form: Part["form"]): Map<string, Variable> {
  return new Map(
    variables.filter(([{ part }]) => part.form === form).map((each) => [freshValueOf(each), each]),
  );
}

/** Everything that the pairs lead to from the given variables. */
export function spread(from: readonly Variable[], pairs: readonly (readonly Variable[])[]): Set<Variable> {
  const reached = new Set(from);
  const byMember = groupBy(
    pairs.flatMap((pair) => pair.map((member) => ({ member, pair }))),
    ({ member }) => member,
  );
  for (const variable of reached)
    for (const { pair } of byMember.get(variable) ?? []) for (const other of pair) reached.add(other);
  return reached;
}

export function certificatePairs(variables: readonly Variable[]): Variable[][] {
  const pems = byText(variables, "pem");
  return pairsAmong([...pems.keys()]).map((pair) =>
    pair.map((pem) => pems.get(pem)).filter((each) => each !== undefined),
  );
}

/**
 * A run that failed half-way has replaced a certificate, but not the one that goes with it. A `starting` hook's
 * certificate may not fit either, if it was generated while the hook did not run.
 */
export function isTorn(pair: readonly Variable[], starting: readonly Rendered[]): boolean {
  const mayDiffer = pair.flat().some(({ value: { owner } }) => owner.behind || starting.includes(owner));
  return mayDiffer && pairsAmong(pair.map((each) => liveValueOf(each) ?? "")).length === 0;
}

export interface Hashes {
  /** The variables that are the hash of another. */
  readonly derived: ReadonlyMap<Variable, Derivation>;
  /** The hashes of a password that is not generated, and that the cluster has for another password. */
  readonly outdated: readonly Variable[];
}

export function hashesAmong(variables: readonly Variable[], passwords: () => readonly string[]): Hashes {
  const derived = new Map<Variable, Derivation>();
  const digests = byText(variables, "digest");
  for (const from of digests.size > 0 ? variables : []) {
    for (const algorithm of DIGESTS) {
      const digest = digests.get(hash(algorithm, freshValueOf(from)));
      if (digest) derived.set(digest, { from, derive: (text) => hash(algorithm, text) });
    }
  }
  const outdated: Variable[] = [];
  const generated = new Map(
    (["text", "uuid", "digest"] as const).flatMap((form) => [...byText(variables, form)]),
  );
  for (const [fresh, variable] of byText(variables, "bcrypt")) {
    const password = passwordOf(
      fresh,
      unique([...passwords().slice(0, 8), ...generated.keys(), ...passwords()]),
    );
    if (password === undefined) continue;
    const from = generated.get(password);
    if (from) derived.set(variable, { from, derive: (text) => bcryptLike(fresh, text) ?? fresh });
    else if (!isHashOf(liveValueOf(variable) ?? "", password)) outdated.push(variable);
  }
  return { derived, outdated };
}
