import { groupBy } from "../collections.js";
import type { Wave } from "../graph/order.js";
import { groupKind, type KubeObject, keyOf, type Ref, refOf } from "../objects/object.js";
import type { PlannedObject, PlannedPrune } from "../plan/change.js";
import type { EffectType } from "../plan/plan.js";
import type { Refusal } from "../rules/refusals.js";
import { covers, type Finding, placeOf, type Read, type Transition } from "./effect.js";

export interface PodRefusal extends Refusal {
  /** The message without the workload's sensitive values. */
  readonly shown: string;
  /** The policy looks at who asks, so the workload's controller may get another answer than the user did. */
  readonly personal?: boolean;
}

/** What the cluster has told beyond the plan itself. */
export interface Answers {
  /** Only the lists that could be had. */
  readonly lists: readonly { readonly read: Read; readonly items: readonly KubeObject[] }[];
  /** The refusal of a pod, by the key of its workload. */
  readonly refusals: ReadonlyMap<string, PodRefusal>;
  /** An accepted pod as admission has changed it, by the key of its workload. */
  readonly admitted?: ReadonlyMap<string, KubeObject>;
}

export interface EffectInput {
  readonly objects: readonly PlannedObject[];
  readonly prunes: readonly PlannedPrune[];
  /** The live objects that the input or the record names, by key. */
  readonly live: ReadonlyMap<string, KubeObject>;
  readonly waves: ReadonlyMap<string, Wave>;
  /** Objects that the input makes without their being in the plan. */
  readonly hooks: readonly KubeObject[];
  /** The keys of the prunes that go ahead only if nothing in their namespace uses them. */
  readonly holdable?: ReadonlySet<string>;
}

/** The cluster before and after a plan, as far as it has been read. */
export class EffectContext {
  /** The objects that are created, deleted, or changed in a field. */
  readonly changed: readonly Transition[];
  /** Every known object, whatever its kind. */
  readonly all: readonly Transition[];
  readonly input: EffectInput;
  readonly refusals: Answers["refusals"];
  readonly admitted: ReadonlyMap<string, KubeObject>;
  readonly #objects = new Map<string, Transition>();
  readonly #places: ReadonlyMap<string, readonly Transition[]>;
  readonly #reads: ReadonlyMap<string, readonly Read[]>;

  constructor(input: EffectInput, { lists, refusals, admitted = new Map() }: Answers) {
    const stays = (key: string, live: KubeObject): void => {
      const before = live.metadata.deletionTimestamp ? undefined : live;
      this.#objects.set(key, { key, ref: refOf(live), before, after: before });
    };
    // A whole object takes the place of its metadata.
    const ordered = lists.toSorted((a, b) => Number(!a.read.metadataOnly) - Number(!b.read.metadataOnly));
    for (const item of ordered.flatMap(({ items }) => items)) stays(keyOf(refOf(item)), item);
    this.#reads = groupBy(
      lists.map(({ read }) => read),
      placeOf,
    );
    for (const [key, live] of input.live) stays(key, live);
    const changed: Transition[] = [];
    for (const planned of [...input.objects, ...input.prunes]) {
      const { key, ref } = planned;
      // The pods of a StatefulSet whose growth was interrupted run on without it.
      const before = planned.live ?? ("aroundPods" in planned ? planned.aroundPods : undefined);
      const after = "after" in planned ? planned.after : planned.action === "delete" ? undefined : before;
      const object = { key, ref, before, after, planned };
      this.#objects.set(key, object);
      // An update without fields only adopts the object.
      if (planned.action === "update" ? planned.fields.length > 0 : after !== before) changed.push(object);
    }
    this.changed = changed;
    this.all = [...this.#objects.values()];
    this.input = input;
    this.refusals = refusals;
    this.admitted = admitted;
    this.#places = groupBy(this.all, ({ ref }) => placeOf({ ...ref, kind: groupKind(ref) }));
  }

  get(ref: Ref): Transition | undefined {
    return this.#objects.get(keyOf(ref));
  }

  /** The known objects of these kinds in a namespace. */
  within(namespace: string, ...kinds: readonly string[]): readonly Transition[] {
    return kinds.flatMap((kind) => this.#places.get(placeOf({ kind, namespace })) ?? []);
  }

  changedOf(...kinds: readonly string[]): Transition[] {
    return this.changed.filter(({ ref }) => kinds.includes(groupKind(ref)));
  }

  namespaceNamed(name: string): Transition | undefined {
    return this.get({ group: "", kind: "Namespace", namespace: "", name });
  }

  /** Whether the plan creates the namespace, which then holds nothing to read. */
  isNew(namespace: string): boolean {
    return this.namespaceNamed(namespace)?.planned?.action === "create";
  }

  /** Whether `within` has everything that this list would give. */
  knows(read: Read): boolean {
    return (
      this.isNew(read.namespace) || (this.#reads.get(placeOf(read)) ?? []).some((list) => covers(list, read))
    );
  }
}

export interface EffectRule {
  readonly type: EffectType;
  /** The lists that these changes call for. It is asked again once they are read, and may then name more. */
  reads?(context: EffectContext): Read[];
  find(context: EffectContext): Finding[];
}
