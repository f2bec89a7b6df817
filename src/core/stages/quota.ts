// Which members have to give up their room in a quota for a write to fit.

import { dig, listAt, textAt } from "../objects/json.js";
import { groupKind, type KubeObject } from "../objects/object.js";
import type { Observed } from "../plan/change.js";
import { excessOverQuota, type Refusal } from "../rules/refusals.js";
import { amountOf } from "../rules/spelling.js";
import type { Occupant } from "./occupants.js";

const BY_CLASS = ".storageclass.storage.k8s.io/";

/** How much of a quota's resource an object of the refused kind uses. */
function usageOf(object: KubeObject, resource: string): number {
  const [storageClass, name = resource] = resource.includes(BY_CLASS) ? resource.split(BY_CLASS) : [];
  if (storageClass && storageClass !== textAt(object, "spec", "storageClassName")) return 0;
  const type = textAt(object, "spec", "type");
  if (name === "services.loadbalancers") return Number(type === "LoadBalancer");
  if (name === "services.nodeports")
    return type === "NodePort" || type === "LoadBalancer" ? listAt(object, "spec", "ports").length : 0;
  const spelled = name.replace(/^(?=cpu$|memory$|ephemeral-storage$|hugepages-)/, "requests.");
  const [, bound, what] = /^(requests|limits)\.(.+)$/.exec(spelled) ?? [];
  if (!bound || !what) return 1;
  const users = object.kind === "Pod" ? listAt(object, "spec", "containers") : [object.spec];
  return users.reduce((sum: number, each) => sum + amountOf(dig(each, "resources", bound, what) ?? 0), 0);
}

const freedBy = ({ live, after }: Occupant, resource: string): number =>
  usageOf(live, resource) - (after ? usageOf(after, resource) : 0);

/** Hands out the room that members give up, so that no two writes count on the same. */
export class QuotaRoom {
  readonly #taken = new Set<Occupant>();
  /** What the members that go first free, less what has been handed out, by namespace and resource. */
  readonly #gained = new Map<string, number>();

  /** As few members as make room for the object, or none if all of them would not. */
  takeFor({ key, ref }: Observed, refusal: Refusal, occupants: readonly Occupant[]): Occupant[] {
    const excess = excessOverQuota(refusal);
    const total = (some: readonly Occupant[], resource: string): number =>
      some.reduce((sum, each) => sum + freedBy(each, resource), 0);
    const gainedOf = (resource: string): number => this.#gained.get(`${ref.namespace} ${resource}`) ?? 0;
    const isEnough = (some: readonly Occupant[]): boolean =>
      excess.every(({ resource, over }) => gainedOf(resource) + total(some, resource) >= over - 1e-9);
    const freeing = occupants.filter(
      (each) =>
        each.key !== key &&
        groupKind(each.ref) === groupKind(ref) &&
        each.ref.namespace === ref.namespace &&
        excess.some(({ resource }) => freedBy(each, resource) > 0),
    );
    const free = freeing.filter((each) => !this.#taken.has(each));
    if (excess.length === 0 || !isEnough(free)) return [];

    // An update interrupts nothing, so those come first.
    const chosen: Occupant[] = [];
    for (const each of free.toSorted((a, b) => Number(!a.after) - Number(!b.after)))
      if (!isEnough(chosen)) chosen.push(each);
    for (const each of chosen.toReversed())
      if (isEnough(chosen.filter((other) => other !== each))) chosen.splice(chosen.indexOf(each), 1);

    for (const { resource, requested } of excess)
      this.#gained.set(
        `${ref.namespace} ${resource}`,
        gainedOf(resource) + total(chosen, resource) - requested,
      );
    const earlier = freeing.filter((each) => this.#taken.has(each));
    for (const each of chosen) this.#taken.add(each);
    return chosen.length > 0 ? chosen : earlier;
  }
}
