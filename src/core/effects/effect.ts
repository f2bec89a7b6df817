import { unique } from "../collections.js";
import { entries, type Json } from "../objects/json.js";
import type { KubeObject, Ref } from "../objects/object.js";
import { valuesAt } from "../objects/pattern.js";
import { HIDDEN, leaves } from "../objects/redact.js";
import { secretsOf } from "../objects/secrecy.js";
import type { PlannedObject, PlannedPrune } from "../plan/change.js";
import { type Reference, referencesOf } from "../rules/references.js";

/** A list that an effect is judged by. */
export interface Read {
  /** `Deployment.apps`. */
  readonly kind: string;
  /** "" for a kind without namespaces. */
  readonly namespace: string;
  /** The name of the one object that is needed. */
  readonly name?: string;
  readonly metadataOnly?: boolean;
  /** The stack's members may be left out, since the plan has read them. */
  readonly others?: boolean;
}

export const placeOf = ({ kind, namespace }: Pick<Read, "kind" | "namespace">): string =>
  `${kind}/${namespace}`;

/** Whether one list of a kind and namespace has all that another would give. */
export function covers(list: Read, asked: Read): boolean {
  return (
    (list.name === undefined || list.name === asked.name) &&
    (!list.metadataOnly || asked.metadataOnly === true) &&
    (!list.others || asked.others === true)
  );
}

/** One object before and after the run. Either side is missing where the object does not exist. */
export interface Transition {
  readonly key: string;
  readonly ref: Ref;
  readonly before: KubeObject | undefined;
  readonly after: KubeObject | undefined;
  /** What the plan has decided, if the input or the prune names the object. */
  readonly planned?: PlannedObject | PlannedPrune;
}

export interface Finding {
  /** The object that suffers. */
  readonly object: Transition;
  readonly reason: string;
}

/** Whether the object is made anew around its pods, which keep running as they do through an update. */
export function keepsPods({ planned }: Transition): boolean {
  return Boolean(planned && "aroundPods" in planned && planned.aroundPods);
}

export function isUpdated(object: Transition): boolean {
  return object.planned?.action === "update" || keepsPods(object);
}

export function pods(amount: number): string {
  return amount === 1 ? "1 pod" : `${amount} pods`;
}

/** A name or key that stands in the object, unless it stands in one of its sensitive fields. */
export function quotable(text: string, { before, after, planned }: Transition): string {
  const versions = [before, after].filter((each) => each !== undefined);
  const secrets = secretsOf(versions, planned?.masked);
  return versions.some((each) => valuesAt(each, secrets).flatMap(leaves).includes(text)) ? HIDDEN : text;
}

export function dataOf(config: KubeObject | undefined): ReadonlyMap<string, Json> {
  return new Map([...entries(config?.data), ...entries(config?.binaryData)]);
}

/** The keys that are added, removed or given another value. */
export function changedKeys({ before, after }: Transition): string[] {
  const [was, is] = [dataOf(before), dataOf(after)];
  return unique([...was.keys(), ...is.keys()]).filter((key) => was.get(key) !== is.get(key));
}

const found = new WeakMap<KubeObject, readonly Reference[]>();

/** Several effects ask for the same object's references, and ask again after each read. */
export function referencesIn(object: KubeObject | undefined): readonly Reference[] {
  if (!object) return [];
  const references = found.get(object) ?? referencesOf(object);
  found.set(object, references);
  return references;
}

/** `Secret db`, with the namespace where it is not the user's own. */
export function nameIn(user: Transition, { kind, namespace, name }: Ref): string {
  const elsewhere = namespace && namespace !== user.ref.namespace;
  return `${kind} ${elsewhere ? `${quotable(namespace, user)}/` : ""}${quotable(name, user)}`;
}
