import type { KubeObject, Ref } from "../objects/object.js";
import { valuesAt } from "../objects/pattern.js";
import { HIDDEN, leaves } from "../objects/redact.js";
import { secretsOf } from "../objects/secrecy.js";
import type { PlannedObject, PlannedPrune } from "../plan/change.js";
import type { EffectType } from "../plan/plan.js";
import type { EffectContext } from "./context.js";

/** A list that an effect is judged by. */
export interface Read {
  /** `Deployment.apps`. */
  readonly kind: string;
  /** "" for a kind without namespaces. */
  readonly namespace: string;
  /** The one object that is wanted. */
  readonly name?: string;
  readonly metadataOnly?: boolean;
  /** The stack's members may be left out, since the plan has read them. */
  readonly others?: boolean;
}

export const placeOf = ({ kind, namespace }: Pick<Read, "kind" | "namespace">): string =>
  `${kind}/${namespace}`;

/** Whether one list of a kind and namespace has all that another would give. */
export function covers(list: Read, wanted: Read): boolean {
  return (
    (list.name === undefined || list.name === wanted.name) &&
    (!list.metadataOnly || wanted.metadataOnly === true) &&
    (!list.others || wanted.others === true)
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

export interface EffectRule {
  readonly type: EffectType;
  /** The lists that these changes call for. It is asked again once they are read, and may then name more. */
  reads?(context: EffectContext): Read[];
  find(context: EffectContext): Finding[];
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
