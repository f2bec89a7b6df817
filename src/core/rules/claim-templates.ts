import { dig, type Json, type JsonObject, listAt, textAt } from "../objects/json.js";
import { entriesOf } from "../objects/managed-fields.js";
import { type KubeObject, kindOf } from "../objects/object.js";
import { rewriteAt } from "../objects/pattern.js";
import { labelSelector, matches } from "../objects/selector.js";
import { STATEFUL_SET } from "./rollouts.js";
import { amountOf } from "./spelling.js";

export const CLAIM_SIZE = ["spec", "resources", "requests", "storage"] as const;

/** A claim template whose size two versions of a StatefulSet state differently. */
export interface Resize {
  readonly template: string;
  readonly index: number;
  readonly from: Json;
  readonly to: Json;
}

const templatesOf = (set: KubeObject): readonly Json[] => listAt(set, "spec", "volumeClaimTemplates");

/** The Secret that holds a copy of a StatefulSet while it is recreated around its pods. */
export function copyName(name: string): string {
  return `trueup-statefulset.${name}`;
}

export function hasClaimTemplates(object: KubeObject): boolean {
  return kindOf(object) === STATEFUL_SET && templatesOf(object).length > 0;
}

export function isLarger(size: Json | undefined, than: Json | undefined): boolean {
  return amountOf(size) > amountOf(than);
}

/** `index` is the template's place in `desired`. A size that is no quantity is left for the server to refuse. */
export function resizesBetween(old: KubeObject, desired: KubeObject): Resize[] {
  return templatesOf(desired).flatMap((each, index) => {
    const template = textAt(each, "metadata", "name") ?? "";
    const earlier = templatesOf(old).find((other) => textAt(other, "metadata", "name") === template);
    const [from = null, to = null] = [dig(earlier, ...CLAIM_SIZE), dig(each, ...CLAIM_SIZE)];
    return isLarger(to, from) || isLarger(from, to) ? { template, index, from, to } : [];
  });
}

export function withSizes(set: KubeObject, resizes: readonly Resize[], side: "from" | "to"): KubeObject {
  const volumeClaimTemplates = templatesOf(set).map((template) => {
    const resize = resizes.find((each) => each.template === textAt(template, "metadata", "name"));
    return resize ? rewriteAt(template as JsonObject, [CLAIM_SIZE], () => resize[side]) : template;
  });
  return resizes.length > 0 ? { ...set, spec: { ...(set.spec as JsonObject), volumeClaimTemplates } } : set;
}

/** Whether the name is `prefix-ORDINAL`, as those of a StatefulSet's pods and claims are. */
export function isNumbered({ metadata: { name } }: KubeObject, prefix: string): boolean {
  return name.startsWith(`${prefix}-`) && /^(0|[1-9]\d*)$/.test(name.slice(prefix.length + 1));
}

/** Whether the pod is one of the StatefulSet's, and has no owner. */
export function isOrphanOf(pod: KubeObject, set: KubeObject): boolean {
  const { labels, ownerReferences } = pod.metadata;
  return (
    isNumbered(pod, set.metadata.name) &&
    !ownerReferences?.length &&
    matches(labelSelector(dig(set, "spec", "selector")), labels)
  );
}

/** The manager of what a growth writes to a StatefulSet, until the old managers have their fields back. */
export const RECREATE_MANAGER = "trueup-recreate";

export function isHalfRecreated(live: KubeObject): boolean {
  return entriesOf(live).some(({ manager }) => manager === RECREATE_MANAGER);
}
