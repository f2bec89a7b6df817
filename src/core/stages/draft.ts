import type { Policy } from "../fields/policy.js";
import { predict } from "../fields/predict.js";
import { applyConfiguration } from "../fields/propose.js";
import { Graph } from "../graph/graph.js";
import { FIRST_WAVE, PLAIN, type Wave } from "../graph/order.js";
import { describe, keyOf, type Ref } from "../objects/object.js";
import {
  BY_SERVER,
  type Deferral,
  type DeleteFirst,
  deferredBy,
  isWrite,
  type Observed,
  type PlannedObject,
  type PlannedPrune,
  type PlannedWrite,
} from "../plan/change.js";
import { ADMISSION_GROUP } from "../rules/kinds.js";
import type { Refusal } from "../rules/refusals.js";

const CALLING_GROUPS = [ADMISSION_GROUP, "apiextensions.k8s.io", "apiregistration.k8s.io"];

/** A plan after its first dry-runs, in which a way is looked for past what the server has refused. */
export class Draft {
  readonly graph: Graph<Observed>;
  /** The prunes that delete. */
  readonly deletes: readonly PlannedPrune[];
  /** The objects of the groups in which webhooks, CRDs and APIServices are. */
  readonly callers: readonly (Observed | PlannedPrune)[];
  /** The keys of the workloads that the server accepts, while a webhook that is down refuses their pods. */
  readonly withoutPods = new Set<string>();
  readonly #memo = new Map<string, readonly Observed[]>();
  readonly #observed: ReadonlyMap<string, Observed>;
  readonly #planned: ReadonlyMap<string, PlannedObject>;

  constructor(
    readonly observed: readonly Observed[],
    objects: readonly PlannedObject[],
    prunes: readonly PlannedPrune[],
    /** What the server has refused, by key. */
    readonly refusals: ReadonlyMap<string, Refusal>,
    readonly waves: ReadonlyMap<string, Wave>,
  ) {
    this.graph = new Graph(observed);
    this.deletes = prunes.filter(({ action }) => action === "delete");
    this.callers = [...observed, ...this.deletes].filter(({ ref }) => CALLING_GROUPS.includes(ref.group));
    this.#observed = new Map(observed.map((each) => [each.key, each]));
    this.#planned = new Map(objects.map((each) => [each.key, each]));
  }

  /** Thousands of objects can be refused for one cause, and each would go through the whole plan. */
  once(question: string, answer: () => readonly Observed[]): readonly Observed[] {
    const found = this.#memo.get(question) ?? answer();
    this.#memo.set(question, found);
    return found;
  }

  get(key: string): Observed | undefined {
    return this.#observed.get(key);
  }

  /** The object's write, unless it needs none or the server has refused it for no known cause. */
  write(key: string): PlannedWrite | undefined {
    const planned = this.#planned.get(key);
    return planned && isWrite(planned) ? planned : undefined;
  }

  /** Whether the object is written, or would be if the server let it. */
  changes(key: string): boolean {
    return this.write(key) !== undefined || this.refusals.has(key);
  }

  /** What the annotations put before the object: what it depends on at any depth, or else the earlier waves. */
  before({ key }: Observed, counts: (each: Observed) => boolean): Observed[] {
    const dependencies = this.dependenciesOf([key]).filter(counts);
    if (dependencies.length > 0) return dependencies;
    const waveOf = (each: string): number => (this.waves.get(each) ?? PLAIN).wave;
    const isEarlier = (each: Observed): boolean =>
      waveOf(each.key) !== FIRST_WAVE && waveOf(each.key) < waveOf(key);
    return this.once(`before ${waveOf(key)}`, () => this.observed.filter(isEarlier)).filter(counts);
  }

  dependenciesOf(keys: readonly string[]): Observed[] {
    const direct = (key: string): string[] => (this.waves.get(key) ?? PLAIN).dependsOn.map(keyOf);
    const found = new Set(keys.flatMap(direct));
    for (const key of found) for (const next of direct(key)) found.add(next);
    return [...found].flatMap((key) => this.get(key) ?? []);
  }
}

/** `A and B`, or `A and 4 more`. */
export function namesOf(objects: readonly { readonly ref: Ref }[]): string {
  const names = objects.map(({ ref }) => describe(ref));
  return names.length > 2 ? `${names[0]} and ${names.length - 1} more` : names.join(" and ");
}

/** The change of an object that the server will judge later, as far as it can be told now. */
export function deferred(
  observed: Observed,
  deferral: Deferral,
  policy: Policy,
  needs?: readonly string[],
): PlannedObject {
  const change = predict(observed, policy, deferredBy(deferral));
  // With needs, even none, an object that seems unchanged is not recorded as checked.
  return isWrite(change) ? { ...change, needs, deferral } : { ...change, needs: needs ?? [] };
}

/** The deletes that the deferrals ask for, by key. A delete needs consent if any of them says so. */
export function deletesFirst(deferrals: readonly (Deferral | undefined)[]): Map<string, DeleteFirst> {
  const all = deferrals.flatMap((deferral) => [
    ...(deferral?.deletes ?? []),
    ...(deferral?.also?.deletes ?? []),
  ]);
  return new Map(
    all.toSorted((a, b) => Number(a.interrupts) - Number(b.interrupts)).map((each) => [each.key, each]),
  );
}

/** An object that stays in the files and has to go for a while is recreated. */
export function recreatedFirst(change: PlannedObject, first: DeleteFirst, policy: Policy): PlannedObject {
  const { live } = change;
  if (!live) return change;
  const body = applyConfiguration(change, policy);
  const write = { method: "apply", body, applied: body } as const;
  const after = isWrite(change) ? change.after : live;
  const verification = first.returnsAfter ? BY_SERVER : change.verification;
  return { ...change, action: "recreate", reason: first.reason, write, after, verification, first };
}

export function prunedFirst(prune: PlannedPrune, first: DeleteFirst): PlannedPrune {
  return { ...prune, first, reason: `${prune.reason}; goes first, because ${first.reason}` };
}

/** Marks the deletes that these further deferrals ask for. */
export function prunedFirstFor(
  deferrals: readonly Deferral[],
  prunes: readonly PlannedPrune[],
): PlannedPrune[] {
  const firsts = deletesFirst(deferrals);
  return prunes.map((prune) => {
    const first = firsts.get(prune.key);
    return first && !prune.first && prune.action === "delete" ? prunedFirst(prune, first) : prune;
  });
}
