import { type ApiError, attempt, ifListable } from "../../cluster/api-error.js";
import type { Address, Client, ListOptions } from "../../cluster/client.js";
import { groupBy, mapPool } from "../../core/collections.js";
import { PART_OF } from "../../core/objects/marks.js";
import { type KubeObject, keyOf, type Ref, type Resource, refOf } from "../../core/objects/object.js";

export interface ObjectId {
  readonly ref: Ref;
  readonly resource: Resource;
}

/** A list makes the server read every object of the kind, ours or not, so a few are cheaper to get by name. */
const FEW_IN_ALL = 20;
const FEW_OF_A_KIND = 2;
const FEW_NAMESPACES = 3;
const MIN_PAGE_SIZE = 500;

type Found = Map<string, KubeObject | ApiError>;

/** A list holds other objects too, and some of those may be wanted at another API version. */
function pick(targets: readonly ObjectId[], items: readonly KubeObject[], found: Found): void {
  const keys = new Set(targets.map(({ ref }) => keyOf(ref)));
  for (const item of items) {
    const key = keyOf(refOf(item));
    if (keys.has(key)) found.set(key, item);
  }
}

/** Reads objects with few requests. Each is sent once, so that a read can start before it is needed. */
export class ObjectReader {
  readonly #client: Client;
  readonly #selector: string | undefined;
  readonly #reads = new Map<string, Promise<readonly KubeObject[] | undefined>>();

  /** `stackId` is given when the stack has members, which can then be listed by their label. */
  constructor(client: Client, stackId: string | undefined) {
    this.#client = client;
    this.#selector = stackId && `${PART_OF}=${stackId}`;
  }

  /** The live objects by key, or the refusal to read them. One that is missing from the result does not exist. */
  async find(targets: readonly ObjectId[]): Promise<Found> {
    const found: Found = new Map();
    const groups = groupBy(targets, ({ resource }) => `${resource.apiVersion}/${resource.kind}`);
    const listing = targets.length > FEW_IN_ALL;
    await mapPool([...groups.values()], this.#width, async (group) => {
      const unsure = listing ? await this.#list(group, found) : group;
      await mapPool(unsure, this.#width, (target) => this.#get(target, found));
    });
    return found;
  }

  /** Every object of a kind in these namespaces. Those that may not be listed are returned as `unknown`. */
  async all(
    resource: Resource,
    namespaces: readonly string[],
    options: ListOptions = {},
  ): Promise<{ items: KubeObject[]; unknown: string[] }> {
    const list = (namespace: string) =>
      this.#once({ resource, namespace }, JSON.stringify(options), async () => {
        return (await ifListable(this.#client.list({ resource, namespace }, options)))?.items;
      });
    const everywhere = namespaces.length > FEW_NAMESPACES && (await list(""));
    if (everywhere) return { items: [...everywhere], unknown: [] };
    const lists = await mapPool(namespaces, this.#width, list);
    return {
      items: lists.flatMap((items) => items ?? []),
      unknown: namespaces.filter((_, index) => !lists[index]),
    };
  }

  get #width(): number {
    return this.#client.connection.concurrency;
  }

  #once(address: Address, how: string, read: () => Promise<readonly KubeObject[] | undefined>) {
    const key = [
      address.resource.apiVersion,
      address.resource.kind,
      address.namespace,
      address.name,
      how,
    ].join(" ");
    const pending = this.#reads.get(key) ?? read();
    this.#reads.set(key, pending);
    return pending;
  }

  async #get({ ref, resource }: ObjectId, found: Found): Promise<void> {
    const address = { resource, namespace: ref.namespace, name: ref.name };
    const read = async () => [await this.#client.get(address)].filter((object) => object !== undefined);
    const answer = await attempt(this.#once(address, "get", read));
    const object = answer instanceof Error ? answer : answer?.[0];
    if (object) found.set(keyOf(ref), object);
  }

  /** Fills in what lists can tell, and returns the targets that are left to get by name. */
  async #list(group: readonly [ObjectId, ...ObjectId[]], found: Found): Promise<ObjectId[]> {
    if (group.length <= FEW_OF_A_KIND) return [...group];
    const [{ resource }] = group;
    const byNamespace = groupBy(group, ({ ref }) => ref.namespace);
    if (this.#selector) {
      const { items } = await this.all(resource, [...byNamespace.keys()], { labelSelector: this.#selector });
      pick(group, items, found);
    }
    const left = await mapPool([...byNamespace], this.#width, ([namespace, targets]) =>
      this.#sift(
        { resource, namespace },
        targets.filter(({ ref }) => !found.has(keyOf(ref))),
        found,
      ),
    );
    return left.flat();
  }

  /** One page of names shows which objects without our label exist, unless the namespace is crowded with others. */
  async #sift(address: Address, targets: readonly ObjectId[], found: Found): Promise<readonly ObjectId[]> {
    if (targets.length <= FEW_OF_A_KIND) return targets;
    const limit = Math.max(MIN_PAGE_SIZE, 2 * targets.length);
    const names = await ifListable(this.#client.page(address, { limit, metadataOnly: true }));
    if (!names || names.next) return targets;
    const existing = new Set(names.items.map(({ metadata }) => metadata.name));
    const present = targets.filter(({ ref }) => existing.has(ref.name));
    if (present.length <= Math.max(FEW_OF_A_KIND, existing.size / 2)) return present;
    pick(present, (await this.#client.list(address)).items, found);
    return [];
  }
}
