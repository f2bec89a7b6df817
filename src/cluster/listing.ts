import { mapPool } from "../core/collections.js";
import type { KubeObject, Resource } from "../core/objects/object.js";
import { ApiError, attempt } from "./api-error.js";
import type { Client, ListOptions } from "./client.js";

type Place = { readonly resource: Resource; readonly namespace: string };
type Answer = { readonly items: readonly KubeObject[] } | ApiError;
export type ListCache = Map<string, Promise<Answer>>;

export interface Listing {
  readonly found: readonly { readonly resource: Resource; readonly live: KubeObject }[];
  readonly refused: readonly (Place & { readonly error: ApiError })[];
}

/** Lists each kind in each namespace, where "" stands for all, and then the cluster-scoped kinds. */
export async function listKinds(
  client: Client,
  kinds: readonly Resource[],
  namespaces: readonly string[],
  options: ListOptions,
  cache: ListCache = new Map(),
): Promise<Listing> {
  const within = (namespace: string, namespaced = true): Place[] =>
    kinds.filter((each) => each.namespaced === namespaced).map((resource) => ({ resource, namespace }));
  const places = [...namespaces.flatMap((each) => within(each)), ...within("", false)];
  const lists = await mapPool(places, client.connection.concurrency, async (place) => {
    const key = JSON.stringify([place.resource.apiVersion, place.resource.kind, place.namespace, options]);
    const pending = cache.get(key) ?? attempt(client.list(place, options));
    cache.set(key, pending);
    return { ...place, answer: await pending };
  });
  return {
    found: lists.flatMap(({ resource, answer }) =>
      answer instanceof ApiError ? [] : answer.items.map((live) => ({ resource, live })),
    ),
    refused: lists.flatMap(({ answer, ...place }) =>
      answer instanceof ApiError ? { ...place, error: answer } : [],
    ),
  };
}

export const itemsOf = ({ found }: Listing): KubeObject[] => found.map(({ live }) => live);
