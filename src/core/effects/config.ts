// ConfigMaps and Secrets, and what refers to an object.

import { unique } from "../collections.js";
import { entries, type Json } from "../objects/json.js";
import type { KubeObject, Ref } from "../objects/object.js";
import { type Reference, referencesOf } from "../rules/references.js";
import { quotable, type Transition } from "./effect.js";

export const CONFIG_KINDS = ["ConfigMap", "Secret"];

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
