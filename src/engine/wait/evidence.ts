import type { Address, Client, ListOptions } from "../../cluster/client.js";
import { TrueupError } from "../../core/errors.js";
import { textAt } from "../../core/objects/json.js";
import type { KubeObject } from "../../core/objects/object.js";

const EVENTS = { apiVersion: "v1", kind: "Event", plural: "events", namespaced: true };

/** Evidence is a bonus: a user may well lack the right to read it, and that is no reason to fail. */
export async function ifReadable<T>(client: Client, read: Promise<T>): Promise<T | undefined> {
  try {
    return await read;
  } catch (error) {
    client.signal?.throwIfAborted();
    if (error instanceof TrueupError) return undefined;
    throw error;
  }
}

export async function listIfReadable(
  client: Client,
  address: Address,
  options: ListOptions,
): Promise<readonly KubeObject[]> {
  return (await ifReadable(client, client.list(address, options)))?.items ?? [];
}

/** When an event last happened, to the second, in a form that sorts. */
export function timeOf(event: KubeObject): string {
  const time =
    textAt(event, "series", "lastObservedTime") ??
    textAt(event, "lastTimestamp") ??
    textAt(event, "eventTime");
  return time?.slice(0, "2000-01-01T00:00:00".length) ?? "";
}

/** Oldest first. */
export async function eventsOf(client: Client, object: KubeObject): Promise<KubeObject[]> {
  // Events about a cluster-scoped object are kept in `default`.
  const { namespace = "default", uid } = object.metadata;
  const options = { fieldSelector: `involvedObject.uid=${uid}` };
  const events = await listIfReadable(client, { resource: EVENTS, namespace }, options);
  return events.toSorted((a, b) => timeOf(a).localeCompare(timeOf(b)));
}
