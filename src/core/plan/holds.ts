// A member that has left the files is held while something that stays uses it.

import { groupBy, uniqueBy } from "../collections.js";
import { CASCADE_EDGES, Graph } from "../graph/graph.js";
import { allowancesOf } from "../guards/allow.js";
import { inUse } from "../guards/in-use.js";
import { groupKind, groupOf, type KubeObject, keyOf, kindOf, refOf } from "../objects/object.js";
import { healthOf } from "../rules/readiness.js";
import { hasPods, isActiveUser, isReplicaSet, replacesItsPods } from "../rules/rollouts.js";
import { deletedBy, isWrite, type PlannedObject, type PlannedPrune } from "./change.js";
import type { Planning } from "./request.js";

/** The objects that were listed because they may use what a plan deletes, with their owners. */
export interface Surroundings {
  readonly objects: readonly KubeObject[];
  /** The kinds that were listed in full, so that an absent owner of one is gone. */
  readonly complete: ReadonlySet<string>;
  /** Pods could not be listed, so a workload's live template has to stand for them. */
  readonly podsUnseen: boolean;
}

export interface Usage {
  readonly objects: readonly PlannedObject[];
  readonly prunes: readonly PlannedPrune[];
  /** What the input holds and what stays in the stack. */
  readonly staying: readonly KubeObject[];
  readonly surroundings: Surroundings;
}

export interface HeldPrune extends PlannedPrune {
  readonly users: readonly KubeObject[];
}

export interface Holds {
  /** The prunes that go ahead. */
  readonly prunes: readonly PlannedPrune[];
  readonly held: readonly HeldPrune[];
  /** The users of what cannot be held, by key: it is deleted with its stack, or to make way for a write. */
  readonly users: ReadonlyMap<string, readonly KubeObject[]>;
}

const keyOfObject = (object: KubeObject): string => keyOf(refOf(object));

/** The members that the plan deletes, unless `--allow in-use` covers them. */
export function holdable(prunes: readonly PlannedPrune[], { options, entries }: Planning): PlannedPrune[] {
  const members = prunes.filter(
    ({ action, key, live }) => action === "delete" && entries.has(key) && !live.metadata.deletionTimestamp,
  );
  if (members.length === 0) return [];
  const allowances = allowancesOf(options.allow ?? [], members);
  return members.filter((prune) => !allowances.covers(inUse, prune));
}

export function holdPrunes(usage: Usage, planning: Planning): Holds {
  const { request } = planning;
  const targets = holdable(usage.prunes, planning);
  if (targets.length === 0) return { prunes: usage.prunes, held: [], users: new Map() };
  if (request.after === "delete-record")
    return { prunes: usage.prunes, held: [], users: new UserSearch(usage, targets).direct() };
  const inTheWay = new Set(
    usage.objects.filter(isWrite).flatMap(({ deferral }) => deferral?.deletes?.map(({ key }) => key) ?? []),
  );
  const searchFor = (early: boolean) =>
    new UserSearch(
      usage,
      targets.filter(({ key }) => inTheWay.has(key) === early),
    );
  const search = searchFor(false);
  const now = search.held(() => true);
  const later = request.waits && now.size > 0 ? search.held((user) => !search.leavesWithRollout(user)) : now;
  return {
    prunes: usage.prunes
      .filter(({ key }) => !later.has(key))
      .map((prune) =>
        now.has(prune.key)
          ? { ...prune, reason: `${prune.reason}; goes after the old pods that use it` }
          : prune,
      ),
    held: usage.prunes.flatMap((prune) => {
      const users = later.get(prune.key);
      return users ? { ...prune, users } : [];
    }),
    users: inTheWay.size > 0 ? searchFor(true).direct() : new Map(),
  };
}

/** Finds what still uses the `targets` once a plan has run. */
class UserSearch {
  readonly #usage: Usage;
  readonly #desired: ReadonlyMap<string, PlannedObject>;
  readonly #owners: Graph<KubeObject>;
  readonly #targets: Graph<KubeObject>;
  /** The users that stay whatever is deleted, and those that may go with an owner or a Namespace. */
  readonly #certain: { user: KubeObject; uses: KubeObject[] }[];
  readonly #others: { user: KubeObject; uses: KubeObject[] }[];
  readonly #oldTemplates: ReadonlySet<KubeObject>;

  constructor(usage: Usage, targets: readonly PlannedPrune[]) {
    const { objects, prunes, staying, surroundings } = usage;
    this.#usage = usage;
    this.#desired = new Map(objects.map((each) => [each.key, each]));
    this.#targets = new Graph(targets.map(({ live }) => live));
    const known = [
      ...surroundings.objects,
      ...staying,
      ...[...objects, ...prunes].flatMap(({ live }) => live ?? []),
    ];
    this.#owners = new Graph(uniqueBy(known, ({ metadata }) => metadata.uid));
    this.#oldTemplates = new Set(
      objects.flatMap(({ action, live }) =>
        surroundings.podsUnseen && action === "update" && live && hasPods(live) ? live : [],
      ),
    );

    const using = (users: readonly KubeObject[]) =>
      users
        .map((user) => ({ user, uses: this.#targets.targets(user, "reference") }))
        .filter(({ uses }) => uses.length > 0);
    const planned = new Set([...objects, ...prunes].map(({ key }) => key));
    const isUnplanned = (object: KubeObject): boolean => !planned.has(keyOfObject(object));
    this.#certain = using([
      ...objects.map((each) => (isWrite(each) ? each.after : (each.live ?? each.manifest))),
      ...prunes.filter(({ action }) => action === "untrack").map(({ live }) => live),
      ...staying.filter(isUnplanned),
      ...this.#oldTemplates,
    ]);
    this.#others = using(surroundings.objects.filter((each) => isActiveUser(each) && isUnplanned(each)));
  }

  /** The users of each target, by its key, if everything but the prunes with the keys in `held` is deleted. */
  #usersOf(
    held: ReadonlyMap<string, unknown>,
    counts: (user: KubeObject) => boolean,
  ): Map<string, KubeObject[]> {
    const { objects, prunes, surroundings } = this.#usage;
    const changes = [...objects.filter(isWrite), ...prunes.filter(({ key }) => !held.has(key))];
    const goes = this.#owners.deletedWith(
      new Set(changes.flatMap((each) => deletedBy(each) ?? [])),
      ({ apiVersion, kind }) => surroundings.complete.has(groupKind({ group: groupOf(apiVersion), kind })),
    );
    const pairs = [...this.#certain, ...this.#others.filter(({ user }) => !goes(user))]
      .filter(({ user }) => counts(user))
      .flatMap(({ user, uses }) => uses.map((target) => ({ user, key: keyOfObject(target) })));
    const groups = [...groupBy(pairs, ({ key }) => key)];
    return new Map(groups.map(([key, group]) => [key, group.map(({ user }) => user)]));
  }

  direct(): Map<string, KubeObject[]> {
    return this.#named(this.#usersOf(new Map(), () => true));
  }

  /** A held object stays, so it holds what it uses, and the Namespace, CRD or owner that would take it along. */
  held(counts: (user: KubeObject) => boolean): Map<string, KubeObject[]> {
    const deletes = this.#usage.prunes.filter(({ action }) => action === "delete");
    const lives = new Map(deletes.map(({ key, live }) => [key, live]));
    const containers = new Graph([...lives.values()]);
    // What a held object owns stays too, and may hold more.
    for (let held = new Map<string, KubeObject[]>(); ; ) {
      const found = this.#usersOf(held, counts);
      for (const key of found.keys()) {
        const user = lives.get(key);
        if (!user) continue;
        for (const target of [
          ...this.#targets.targets(user, "reference"),
          ...containers.targets(user, ...CASCADE_EDGES),
        ]) {
          const users = found.get(keyOfObject(target)) ?? [];
          if (target !== user) users.push(user);
          found.set(keyOfObject(target), users);
        }
      }
      if (found.size === held.size) return this.#named(found);
      held = found;
    }
  }

  /** The object's owner, or that owner's if it is a ReplicaSet. */
  #workloadOf(object: KubeObject): KubeObject | undefined {
    const [owner] = this.#owners.targets(object, "owner");
    return (owner && isReplicaSet(owner) && this.#owners.targets(owner, "owner")[0]) || owner;
  }

  /** Whether it belongs to an old revision that is gone once the desired objects are ready. */
  leavesWithRollout(user: KubeObject): boolean {
    const isPod = kindOf(user) === "Pod";
    if (isPod && user.metadata.deletionTimestamp) return true;
    const workload = this.#oldTemplates.has(user)
      ? user
      : (isPod || isReplicaSet(user)) && this.#workloadOf(user);
    const desired = workload && this.#desired.get(keyOfObject(workload));
    if (!workload || !desired) return false;
    if (isWrite(desired)) return replacesItsPods(desired.after);
    return replacesItsPods(workload) && healthOf(workload).state !== "ready";
  }

  /** Each user once. A workload stands for its ReplicaSets and pods, and pods stand for an old ReplicaSet. */
  #named(found: ReadonlyMap<string, KubeObject[]>): Map<string, KubeObject[]> {
    const named = (all: readonly KubeObject[]): KubeObject[] => {
      const users = new Map(all.map((user) => [keyOfObject(user), user]));
      const owners = new Set(all.flatMap((user) => this.#owners.targets(user, "owner")));
      return [...users.values()].filter((user) => {
        const workload = this.#workloadOf(user);
        const isOwnedReplicaSet = isReplicaSet(user) && workload !== undefined;
        return !(workload && users.has(keyOfObject(workload))) && !(isOwnedReplicaSet && owners.has(user));
      });
    };
    // Users that own each other would leave none to name.
    return new Map(
      [...found]
        .map(([key, users]) => [key, named(users)] as const)
        .map(([key, users]) => [key, users.length > 0 ? users : (found.get(key) ?? [])]),
    );
  }
}
