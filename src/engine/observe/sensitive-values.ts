// Gathers the values that a run hides wherever they stand.

import type { Client } from "../../cluster/client.js";
import { unique } from "../../core/collections.js";
import { inputError } from "../../core/errors.js";
import { nearMisses, problemsWith } from "../../core/fields/near-misses.js";
import { restoreHidden } from "../../core/objects/hide-values.js";
import { groupKind, type KubeObject, keyOf, type Manifest, refOf } from "../../core/objects/object.js";
import { type SensitiveValues, sensitiveValuesOf } from "../../core/objects/sensitive-values.js";
import type { Desired } from "../../core/plan/change.js";
import type { Snapshot } from "../../core/plan/snapshot.js";
import { latestContent } from "../../inventory/history.js";
import type { About } from "../problems.js";
import type { ObservedHooks } from "./hooks.js";
import type { Observing } from "./observe.js";
import { recordedIds, type StackState } from "./read-stack.js";

interface Known {
  readonly manifests: readonly Manifest[];
  /** What the input states. */
  readonly stated: readonly Pick<Desired, "manifest">[];
  /** The live objects that have been read. */
  readonly lives: readonly KubeObject[];
}

/** Tells the session what to hide, before any dry-run: the server's answer could quote a value. */
export async function hideSensitiveValues(
  context: Observing,
  manifests: readonly Manifest[],
  snapshot: Snapshot,
  planned: readonly About[],
  { stated: hooks, earlier }: Pick<ObservedHooks, "stated" | "earlier"> = { stated: [], earlier: [] },
): Promise<SensitiveValues> {
  const { session, request, options, input, discovery } = context;
  const stated = [...input.desired, ...input.unselected, ...hooks];
  const lives = unique([...snapshot.live.values(), ...planned.flatMap(({ live }) => live ?? [])]);
  const values = await runValues(session.client, context, {
    manifests: [...manifests, ...earlier],
    stated,
    lives,
  });
  session.setSensitiveValues(values);
  session.conceal([...hooks, ...planned], options.mask);
  if (!request.options.mask?.length) return values;
  const candidates = [
    ...stated.map(({ manifest, resource }) => ({
      object: manifest,
      resource: typeof resource === "string" ? undefined : resource,
    })),
    ...lives.map((object) => ({ object, resource: discovery.preferred(refOf(object)) })),
  ];
  const isKind = (kind: string): boolean => Boolean(discovery.named(kind));
  const slips = problemsWith(nearMisses(request.options.mask, options.mask, candidates, isKind));
  if (slips.length > 0) throw inputError(slips);
  return values;
}

/** Old and new: those that the manifests or the last run name, and those of the stack's Secrets. */
export async function runValues(
  client: Client,
  stackState: StackState,
  known: Known,
): Promise<SensitiveValues> {
  const { manifests, stated, lives } = known;
  const [secrets, earlier] = await Promise.all([
    unreadSecrets(stackState, known),
    lastRunsValues(client, stackState, lives),
  ]);
  const objects = (): KubeObject[] => [...stated.map(({ manifest }) => manifest), ...lives, ...secrets];
  return sensitiveValuesOf([...manifests, ...earlier], objects);
}

/** The stack's Secrets that a run with `-l` or `--no-prune` had no other reason to read. */
async function unreadSecrets(
  { record, discovery, reader }: StackState,
  { lives }: Known,
): Promise<KubeObject[]> {
  const members = recordedIds(record, discovery).filter(({ ref }) => groupKind(ref) === "Secret");
  if (members.length === 0) return [];
  const read = new Set(lives.map((live) => keyOf(refOf(live))));
  const found = await reader.find(members.filter(({ ref }) => !read.has(keyOf(ref))));
  return [...found.values()].filter((each): each is KubeObject => !(each instanceof Error));
}

/** History names a value where it may hold it. Elsewhere it shows where the live object has one. */
async function lastRunsValues(
  client: Client,
  { record }: StackState,
  lives: readonly KubeObject[],
): Promise<Pick<Manifest, "sensitiveValues">[]> {
  if (!record?.index.hidesValues) return [];
  const byKey = new Map(lives.map((live) => [keyOf(refOf(live)), live]));
  return ((await latestContent(client, record))?.manifests ?? []).map((stored) => {
    const live = stored.redacted && byKey.get(keyOf(refOf(stored.object)));
    return live ? restoreHidden(stored.object, live) : stored;
  });
}
