import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { ApiError, attempt, hasStatus, ifListable, UNLISTABLE } from "../../cluster/api-error.js";
import { type Address, byName, type Client, type ListOptions, type Page } from "../../cluster/client.js";
import { backoffMs } from "../../core/backoff.js";
import { groupBy, mapPool } from "../../core/collections.js";
import { TrueupError } from "../../core/errors.js";
import { own } from "../../core/objects/json.js";
import type { KubeObject, Resource } from "../../core/objects/object.js";

export interface WatchedObject {
  readonly resource: Resource;
  /** As last seen, or as our write returned it. */
  readonly object: KubeObject;
}

/** Hears what becomes of the objects that are followed. */
export interface Listener<T> {
  needs(item: T): boolean;
  /** `seen` is what has the item's name now, if anything does. */
  see(client: Client, item: T, seen: KubeObject | undefined): Promise<void>;
  /** A read failed. It is tried again unless it was forbidden. */
  miss(item: T, error: TrueupError): void;
}

/** The objects of one kind in one namespace, and the best way found so far to read them. */
interface Group<T> {
  readonly address: Address;
  readonly items: ReadonlyMap<string, T>;
  /** Missing until the first list has shown how crowded the collection is. */
  filter: ListOptions | undefined;
  access: "watch" | "list" | "get" | "apart";
}

/** Up to this many objects in a crowded collection get a watch each. */
const FEW = 8;
/** A watch holds a socket. Groups past this number poll until one is free. */
const MAX_WATCHES = 100;
/** A dead watch looks just like a quiet one, so each is replaced by a fresh list after this long. */
const WATCH_MS = { firstMs: 2000, maxMs: 30_000 };
const POLL_MS = { firstMs: 100, maxMs: 1000, perGet: 20 };

function addressOf({ resource, object }: WatchedObject): Address {
  return { resource, namespace: object.metadata.namespace ?? "" };
}

function groupOf<T extends WatchedObject>(items: readonly [T, ...T[]]): Group<T> {
  return {
    address: addressOf(items[0]),
    items: new Map(items.map((item) => [item.object.metadata.name, item])),
    filter: items.length === 1 ? byName(items[0].object.metadata.name) : undefined,
    access: "watch",
  };
}

function sharedLabels(items: readonly WatchedObject[]): string | undefined {
  const shared = Object.entries(items[0]?.object.metadata.labels ?? {}).filter(([key, value]) =>
    items.every(({ object }) => own(object.metadata.labels, key) === value),
  );
  return shared.map(([key, value]) => `${key}=${value}`).join(",") || undefined;
}

/** The last state of an object that is gone, while the server still has the changes since `object`. */
export async function lastState(client: Client, item: WatchedObject): Promise<KubeObject | undefined> {
  const { name, uid, resourceVersion = "" } = item.object.metadata;
  for await (const { type, object } of client.watch(addressOf(item), resourceVersion, byName(name))) {
    if (type === "DELETED" && object.metadata.uid === uid) return object;
  }
  return undefined;
}

/** Keeps a listener up to date, by the cheapest means that the server and the user's rights allow. */
export class Watcher<T extends WatchedObject> {
  readonly #listener: Listener<T>;
  #watches = 0;

  constructor(listener: Listener<T>) {
    this.#listener = listener;
  }

  /** Follows the objects until the listener needs none of them, or the client's signal fires. */
  follow(client: Client, items: readonly T[]): Promise<void> {
    return this.#each(client, this.#groups(items), (scoped, group) => this.#follow(scoped, group));
  }

  /** Reads each object once. */
  readOnce(client: Client, items: readonly T[]): Promise<void> {
    return this.#each(client, this.#groups(items), async (scoped, group) => {
      await this.#read(scoped, group);
    });
  }

  #groups(items: readonly T[]): Group<T>[] {
    const groups = groupBy(
      items.filter((item) => this.#listener.needs(item)),
      ({ resource, object }) => `${resource.apiVersion}/${resource.plural}/${object.metadata.namespace}`,
    );
    return [...groups.values()].map(groupOf);
  }

  #pending(group: Group<T>): T[] {
    return [...group.items.values()].filter((item) => this.#listener.needs(item));
  }

  /** Runs all at once. When one throws, the others are stopped and awaited. */
  async #each(
    client: Client,
    groups: readonly Group<T>[],
    work: (client: Client, group: Group<T>) => Promise<void>,
  ): Promise<void> {
    await within(client, Number.POSITIVE_INFINITY, (scoped, stop) =>
      mapPool(groups, groups.length, (group) =>
        work(scoped, group).catch((error: unknown) => {
          stop();
          throw error;
        }),
      ),
    );
  }

  async #follow(client: Client, group: Group<T>): Promise<void> {
    for (let round = 0; ; round++) {
      const begun = performance.now();
      const version = await this.#read(client, group);
      if (group.access === "apart") {
        const singles = this.#pending(group).map((item) => groupOf([item]));
        return this.#each(client, singles, (scoped, single) => this.#follow(scoped, single));
      }
      if (version && group.access === "watch" && this.#watches < MAX_WATCHES) {
        await within(client, backoffMs(WATCH_MS, round), (scoped) => this.#watch(scoped, group, version));
      }
      const left = this.#pending(group).length;
      if (left === 0) return;
      const pace = Math.max(backoffMs(POLL_MS, round), group.access === "get" ? left * POLL_MS.perGet : 0);
      await sleep(Math.max(0, begun + pace - performance.now()), undefined, { signal: client.signal });
    }
  }

  /** Reports the present state, and resolves to the version to watch from, if there is one. */
  async #read(client: Client, group: Group<T>): Promise<string | undefined> {
    const pending = this.#pending(group);
    try {
      const list = group.access === "get" ? undefined : await this.#list(client, group, pending);
      const found = new Map(list?.items.map((object) => [object.metadata.name, object]));
      // An object can drop out of a label's selection and still exist.
      const complete = list !== undefined && !group.filter?.labelSelector;
      await mapPool(pending, client.connection.concurrency, (item) => {
        const seen = found.get(item.object.metadata.name);
        return seen || complete ? this.#listener.see(client, item, seen) : this.#get(client, item);
      });
      return list?.resourceVersion;
    } catch (error) {
      client.signal?.throwIfAborted();
      if (!(error instanceof TrueupError)) throw error;
      for (const item of this.#pending(group)) this.#listener.miss(item, error);
      return undefined;
    }
  }

  async #list(
    client: Client,
    group: Group<T>,
    pending: readonly T[],
  ): Promise<Omit<Page, "next"> | undefined> {
    if (!group.filter) {
      const page = await ifListable(client.page(group.address, { limit: 50 + 4 * pending.length }));
      if (page && !page.next) {
        group.filter = {};
        return page;
      }
      // A Role that names its objects allows lists and watches by name only.
      if (pending.length <= FEW) {
        group.access = "apart";
        return undefined;
      }
      group.filter = { labelSelector: sharedLabels(pending) };
    }
    const list = await ifListable(client.list(group.address, group.filter));
    if (!list) group.access = "get";
    return list;
  }

  async #get(client: Client, item: T): Promise<void> {
    const seen = await attempt(client.get({ ...addressOf(item), name: item.object.metadata.name }));
    if (seen instanceof ApiError) this.#listener.miss(item, seen);
    else await this.#listener.see(client, item, seen);
  }

  /** However a watch ends, the next list makes up for what it missed. */
  async #watch(client: Client, group: Group<T>, version: string): Promise<void> {
    const pending = new Set(this.#pending(group));
    if (pending.size === 0) return;
    this.#watches++;
    try {
      for await (const { type, object } of client.watch(group.address, version, group.filter)) {
        const item = group.items.get(object.metadata.name);
        if (!item || !pending.has(item)) continue;
        if (type !== "DELETED") await this.#listener.see(client, item, object);
        else if (group.filter?.labelSelector) await this.#get(client, item);
        else await this.#listener.see(client, item, undefined);
        if (!this.#listener.needs(item)) pending.delete(item);
        if (pending.size === 0) return;
      }
    } catch (error) {
      client.signal?.throwIfAborted();
      // A stream that is cut in the middle of a line ends in a SyntaxError.
      if (!(error instanceof TrueupError || error instanceof SyntaxError)) throw error;
      if (hasStatus(error, ...UNLISTABLE)) group.access = "list";
    } finally {
      this.#watches--;
    }
  }
}

const MAX_TIMER_MS = 2 ** 31 - 1;

/**
 * Runs `work` with a client that stops after a time, or when `stop` is called, and resolves to
 * `undefined` if that cut the work short. The outer client's signal rejects with its reason.
 */
export async function within<T>(
  client: Client,
  milliseconds: number,
  work: (client: Client, stop: () => void) => Promise<T>,
): Promise<T | undefined> {
  const own = new AbortController();
  const signal = AbortSignal.any(client.signal ? [client.signal, own.signal] : [own.signal]);
  // Each kind and namespace listens to it while it pauses.
  setMaxListeners(0, signal);
  const stop = (): void => own.abort();
  const timer = setTimeout(stop, Math.min(milliseconds, MAX_TIMER_MS));
  try {
    return await work(client.with({ signal }), stop);
  } catch (error) {
    client.signal?.throwIfAborted();
    if (signal.aborted && error instanceof Error && error.name === "AbortError") return undefined;
    throw error;
  } finally {
    clearTimeout(timer);
  }
}
