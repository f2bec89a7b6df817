import { ApiError, attempt, ifListable, UNLISTABLE } from "../../cluster/api-error.js";
import type { Address, Client, ListOptions } from "../../cluster/client.js";
import type { Discovery } from "../../cluster/discovery.js";
import { itemsOf, type ListCache, type Listing, listKinds } from "../../cluster/listing.js";
import { groupBy, mapPool, unique } from "../../core/collections.js";
import { AUTOSCALERS, type Autoscalers } from "../../core/graph/autoscalers.js";
import { PART_OF } from "../../core/objects/marks.js";
import { type KubeObject, keyOf, type Ref, type Resource, refOf } from "../../core/objects/object.js";
import { isConversionFailure } from "../../core/rules/refusals.js";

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

/** A list holds other objects too, and some of those may be asked for at another API version. */
function pick(ids: readonly ObjectId[], items: readonly KubeObject[], found: Found): void {
  const keys = new Set(ids.map(({ ref }) => keyOf(ref)));
  for (const item of items) {
    const key = keyOf(refOf(item));
    if (keys.has(key)) found.set(key, item);
  }
}

/** A list fails whole for a backend that is down. Read by name, each object gets the refusal as its own. */
function eachByName(ids: readonly ObjectId[], error: unknown): readonly ObjectId[] {
  if (error instanceof ApiError && isConversionFailure(error)) return ids;
  throw error;
}

/** Reads objects with few requests. Each is sent once, so that a read can start before it is needed. */
export class ObjectReader {
  readonly #client: Client;
  readonly #selector: string | undefined;
  readonly #gets = new Map<string, Promise<KubeObject | ApiError | undefined>>();
  readonly #lists: ListCache = new Map();

  /** `stackId` is given when the stack has members, which can then be listed by their label. */
  constructor(client: Client, stackId: string | undefined) {
    this.#client = client;
    this.#selector = stackId && `${PART_OF}=${stackId}`;
  }

  /** The live objects by key, or the refusal to read them. One that is missing from the result does not exist. */
  async find(ids: readonly ObjectId[]): Promise<Found> {
    const found: Found = new Map();
    const groups = groupBy(ids, ({ resource }) => `${resource.apiVersion}/${resource.kind}`);
    const listing = ids.length > FEW_IN_ALL;
    await mapPool([...groups.values()], this.#width, async (group) => {
      const unsure = listing
        ? await this.#list(group, found).catch((error) => eachByName(group, error))
        : group;
      await mapPool(unsure, this.#width, (id) => this.#get(id, found));
    });
    return found;
  }

  /** Every object of a kind in these namespaces. A refusal that is not about rights or the kind is thrown. */
  async all(resource: Resource, namespaces: readonly string[], options: ListOptions = {}): Promise<Listing> {
    const list = async (where: readonly string[]): Promise<Listing> => {
      const listing = await listKinds(this.#client, [resource], where, options, this.#lists);
      for (const { error } of listing.refused) if (!UNLISTABLE.includes(error.status)) throw error;
      return listing;
    };
    const everywhere = namespaces.length > FEW_NAMESPACES && (await list([""]));
    return everywhere && everywhere.refused.length === 0 ? everywhere : list(namespaces);
  }

  async autoscalers(discovery: Discovery, namespaces: readonly string[]): Promise<Autoscalers> {
    const served = AUTOSCALERS.flatMap((kind) => discovery.preferred(kind) ?? []);
    const lists = await Promise.all(served.map((kind) => this.all(kind, unique(namespaces).filter(Boolean))));
    const refused = lists.map(({ refused }) => refused.map(({ namespace }) => namespace));
    const unknown = unique(refused.flat());
    const unlisted = unknown.filter((namespace) => refused.every((each) => each.includes(namespace)));
    return { items: lists.flatMap(itemsOf), unknown, unlisted };
  }

  get #width(): number {
    return this.#client.connection.concurrency;
  }

  async #get({ ref, resource }: ObjectId, found: Found): Promise<void> {
    const key = `${resource.apiVersion} ${keyOf(ref)}`;
    const pending =
      this.#gets.get(key) ??
      attempt(this.#client.get({ resource, namespace: ref.namespace, name: ref.name }));
    this.#gets.set(key, pending);
    const object = await pending;
    if (object) found.set(keyOf(ref), object);
  }

  /** Fills in what lists can tell, and returns the targets that are left to get by name. */
  async #list(group: readonly [ObjectId, ...ObjectId[]], found: Found): Promise<ObjectId[]> {
    if (group.length <= FEW_OF_A_KIND) return [...group];
    const [{ resource }] = group;
    const byNamespace = groupBy(group, ({ ref }) => ref.namespace);
    if (this.#selector) {
      const listing = await this.all(resource, [...byNamespace.keys()], { labelSelector: this.#selector });
      pick(group, itemsOf(listing), found);
    }
    const left = await mapPool([...byNamespace], this.#width, ([namespace, ids]) =>
      this.#sift(
        { resource, namespace },
        ids.filter(({ ref }) => !found.has(keyOf(ref))),
        found,
      ),
    );
    return left.flat();
  }

  /** One page of names shows which objects without our label exist, unless the namespace is crowded with others. */
  async #sift(address: Address, ids: readonly ObjectId[], found: Found): Promise<readonly ObjectId[]> {
    if (ids.length <= FEW_OF_A_KIND) return ids;
    const limit = Math.max(MIN_PAGE_SIZE, 2 * ids.length);
    const names = await ifListable(this.#client.page(address, { limit, metadataOnly: true }));
    if (!names || names.next) return ids;
    const existing = new Set(names.items.map(({ metadata }) => metadata.name));
    const present = ids.filter(({ ref }) => existing.has(ref.name));
    if (present.length <= Math.max(FEW_OF_A_KIND, existing.size / 2)) return present;
    pick(present, (await this.#client.list(address)).items, found);
    return [];
  }
}

/** The objects whose kind the cluster serves. `inScope` leaves out those whose namespace does not fit their kind. */
export function servedIds(refs: readonly Ref[], discovery: Discovery, inScope = false): ObjectId[] {
  return refs.flatMap((ref) => {
    const resource = discovery.preferred(ref);
    return resource && (!inScope || resource.namespaced === Boolean(ref.namespace)) ? { ref, resource } : [];
  });
}
