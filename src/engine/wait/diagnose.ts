import type { Address, Client, ListOptions } from "../../cluster/client.js";
import { EVENTS, PODS, REPLICA_SETS } from "../../cluster/resources.js";
import { groupBy } from "../../core/collections.js";
import { TrueupError } from "../../core/errors.js";
import { dig, entries, textAt } from "../../core/objects/json.js";
import type { KubeObject, StringMap } from "../../core/objects/object.js";
import { isStale, wordsOf } from "../../core/rules/readiness/health.js";
import { healthOf, readinessRule } from "../../core/rules/readiness.js";

const MAX_PODS = 3;
const MAX_EVENTS = 2;

/** What an object's events and its current pods add to `known`, the reason that its own status gives. */
export async function diagnose(client: Client, object: KubeObject, known: string): Promise<string[]> {
  return [...(await eventCauses(client, object, known)), ...(await podCauses(client, object))];
}

async function eventCauses(client: Client, object: KubeObject, known: string): Promise<string[]> {
  const events = await eventsOf(client, object);
  // A warning that was followed by a normal event, as FailedScheduling is by Scheduled, is over.
  const lastNormal = events.findLast((event) => event.type === "Normal");
  const since = lastNormal ? timeOf(lastNormal) : "";
  const telling = readinessRule(object).normalEvents
    ? events
    : events.filter((event) => event.type === "Warning" && timeOf(event) >= since);
  const latest = new Map(telling.map((event) => [textAt(event, "reason") ?? "", wordsOf(event)]));
  return [...latest]
    .filter(([reason]) => !known.includes(`${reason}:`))
    .map(([, words]) => words)
    .slice(-MAX_EVENTS);
}

async function ownedBy(
  client: Client,
  owner: KubeObject,
  resource: Address["resource"],
  labels: StringMap = {},
): Promise<KubeObject[]> {
  const { namespace = "", uid } = owner.metadata;
  const labelSelector = [...entries(dig(owner, "spec", "template", "metadata", "labels")), ...entries(labels)]
    .map(([key, value]) => `${key}=${value}`)
    .join(",");
  const found = await listIfReadable(client, { resource, namespace }, { labelSelector });
  return found.filter(
    ({ metadata }) =>
      !metadata.deletionTimestamp && metadata.ownerReferences?.some((reference) => reference.uid === uid),
  );
}

export async function currentPods(client: Client, object: KubeObject): Promise<KubeObject[]> {
  const { pods, isCurrentSet } = readinessRule(object);
  // A stale status still points at the revision before ours.
  if (isStale(object.status, object)) return [];
  if (!isCurrentSet) return pods ? ownedBy(client, object, PODS, pods(object)) : [];
  const current = (await ownedBy(client, object, REPLICA_SETS)).find((set) => isCurrentSet(object, set));
  return current ? ownedBy(client, current, PODS) : [];
}

/** One pod speaks for all that have the same trouble. */
async function podCauses(client: Client, object: KubeObject): Promise<string[]> {
  const troubled = (await currentPods(client, object))
    .map((pod) => ({ pod, ...healthOf(pod) }))
    .filter(({ state }) => state !== "ready");
  const alike = [...groupBy(troubled, ({ reason }) => reason).values()].sort((a, b) => b.length - a.length);
  const causes: string[] = [];
  for (const [{ pod, reason }, ...others] of alike.slice(0, MAX_PODS)) {
    const who = `pod ${pod.metadata.name}${others.length > 0 ? ` and ${others.length} more` : ""}`;
    causes.push(`${who}: ${[reason, ...(await eventCauses(client, pod, reason))].join(", ")}`);
  }
  return causes;
}

/** Evidence is a bonus: a user may well lack the right to read it, and that is no reason to fail. */
export function ifReadable<T>(client: Client, read: Promise<T>): Promise<T | undefined> {
  return read.catch((error: unknown) => {
    client.signal?.throwIfAborted();
    if (error instanceof TrueupError) return undefined;
    throw error;
  });
}

export async function listIfReadable(
  client: Client,
  address: Address,
  options: ListOptions,
): Promise<readonly KubeObject[]> {
  return (await ifReadable(client, client.list(address, options)))?.items ?? [];
}

/** When an event last happened, to the second, in a form that sorts. */
function timeOf(event: KubeObject): string {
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
